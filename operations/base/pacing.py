"""Slows a tenant's flood while other tenants are at work.

Letting the others go first is not enough: a flood fills every core, and then each of their steps waits for one.
"""

import mmap
import struct
import threading
from collections import defaultdict

from operations.base import limits, machine
from operations.base.errors import TooMany

# The two tenants that were seen last, and when. Processes that are forked later share it, and a torn read does no harm.
_SEEN = struct.Struct("qdqd")
_seen = mmap.mmap(-1, _SEEN.size)
_GAP_S = machine.web_processes() / machine.cores() / limits.PACED_REQUESTS_PER_CORE
_next_turn: defaultdict[int, float] = defaultdict(float)
_lock = threading.Lock()


def see(tenant_id: int, now: float) -> None:
    last, last_at, *before = _SEEN.unpack_from(_seen)
    _SEEN.pack_into(_seen, 0, tenant_id, now, *(before if last == tenant_id else (last, last_at)))


def wait_s(tenant_id: int, now: float) -> float:
    """Take this tenant's next turn, and give how far off it is."""
    last, last_at, _, before_at = _SEEN.unpack_from(_seen)
    if now - (before_at if last == tenant_id else last_at) > limits.PACED_FOR.total_seconds():
        return 0
    with _lock:
        turn = max(_next_turn[tenant_id], now - limits.PACED_BURST * _GAP_S)
        if turn > now + limits.PACED_WAITING * _GAP_S:
            raise TooMany("This tenant has too many requests under way beside other tenants. Send this one again.")
        _next_turn[tenant_id] = turn + _GAP_S
    return max(turn - now, 0)
