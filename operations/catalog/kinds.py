"""The kinds of record in a tenant's directory, and what each declares."""

import json

from operations.base import sql
from operations.catalog.fields import KindSpec
from operations.catalog.imports.models import DeclaredKind


def declared(tenant_id: int) -> dict[str, KindSpec]:
    rows = DeclaredKind.objects.filter(tenant_id=tenant_id).order_by("name")
    return {row.name: KindSpec.read(json.loads(row.spec)) for row in rows}


def spec_of(tenant_id: int, kind: str) -> KindSpec:
    text = DeclaredKind.objects.filter(tenant_id=tenant_id, name=kind).values_list("spec", flat=True).first()
    return KindSpec.read(json.loads(text or "{}"))


def hold(tenant_id: int, kind: str, *, to_change: bool = False) -> KindSpec:
    """A kind's declaration, which nobody else can change until the transaction ends."""
    lock = "pg_advisory_xact_lock" if to_change else "pg_advisory_xact_lock_shared"
    sql.value(f"SELECT {lock}(hashtextextended('kinds/' || $1, $2::bigint))", kind, tenant_id)
    return spec_of(tenant_id, kind)
