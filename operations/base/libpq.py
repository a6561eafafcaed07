"""Runs prepared statements through libpq itself, since a cursor would cost more than the query."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg import generators
from psycopg.abc import PQGen
from psycopg.pq import ConnStatus, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult
from psycopg_pool import ConnectionPool

from operations.base.merging import Call, merged

Connection = psycopg.Connection[Any]
_prepared: WeakKeyDictionary[Connection, set[bytes]] = WeakKeyDictionary()


def run(connection: Connection, call: Call) -> PGresult:
    libpq = connection.pgconn
    if not connection.autocommit and libpq.transaction_status == TransactionStatus.IDLE:
        _checked(libpq.exec_(b"BEGIN"), connection)  # psycopg begins a transaction only at its own first query.
    _prepare(connection, call)
    return _checked(libpq.exec_prepared(call.name, call.values), connection)


def run_together(pool: ConnectionPool[Any], calls: Sequence[Call]) -> Sequence[PGresult | None]:
    """One round trip and one commit, on a borrowed connection. Much of a small statement's cost is waking the server.

    Nobody gets a result before the commit. If one of several fails, none took effect, and each gets None.
    """
    if pool.closed:
        pool.open()
    connection = pool.getconn()
    try:
        if len(calls) == 1:
            return [run(connection, calls[0])]
        fewer, places = merged(calls)
        for call in fewer:
            _prepare(connection, call)
        results = connection.wait(_pipeline(connection.pgconn, fewer))
        is_committed = all(each.status == ExecStatus.TUPLES_OK for each in results)
        return [results[place] if is_committed else None for place in places]
    finally:
        if connection.pgconn.pipeline_status:
            connection.close()
        if connection.closed:
            pool.drain()  # The others have most likely lost the server too.
        pool.putconn(connection)


def _pipeline(libpq: PGconn, calls: Sequence[Call]) -> PQGen[list[PGresult]]:
    libpq.enter_pipeline_mode()
    for call in calls:
        libpq.send_query_prepared(call.name, call.values)
    libpq.pipeline_sync()
    yield from generators.send(libpq)
    results: list[PGresult] = []
    while not results or results[-1].status != ExecStatus.PIPELINE_SYNC:
        results += yield from generators.fetch_many(libpq)
        if libpq.status == ConnStatus.BAD:
            raise psycopg.OperationalError("the connection was lost")
    libpq.exit_pipeline_mode()
    return results[:-1]


def _prepare(connection: Connection, call: Call) -> None:
    if call.name not in (known := _prepared.setdefault(connection, set())):
        _checked(connection.pgconn.prepare(call.name, call.text), connection)
        known.add(call.name)


def _checked(result: PGresult, connection: Connection) -> PGresult:
    if result.status == ExecStatus.FATAL_ERROR:
        error = psycopg.errors.error_from_result(result)
        raise psycopg.OperationalError(str(error)) if connection.closed else error
    return result
