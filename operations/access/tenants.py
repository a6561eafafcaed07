"""A tenant's own settings."""

import zoneinfo

from pydantic import field_validator

from operations.access.changes import Admin, configuring
from operations.access.matrix import Area
from operations.access.models import Tenant
from operations.base.specs import Label, Spec


class TenantSpec(Spec):
    name: Label = ""
    timezone: str = "UTC"
    require_second_factor: bool = False

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        if name not in zoneinfo.available_timezones():
            raise ValueError("write an IANA time zone, such as Europe/Berlin or UTC")
        return name


def save_tenant(admin: Admin, spec: TenantSpec) -> None:
    """Change the settings that `spec` names, and leave the others."""
    with configuring(admin, Area.ACCESS):
        tenant = Tenant.objects.filter(id=admin.tenant_id)
        for key, value in spec.written().items():
            before = tenant.values_list(key, flat=True).get()
            if before != value:
                tenant.update(**{key: value})
                admin.log("save_tenant", f"settings/{key}", before=before, after=value)
