"""Prepared statements for the few reads and writes that every operation pays for. The rest uses the ORM."""

from collections.abc import Iterable
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections


def value(statement: str, *parameters: object) -> Any:
    """Run a statement with `$1` placeholders on Django's connection; give its one value, or None without a row."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.connection is None:
        connection.ensure_connection()
    with connection.wrap_database_errors:
        row = psycopg.RawCursor(connection.connection).execute(statement, parameters, prepare=True).fetchone()
    return row[0] if row else None


def among(states: Iterable[str]) -> str:
    """States as SQL literals. A parameter would keep PostgreSQL from using a partial index."""
    return ", ".join(f"'{state}'" for state in sorted(states))
