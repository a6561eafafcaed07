"""Restores a backup in one transaction: load, migrate, pause and mark. So it is all done, or none of it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import DatabaseError, connection, transaction

from countersign.backups import loading, programs, saving
from countersign.stack.database import MIGRATION_LOCK
from operations.base import secrets
from operations.base.errors import Conflict, Unavailable
from operations.catalog.models import Integration
from operations.delivery.models import Heartbeat
from reviews.restoring import Marked, mark_all

# This process's own connections share the name that its pool gives them.
_OTHER_SESSIONS = """
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND usename IS NOT NULL AND coalesce(backend_type, '') IN ('client backend', '')
    AND application_name <> current_setting('application_name')
"""


def restore(archive: IO[bytes] | None, *, replace: bool, without_key: bool) -> list[Marked]:
    """Without an archive, take the database as it is: something else, such as a snapshot, has put it back."""
    with _all_or_nothing():
        _expect_to_be_alone()
        if archive:
            _expect_no_data(replace)
            with programs.script_of(archive) as script:
                loading.empty_schema()
                loading.load(script)
        loading.bring_up_to_date()
        if not (without_key or key_fits()):
            raise Conflict(
                "Its secrets were encrypted under another secret key. Give that key with --key-file or as "
                "COUNTERSIGN_SECRET_KEY. If it is lost, use --without-key."
            )
        Session.objects.all().delete()
        Heartbeat.objects.all().delete()
        return mark_all()


def key_fits() -> bool:
    """Whether the secret key opens every stored secret."""
    try:
        for encrypted in Integration.objects.values_list("encrypted", flat=True):
            secrets.decrypt(encrypted)
    except Unavailable:
        return False
    return True


@contextmanager
def _all_or_nothing() -> Iterator[None]:
    with transaction.atomic():
        try:
            with connection.cursor() as cursor:
                # A process that starts meanwhile waits, and does not migrate the empty database under us.
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
            yield
        except DatabaseError as error:
            raise Unavailable(f"PostgreSQL could not load it: {str(error).splitlines()[0]}") from error


def _expect_to_be_alone() -> None:
    with connection.cursor() as cursor:
        cursor.execute(_OTHER_SESSIONS)
        if others := cursor.fetchone()[0]:
            raise Conflict(f"The database has other connections: {others}. Stop every process of Countersign first.")


def _expect_no_data(replace: bool) -> None:
    caches = (cache.get("LOCATION") for cache in settings.CACHES.values())
    ours = {*connection.introspection.django_table_names(), *caches, "django_migrations"}
    if not replace and (saving.has_tenants() or set(connection.introspection.table_names()) - ours):
        raise Conflict("The database holds data. Restore into an empty one, or use --replace to drop all its tables.")
