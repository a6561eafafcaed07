"""Runs PostgreSQL's own `pg_dump` and `pg_restore`."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from django.db import connection
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from countersign.stack.binaries import postgres_client
from operations.base.errors import Unavailable

# What would tie a dump to one server's roles and disks.
_PORTABLE = ("--no-owner", "--no-privileges", "--no-tablespaces", "--no-comments")
_PORTABLE_TOO = ("--no-publications", "--no-subscriptions", "--no-security-labels")


def dump(database_url: str, into: IO[bytes], *, format: str) -> None:
    """One consistent snapshot, while everything runs on."""
    target = conninfo_to_dict(database_url)
    # In the environment, since every user can read a command line.
    password = {"PGPASSWORD": str(target.pop("password"))} if "password" in target else {}
    flags = [f"--format={format}", "--no-password", f"--dbname={make_conninfo('', **target)}"]
    with _running("pg_dump", flags, stdout=into, env=os.environ | password):
        pass


@contextmanager
def script_of(archive: IO[bytes]) -> Iterator[IO[bytes]]:
    """The SQL that an archive holds. Leaving the block raises if the archive was damaged or cut short."""
    with _running("pg_restore", ["--file=-"], stdin=archive, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield process.stdout


@contextmanager
def _running(name: str, flags: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    major = connection.get_database_version()[0]
    command = [str(postgres_client(name, major)), *_PORTABLE, *_PORTABLE_TOO, *flags]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stderr=errors, **options) as process:
            try:
                yield process
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            errors.seek(0)
            raise Unavailable(errors.read(2000).decode(errors="replace").strip() or f"{name} was stopped.")
