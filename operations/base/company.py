"""One tenant's requests in one process. They run one at a time, and go to the database together.

Python runs one thread at a time anyway. Keeping the others asleep means that another tenant's request competes with
one thread, and not with a whole flood.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from psycopg.pq.abc import PGresult

from operations.base import libpq
from operations.base.convoy import Convoy

# Whoever has the floor may be waiting on something slow. After this long a request goes ahead without it.
_PATIENCE_S = 0.02


class _Thread(threading.local):
    company: "Company | None" = None
    has_floor = False
    database: Any = None


_thread = _Thread()


def database() -> Any:
    """Django's connection for this thread. Its own way to it is slow, and a request would take that a dozen times."""
    return _thread.database or connections[DEFAULT_DB_ALIAS]


def _carry(calls: Sequence[libpq.Call]) -> Sequence[PGresult | None]:
    return libpq.run_together(database().pool, calls)


class Company:
    def __init__(self) -> None:
        self.floor = threading.Lock()
        # Apart, so that a read waits for no commit.
        self.reads, self.writes = Convoy(_carry), Convoy(_carry)

    def take_floor(self) -> bool:
        return self.floor.acquire(timeout=_PATIENCE_S)

    @contextmanager
    def joined(self) -> Iterator[None]:
        _thread.company, _thread.database = self, database()
        _thread.has_floor = self.take_floor()
        try:
            yield
        finally:
            step_aside()
            if _thread.database.connection is not None:
                _thread.database.close()
            _thread.company = _thread.database = None


def step_aside() -> None:
    """Hold nobody up any longer: at the end of a request, or before it waits for something slow."""
    if _thread.has_floor and _thread.company:
        _thread.has_floor = False
        _thread.company.floor.release()


def run(call: libpq.Call, *, writes: bool) -> PGresult | None:
    """Outside any transaction: with the thread's company if it has one, and alone if that trip failed."""
    result = None
    if company := _thread.company:
        had_floor = _thread.has_floor
        step_aside()
        result = (company.writes if writes else company.reads)(call)
        _thread.has_floor = had_floor and company.take_floor()
    return result or _carry([call])[0]
