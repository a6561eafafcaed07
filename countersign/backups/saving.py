"""Writes a backup: a `pg_dump` archive, which holds no secret key."""

import os
import tempfile
from pathlib import Path

from django.db import connection

from countersign.backups import programs
from operations.access.models import Tenant
from operations.base.errors import Conflict, NotFound


def has_tenants() -> bool:
    return Tenant._meta.db_table in connection.introspection.table_names() and Tenant.objects.exists()


def back_up(database_url: str, file: Path) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    if os.path.lexists(file):
        raise Conflict(f"{file} exists already. Give the backup a new name.")
    if not file.parent.is_dir():
        raise NotFound(f"There is no folder {file.parent}.")
    # A nightly job with the wrong settings must fail, and not keep a copy of an empty database.
    if not has_tenants():
        raise NotFound("This database has no tenant, so no backup was made. Check COUNTERSIGN_DATA and DATABASE_URL.")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".unfinished-backup-") as folder:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            programs.dump(database_url, draft, format="custom")
            os.fsync(draft.fileno())
        os.rename(draft.name, file)
