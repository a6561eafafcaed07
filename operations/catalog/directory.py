"""The directory: the records from which addresses, amounts and facts come, in place of the model's word."""

from typing import Annotated

from django.db import transaction
from pydantic import Field

from operations.access.changes import Admin
from operations.access.matrix import Area
from operations.base import clock, limits, values
from operations.base.errors import NotFound
from operations.base.specs import Label, Spec
from operations.base.values import JsonObject
from operations.catalog.models import Record

RecordKey = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS, pattern=r"^[^\x00]*$")]


class RecordSpec(Spec):
    data: JsonObject
    owner: Label | None = None


def reference(kind: str, key: str) -> str:
    return f"records/{kind}/{key}"


def spec_of(record: Record) -> RecordSpec:
    return RecordSpec(data=record.data, **({"owner": record.owner} if record.owner else {}))


def get_record(admin: Admin, kind: str, key: str) -> Record:
    admin.must_manage(Area.RECORDS)
    if record := Record.objects.filter(tenant_id=admin.tenant_id, kind=kind, key=key).first():
        return record
    raise NotFound(f"There is no {kind} with this id.")


@transaction.atomic
def save_record(admin: Admin, kind: str, key: str, spec: RecordSpec | None) -> None:
    """Replace a record, or with None remove it."""
    admin.must_manage(Area.RECORDS)
    where = {"tenant_id": admin.tenant_id, "kind": kind, "key": key}
    old = Record.objects.select_for_update().filter(**where).first()
    before = old and spec_of(old).written()
    after = spec and {"data": spec.data, **({"owner": spec.owner} if spec.owner else {})}
    if values.same(before, after):
        return
    if spec is None:
        Record.objects.filter(**where).delete()
    else:
        new = Record(**where, data=spec.data, owner=spec.owner or "", updated_at=clock.now())
        changing = ["data", "owner", "updated_at"]
        Record.objects.bulk_create([new], update_conflicts=True, update_fields=changing, unique_fields=list(where))
    admin.log("save_record", reference(kind, key), before=before, after=after)
    if old:
        admin.notify(reference(kind, key))
