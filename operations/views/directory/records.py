"""The pages that read the directory."""

from django.http import HttpResponse
from django.shortcuts import render

from operations.access.matrix import Area
from operations.audit import trail
from operations.base import limits
from operations.base.errors import NotFound
from operations.catalog import browsing, kinds
from operations.catalog.imports.models import Upload
from operations.catalog.models import Record
from operations.views import lists
from operations.views.directory import importing, showing
from operations.views.frame import PageRequest, page
from operations.views.names import Names

_COLUMNS = 5
_REVISIONS = 25
_IMPORTS = 10


@page(needs=Area.RECORDS)
def kinds_page(request: PageRequest) -> HttpResponse:
    tenant_id = request.caller.tenant_id
    counts, declared = browsing.counts(tenant_id), kinds.declared(tenant_id)
    uploads = Upload.objects.filter(tenant_id=tenant_id).defer("report", "problems").order_by("-at")[:_IMPORTS]
    context = {
        "kinds": [(name, _bounded(counts.get(name, 0)), declared.get(name)) for name in sorted({*counts, *declared})],
        "uploads": [(each, importing.STATUSES[each.step]) for each in uploads],
    }
    return render(request, "directory/kinds.html", context)


def _bounded(count: int) -> str:
    return f"{browsing.COUNTED:,}+" if count > browsing.COUNTED else f"{count:,}"


@page(needs=Area.RECORDS)
def records_page(request: PageRequest, kind: str) -> HttpResponse:
    tenant_id, after = request.caller.tenant_id, request.GET.get("after", "")
    text = request.GET.get("q", "").strip()[: limits.NAME_CHARACTERS]
    found = browsing.search(tenant_id, kind, text, after, lists.PAGE_ROWS)
    # Wherever it stands among a million, the record with this very id comes first.
    exact = list(Record.objects.filter(tenant_id=tenant_id, kind=kind, key=text)) if text and not after else []
    records = [*exact, *(each for each in found.records if each.key != text)]
    columns = showing.columns_of(kinds.spec_of(tenant_id, kind).fields, (each.data for each in records), _COLUMNS)
    context = {
        "kind": kind,
        "q": text,
        "columns": columns,
        "rows": [(each, showing.cells_of(each.data, columns)) for each in records],
        "has_owners": any(each.owner for each in records),
        "after": found.after,
    }
    return render(request, "directory/records.html#found" if request.htmx else "directory/records.html", context)


@page(needs=Area.RECORDS)
def record_page(request: PageRequest, kind: str) -> HttpResponse:
    tenant_id, key = request.caller.tenant_id, request.GET.get("id", "")
    before, _ = trail.period(request.GET.get("before", ""), "", request.configuration.timezone)
    record = Record.objects.filter(tenant_id=tenant_id, kind=kind, key=key).first()
    history = browsing.history(tenant_id, kind, key, _REVISIONS + 1, before)
    if record is None and not history:
        raise NotFound(f"There is no {kind} with this id.")
    data, declared = record.data if record else {}, kinds.spec_of(tenant_id, kind).fields
    names = Names(tenant_id, (each.by for each in history))
    context = {
        "kind": kind,
        "key": key,
        "record": record,
        "fields": [
            (name, data[name], showing.as_text(data[name]), isinstance(data[name], dict | list))
            for name in showing.columns_of(declared, [data], limits.LIST_ITEMS)
            if name in data
        ],
        "history": [
            (each, names.of(each.by), showing.changes(each.before, each.after)) for each in history[:_REVISIONS]
        ],
        "older": history[_REVISIONS - 1].at.isoformat() if len(history) > _REVISIONS else None,
    }
    return render(request, "directory/record.html", context)
