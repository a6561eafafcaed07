"""The facts as they were when a proposal was made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from operations.access.callers import Caller
from operations.access.matrix import Matrix
from operations.catalog.directory import reference
from operations.core import versions
from operations.core.facts import Entry, Inputs, Neighbour, Request
from operations.core.operation import Operation
from operations.models import ProposalRow


class Unrecorded(LookupError):
    """The decision of the time had no need of this fact, or it has been erased."""


@dataclass(frozen=True)
class Recalled:
    request: Request
    inputs: Inputs

    @classmethod
    def of(cls, operation: Operation) -> "Recalled":
        """Its caller has no rights, because the matrix of the time is not part of a proposal."""
        rows = ProposalRow.objects.filter(operation_id=operation.id, version=operation.version)
        if not (text := rows.values_list("inputs", flat=True).get()):
            raise Unrecorded("the content, which was erased")
        inputs = msgspec.json.decode(text, type=Inputs)
        caller = Caller(
            operation.tenant_id, operation.id, Matrix({}), inputs.principal, inputs.agent, inputs.delegation
        )
        return cls(versions.request_of(operation, caller), inputs)

    def records(self, kind: str, keys: Sequence[str]) -> Mapping[str, Entry]:
        if any(reference(kind, key) not in self.inputs.records for key in keys):
            raise Unrecorded(f"a record of kind {kind}")
        return {key: entry for key in keys if (entry := self.inputs.records[reference(kind, key)])}

    def history(self, target: str) -> Sequence[Neighbour]:
        if self.inputs.earlier is None:
            raise Unrecorded("the earlier operations on the target")
        return self.inputs.earlier
