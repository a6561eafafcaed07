"""The directory of records."""

from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel

from countersign.api.wire import Authenticated, respond
from operations.access.changes import Admin
from operations.base.specs import Slug
from operations.base.values import JsonObject
from operations.catalog import directory
from operations.catalog.directory import RecordKey, RecordSpec

router = Router(tags=["Directory"])


class RecordOut(BaseModel):
    kind: str
    id: str
    owner: str | None
    data: JsonObject


@router.put("/records/{kind}/{path:id}", response=RecordOut)
def put_record(request: Authenticated, kind: Slug, id: RecordKey, payload: RecordSpec) -> HttpResponse:
    """Create or replace a record. Approvals that the change makes stale show as expired within seconds."""
    directory.save_record(Admin.of(request.auth), kind, id, payload)
    return respond({"kind": kind, "id": id, "owner": payload.owner or None, "data": payload.data})


@router.get("/records/{kind}/{path:id}", response=RecordOut)
def get_record(request: Authenticated, kind: Slug, id: RecordKey) -> HttpResponse:
    """Read a record."""
    record = directory.get_record(Admin.of(request.auth), kind, id)
    return respond({"kind": kind, "id": id, "owner": record.owner or None, "data": record.data})


@router.delete("/records/{kind}/{path:id}", response={204: None})
def delete_record(request: Authenticated, kind: Slug, id: RecordKey) -> HttpResponse:
    """Remove a record, if there is one."""
    directory.save_record(Admin.of(request.auth), kind, id, None)
    return HttpResponse(status=204)
