"""Loads a dump's SQL on Django's own connection, so that it shares one transaction with what follows it."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from operations.base.errors import Invalid

_COPY = re.compile(rb"COPY \S+ .*FROM stdin;\n")
_FOR_PSQL = (rb"\restrict ", rb"\unrestrict ")
_BYTES_AT_ONCE = 128 * 1024
# The tables and functions of the schema, except for those of an extension.
_DROPS = """
SELECT format('DROP TABLE IF EXISTS %s CASCADE', oid::regclass) FROM pg_class
WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'p')
    AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
UNION ALL
SELECT format('DROP FUNCTION IF EXISTS %s CASCADE', oid::regprocedure) FROM pg_proc
WHERE pronamespace = current_schema()::regnamespace AND prokind = 'f'
    AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
"""


def empty_schema() -> None:
    with connection.cursor() as cursor:
        cursor.execute(_DROPS)
        for (statement,) in cursor.fetchall():
            cursor.execute(statement)


def load(script: Iterable[bytes]) -> None:
    lines, statements = iter(script), list[bytes]()
    with connection.cursor() as cursor:
        for line in lines:
            if _COPY.fullmatch(line):
                cursor.execute(b"".join(statements).decode())
                statements.clear()
                _copy(line, takewhile(lambda row: row != b"\\.\n", lines))
            elif not line.startswith(_FOR_PSQL):
                statements.append(line)
        # The script changes the session's settings, among them its search path.
        cursor.execute(b"".join(statements).decode() + "\nRESET ALL")


def _copy(command: bytes, rows: Iterator[bytes]) -> None:
    with connection.wrap_database_errors, connection.connection.cursor().copy(command) as copy:
        block = bytearray()
        for row in rows:
            block += row
            if len(block) >= _BYTES_AT_ONCE:
                copy.write(block)
                block = bytearray()
        copy.write(block)


def bring_up_to_date() -> None:
    loader = MigrationLoader(connection)
    if not any(app == "operations" for app, _ in loader.applied_migrations):
        raise Invalid("This is not a database of Countersign's.")
    squashed = {key for migration in loader.disk_migrations.values() for key in migration.replaces}
    if newer := sorted(loader.applied_migrations.keys() - loader.disk_migrations.keys() - squashed):
        raise Invalid(f"This comes from a newer release, which has {'.'.join(newer[0])}. Restore it with that one.")
    call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
