"""A tenant's configuration as it would be with some contracts changed."""

import copy
import dataclasses
import json
from collections.abc import Iterator, Mapping

from operations.base.values import JsonObject
from operations.catalog.configuration import Configuration
from operations.catalog.contracts import Contract
from operations.catalog.models import ContractVersion

# Nothing that is sent or shown is worked out from these.
_DECIDING = {"rules", "approval", "caps", "evidence", "examples", "description"}
_VERSIONS_COMPARED = 200


class Candidate:
    def __init__(self, configuration: Configuration, contracts: Mapping[str, Contract | None]) -> None:
        self.configuration = _with(configuration, dict(_compiled(configuration, contracts)))
        self._alike = {
            (name, version): _with(self.configuration, {name: _as_version(contract, version)})
            for name, contract in self.configuration.contracts.items()
            if name in contracts
            for version in _sending_the_same(configuration.tenant_id, contract)
        }

    def for_proposal(self, tool: str, contract_version: int) -> Configuration:
        """Where a contract only decides otherwise than that version, policy may take the stored content as it stands.

        It does so when the version's number is the same, as at the gate. That is most of a decision's work spared.
        """
        return self._alike.get((tool, contract_version), self.configuration)


def _with(configuration: Configuration, contracts: Mapping[str, Contract | None]) -> Configuration:
    merged = {name: each for name, each in {**configuration.contracts, **contracts}.items() if each}
    return dataclasses.replace(configuration, contracts=merged)


def _compiled(
    configuration: Configuration, contracts: Mapping[str, Contract | None]
) -> Iterator[tuple[str, Contract | None]]:
    for name, each in contracts.items():
        if each is None:
            yield name, None
        else:
            # Vetting leaves a route without its seals, which would make every waiting operation seem changed.
            route = each.route if each.route.fingerprint else configuration.routes.get(each.spec.send.to, each.route)
            yield name, Contract(name, each.spec, route)


def _as_version(contract: Contract, version: int) -> Contract:
    (same := copy.copy(contract)).version = version
    return same


def _sending_the_same(tenant_id: int, contract: Contract) -> list[int]:
    rows = ContractVersion.objects.filter(tenant_id=tenant_id, tool=contract.name).order_by("-version")
    wanted, stored = _sending(contract.spec.written()), rows.values_list("version", "spec")[:_VERSIONS_COMPARED]
    return [version for version, text in stored if _sending(json.loads(text)) == wanted]


def _sending(written: JsonObject) -> str:
    """As text, in which `1` is not `true` and the order of `let` counts."""
    return json.dumps({key: value for key, value in written.items() if key not in _DECIDING})
