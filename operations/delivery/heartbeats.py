"""Shows whether the workers are at work."""

from datetime import datetime, timedelta

from operations.base import clock
from operations.delivery.models import Heartbeat

_PRECISION = timedelta(seconds=5)
SILENT_AFTER = timedelta(seconds=30)
_written: dict[str, datetime] = {}


def beat(job: str) -> None:
    now = clock.now()
    if job not in _written or now - _written[job] >= _PRECISION:
        row = Heartbeat(job=job, at=now)
        Heartbeat.objects.bulk_create([row], update_conflicts=True, unique_fields=["job"], update_fields=["at"])
        _written[job] = now


def last(job: str) -> datetime | None:
    return Heartbeat.objects.filter(job=job).values_list("at", flat=True).first()


def nothing_is_sending() -> bool:
    at = last("dispatch")
    return at is None or clock.now() - at > SILENT_AFTER
