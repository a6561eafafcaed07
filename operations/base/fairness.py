"""Keeps one caller from taking a web process away from the others."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from operations.base import limits
from operations.base.errors import TooMany

_TOKENS_REMEMBERED = 50_000
_AT_ONCE = 3
_PATIENCE_S = 0.01


@dataclass(slots=True)
class Allowance:
    """What this process remembers of one token. Two threads may race on it, and miscount by a request."""

    tenant_id: int | None = None
    left: float = limits.REQUEST_BURST
    at: float = 0

    def spend(self, now: float) -> None:
        self.left, self.at = min(self.left + (now - self.at) * limits.REQUESTS_PER_SECOND, limits.REQUEST_BURST), now
        if self.left < 1:
            raise TooMany(f"A token may make {limits.REQUESTS_PER_SECOND} requests a second. Send this one again.")
        self.left -= 1


class _Line:
    """Python runs one thread at a time, so more of one tenant's requests at once would only delay other tenants'."""

    def __init__(self) -> None:
        self.queue, self.places = threading.Lock(), threading.Semaphore(_AT_ONCE)


_held = threading.local()
_allowances: dict[int, Allowance] = {}
_lines: defaultdict[int | None, _Line] = defaultdict(_Line)


@contextmanager
def turn(authorization: str) -> Iterator[Allowance]:
    """Wait for the tenant's turn. Tokens whose tenant is not yet known share one line."""
    if len(_allowances) > _TOKENS_REMEMBERED:
        _allowances.clear()
    allowance = _allowances.get(key := hash(authorization)) or _allowances.setdefault(key, Allowance())
    allowance.spend(time.monotonic())
    line = _lines[allowance.tenant_id]
    with line.queue:
        # Those ahead may be waiting on something slow, and using no processor.
        _held.places = line.places if line.places.acquire(timeout=_PATIENCE_S) else None
    try:
        yield allowance
    finally:
        step_aside()


def step_aside() -> None:
    """Give up this thread's place, if it has one, before waiting for something slow."""
    if places := getattr(_held, "places", None):
        _held.places = None
        places.release()
