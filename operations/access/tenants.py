"""A tenant's own settings."""

import zoneinfo
from functools import cache
from typing import Annotated

from pydantic import AfterValidator

from operations.access.changes import Admin, configuring
from operations.access.matrix import Area
from operations.access.models import FOREVER, Tenant
from operations.base.clock import parse_duration
from operations.base.limits import SHORTEST_RETENTION_DAYS
from operations.base.specs import Label, Spec

_zones = cache(zoneinfo.available_timezones)  # It walks the disk.


def _is_a_zone(name: str) -> str:
    if name not in _zones():
        raise ValueError("write an IANA time zone, such as Europe/Berlin or UTC")
    return name


def _is_a_retention(text: str) -> str:
    if text != FOREVER and parse_duration(text).days < SHORTEST_RETENTION_DAYS:
        raise ValueError(f"write at least {SHORTEST_RETENTION_DAYS}d, or {FOREVER}")
    return text


Zone = Annotated[str, AfterValidator(_is_a_zone)]


class TenantSpec(Spec):
    name: Label = ""
    timezone: Zone = "UTC"
    require_second_factor: bool = False
    retention: Annotated[str, AfterValidator(_is_a_retention)] = FOREVER


def save_tenant(admin: Admin, spec: TenantSpec) -> None:
    """Change the settings that `spec` names, and leave the others."""
    with configuring(admin, Area.ACCESS):
        tenant = Tenant.objects.filter(id=admin.tenant_id)
        for key, value in spec.written().items():
            before = tenant.values_list(key, flat=True).get()
            if before != value:
                tenant.update(**{key: value})
                admin.log("save_tenant", f"settings/{key}", before=before, after=value)
