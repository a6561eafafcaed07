"""Hand-written SQL, for the few reads and writes that every operation pays for. The rest uses the ORM."""

from collections.abc import Iterable
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

_names = count()
_prepared: WeakKeyDictionary[psycopg.Connection[Any], set[bytes]] = WeakKeyDictionary()


class Statement:
    """Prepared once on each connection, and run through libpq itself: a cursor would cost more than the query.

    Parameters (`$1`) go as text, and the one value comes back as text, which is JSON wherever it has parts.
    """

    def __init__(self, text: str) -> None:
        self.text, self._name = text, b"countersign_%d" % next(_names)

    def __call__(self, *parameters: object) -> bytes | None:
        values = [each if each is None or type(each) is bytes else str(each).encode() for each in parameters]
        django: Any = connections[DEFAULT_DB_ALIAS]
        with django.wrap_database_errors:
            if django.connection is not None:
                return self._run(django.connection, values)
            # Borrowed for one statement, so that a few connections serve many threads.
            pool = django.pool
            if pool.closed:
                pool.open()
            borrowed = pool.getconn()
            try:
                return self._run(borrowed, values)
            finally:
                if borrowed.closed:
                    pool.drain()  # The others have most likely lost the server too.
                pool.putconn(borrowed)

    def _run(self, connection: psycopg.Connection[Any], values: list[Any]) -> bytes | None:
        libpq = connection.pgconn
        if not connection.autocommit and libpq.transaction_status == TransactionStatus.IDLE:
            _checked(libpq.exec_(b"BEGIN"), connection)  # psycopg begins a transaction only at its own first query.
        if self._name not in (known := _prepared.setdefault(connection, set())):
            _checked(libpq.prepare(self._name, self.text.encode()), connection)
            known.add(self._name)
        result = _checked(libpq.exec_prepared(self._name, values), connection)
        return result.get_value(0, 0) if result.ntuples else None


def _checked(result: PGresult, connection: psycopg.Connection[Any]) -> PGresult:
    if result.status == ExecStatus.FATAL_ERROR:
        error = psycopg.errors.error_from_result(result)
        raise psycopg.OperationalError(str(error)) if connection.closed else error
    return result


def value(statement: str, *parameters: object) -> Any:
    """Run a statement with `$1` placeholders and Python's types; give its one value, or None without a row."""
    connection = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    with connection.wrap_database_errors:
        # Once psycopg has prepared one of its own, it drops every prepared statement at each rollback.
        row = psycopg.RawCursor(connection.connection).execute(statement, parameters, prepare=False).fetchone()
    return row[0] if row else None


def among(states: Iterable[str]) -> str:
    """States as SQL literals. A parameter would keep PostgreSQL from using a partial index."""
    return ", ".join(f"'{state}'" for state in sorted(states))
