"""Gives a key to a call that came without one, so that a repeat finds the operation of the first."""

from collections.abc import Callable

import msgspec

from operations.access.callers import Caller
from operations.base import values
from operations.base.values import JsonObject
from operations.core.proposing import Proposed
from operations.lifecycle import UNSENT
from operations.models import OperationRow

_DIGITS = 9


def propose_once(caller: Caller, tool: str, arguments: JsonObject, propose: Callable[[str], Proposed]) -> Proposed:
    """Identical calls share a stem and are numbered. A new number is taken only when the last one ended unsent."""
    scope = msgspec.json.encode((caller.delegation and caller.delegation.id, tool))
    stem = f"mcp-{values.sha256(scope + values.canonical(arguments))[:32]}-"
    first = propose(_key(stem, 1))
    if first.is_new or first.operation.state not in UNSENT:
        return first
    last, state = _last(caller, tool, stem)
    return propose(_key(stem, int(last.removeprefix(stem)) + (state in UNSENT)))


def _key(stem: str, number: int) -> str:
    return f"{stem}{number:0{_DIGITS}}"


def _last(caller: Caller, tool: str, stem: str) -> tuple[str, str]:
    rows = OperationRow.objects.filter(
        tenant_id=caller.tenant_id,
        key__range=(_key(stem, 1), _key(stem, 10**_DIGITS - 1)),
        key__regex=rf"^{stem}[0-9]{{{_DIGITS}}}$",
        principal=caller.principal.handle,
        tool=tool,
    )
    return rows.order_by("-key").values_list("key", "state")[0]
