"""Bounds how many operations one proposer can leave waiting for people."""

import time

from operations.base import limits
from operations.base.errors import TooMany
from operations.core.operation import Operation
from operations.lifecycle import State
from operations.models import OperationRow

# Each process counts again after an eighth of the room that it last saw, so counting is rare until the room is small.
_SHARE_OF_ROOM = 8
_REFUSING_FOR_S = 1
_room: dict[tuple[int, str], int] = {}
_full_until: dict[tuple[int, str], float] = {}


def make_room_for(operation: Operation) -> None:
    field, name = ("agent", operation.agent) if operation.agent else ("principal", operation.principal)
    key = (operation.tenant_id, name)
    if _room.get(key, 0) <= 0 and time.monotonic() >= _full_until.get(key, 0):
        waiting = OperationRow.objects.filter(tenant_id=key[0], state=State.AWAITING_APPROVAL, **{field: name}).count()
        _room[key] = -((waiting - limits.WAITING_PER_AGENT) // _SHARE_OF_ROOM)
        if _room[key] <= 0:
            _full_until[key] = time.monotonic() + _REFUSING_FOR_S
    if _room.get(key, 0) <= 0:
        raise TooMany(f"{name} has {limits.WAITING_PER_AGENT:,} operations waiting for people. Nothing was recorded.")
    _room[key] -= 1
