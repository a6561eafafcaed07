"""Hand-written SQL, for the few reads and writes that every operation pays for. The rest uses the ORM."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import psycopg

from operations.base import company, libpq
from operations.base.merging import Call

_names = count()


class Statement:
    """Prepared once on each connection.

    Parameters (`$1`) go as text, and the one value comes back as text, which is JSON wherever it has parts.
    """

    def __init__(self, text: str, *, writes: bool = False) -> None:
        self._name, self._text, self._writes = b"countersign_%d" % next(_names), text.encode(), writes

    def __call__(self, *parameters: object, rows: frozenset[object] = frozenset()) -> bytes | None:
        values = [each if each is None or type(each) is bytes else str(each).encode() for each in parameters]
        call, database = Call(self._name, self._text, values, rows), company.database()
        with database.wrap_database_errors:
            own = database.connection
            result = company.run(call, writes=self._writes) if own is None else libpq.run(own, call)
        return result.get_value(0, 0) if result and result.ntuples else None


def in_transaction() -> bool:
    return bool(company.database().in_atomic_block)


def value(statement: str, *parameters: object) -> Any:
    """Run a statement with `$1` placeholders and Python's types; give its one value, or None without a row."""
    database = company.database()
    database.ensure_connection()
    with database.wrap_database_errors:
        # Once psycopg has prepared one of its own, it drops every prepared statement at each rollback.
        row = psycopg.RawCursor(database.connection).execute(statement, parameters, prepare=False).fetchone()
    return row[0] if row else None


def among(states: Iterable[str]) -> str:
    """States as SQL literals. A parameter would keep PostgreSQL from using a partial index."""
    return ", ".join(f"'{state}'" for state in sorted(states))
