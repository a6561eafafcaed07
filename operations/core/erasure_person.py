"""Finds what is one person's, or is a copy of it, and removes all but their operations, which may have to wait."""

import re
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from uuid import UUID

from django.apps import apps
from django.db import transaction
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from operations.access.models import DashboardEdit, Delegation, Erasure, Notice, Principal, Token
from operations.audit import events
from operations.audit.models import Event
from operations.catalog.directory import reference
from operations.catalog.imports import uploads
from operations.catalog.imports.models import ImportedChange
from operations.catalog.models import ContractVersion, Pause, Record
from operations.core import erasure_content
from operations.core.erasure_content import in_batches
from operations.models import OperationRow, ProposalRow

_MENTIONS_LISTED = 20
_ROWS_AT_ONCE = 20  # One may hold megabytes.
_AN_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def operations_of(person: Principal) -> QuerySet[OperationRow]:
    return OperationRow.objects.filter(tenant_id=person.tenant_id, principal=person.handle)


def records_of(person: Principal) -> QuerySet[Record]:
    return Record.objects.filter(tenant_id=person.tenant_id, owner=person.handle)


def _holding_address(person: Principal, *columns: str) -> Q:
    """The whole address, so that erasing an@example.com spares dan@example.com. A name would match other people."""
    pattern = rf"(^|[^a-z0-9._%+-]|\\[nrt]){re.escape(person.email)}($|[^a-z0-9.-]|\.($|[^a-z0-9]))"
    found = Q(pk__in=[])
    for column in columns if person.email else ():
        found |= Q(**{f"{column}__icontains": person.email}) & Q(**{f"{column}__iregex": pattern})
    return found


def _as_owner(person: Principal, column: str) -> Q:
    return Q(**{f"{column}__contains": f'"owner":"{person.handle}"'})


@transaction.atomic
def remove_records(erasure: Erasure, person: Principal) -> None:
    """With their history, and with the import files that may hold them."""
    tenant_id, owned = person.tenant_id, records_of(person)
    named = list(owned.values_list("kind", "key"))
    imported = ImportedChange.objects.filter(tenant_id=tenant_id)
    copies = imported.filter(before__isnull=False).annotate(
        old=Cast("before", TextField()), new=Cast("after", TextField())
    )
    theirs = Q(before__owner=person.handle) | Q(after__owner=person.handle)
    copies.filter(theirs | _holding_address(person, "old", "new")).delete()
    for batch in in_batches(named):
        about = [reference(kind, key) for kind, key in batch]
        _erase_changes(erasure, Event.objects.filter(tenant_id=tenant_id, about__gt="", about__in=about))
        for kind in {kind for kind, _ in batch}:
            imported.filter(kind=kind, key__in=[key for each, key in batch if each == kind]).delete()
        _mark(tenant_id, about)
    uploads.forget_all(tenant_id)
    erasure.records_removed += owned.delete()[0]
    erasure.save(update_fields=["records_removed"])


def _mark(tenant_id: int, things: list[str]) -> None:
    """So that waiting operations are looked at again, and an old workspace file does not bring the data back."""
    Notice.objects.bulk_create(Notice(tenant_id=tenant_id, about=each) for each in things)
    marks = [DashboardEdit(tenant_id=tenant_id, about=each, by="An erasure") for each in things]
    DashboardEdit.objects.bulk_create(
        marks, update_conflicts=True, update_fields=["by"], unique_fields=["tenant", "about"]
    )


def _erase_changes(erasure: Erasure, changes: QuerySet[Event]) -> None:
    for batch in in_batches(list(changes.exclude(detail="").values_list("subject", flat=True))):
        erasure_content.erase_changes(erasure.tenant_id, erasure.by, batch)


def find_operations(person: Principal) -> tuple[set[UUID], set[UUID]]:
    """Those to erase whole, and those on which the person only left a note."""
    ours = OperationRow.objects.filter(tenant_id=person.tenant_id)
    proposals = ProposalRow.objects.filter(operation_id__in=ours.values("id")).exclude(canonical="")
    own = set(operations_of(person).values_list("id", flat=True))
    copies = proposals.annotate(said=Cast("context", TextField())).filter(
        Q(by=person.handle) | _as_owner(person, "inputs") | _holding_address(person, "canonical", "inputs", "said")
    )
    whole = own | set(copies.values_list("operation_id", flat=True))
    # A rule that read `earlier` left a copy of the earlier operations' arguments.
    followers = ours.filter(target__in=operations_of(person).exclude(target="").values("target"))
    recalling = proposals.filter(operation_id__in=followers.values("id"), inputs__contains='"earlier":[{')
    recalled = recalling.values_list("operation_id", "inputs").iterator(chunk_size=_ROWS_AT_ONCE)
    whole |= {each for each, text in recalled if _names(text, own)}

    details = Event.objects.filter(tenant_id=person.tenant_id, about="").exclude(detail="")
    whole |= set(details.filter(_holding_address(person, "detail")).values_list("subject", flat=True))
    return whole, set(details.filter(actor=person.handle).values_list("subject", flat=True)) - whole


def _names(text: str, ids: set[UUID]) -> bool:
    return any(UUID(each) in ids for each in _AN_ID.findall(text))


def erase_from_changes(erasure: Erasure, person: Principal) -> None:
    changes = Event.objects.filter(tenant_id=person.tenant_id, about__gt="").exclude(detail="")
    about = [f"{section}/{person.handle}" for section in ("principals", "accounts", "tokens")]
    about += [
        f"delegations/{each}" for each in Delegation.objects.filter(principal=person).values_list("id", flat=True)
    ]
    _erase_changes(
        erasure, changes.filter(Q(about__in=about) | _as_owner(person, "detail") | _holding_address(person, "detail"))
    )
    for batch in in_batches(list(changes.filter(actor=person.handle).values_list("subject", flat=True))):
        _erase_reasons(erasure, changes.filter(subject__in=batch).iterator(chunk_size=_ROWS_AT_ONCE))


@transaction.atomic
def _erase_reasons(erasure: Erasure, changes: Iterable[Event]) -> None:
    """An admin's reasons go. What they changed is not theirs, so it is written down again without them."""
    reasoned = []
    for event in changes:
        if (detail := events.detail_of(event)).pop("reason", None):
            detail = {"first": {"event": event.event, "actor": event.actor, "at": event.at.isoformat()}, **detail}
            events.record(
                tenant_id=event.tenant_id, actor=erasure.by, event="restate", about=event.about, detail=detail
            )
            reasoned.append(event.subject)
    erasure_content.erase_changes(erasure.tenant_id, erasure.by, reasoned)


def other_mentions(person: Principal) -> list[str]:
    records = Record.objects.filter(tenant_id=person.tenant_id).annotate(text=Cast("data", TextField()))
    found = records.filter(_holding_address(person, "text")).values_list("kind", "key")
    return [reference(kind, key) for kind, key in found[:_MENTIONS_LISTED]]


def empty_principal(person: Principal) -> None:
    _tell_apps(person)
    Token.objects.filter(principal=person).update(label="")
    for model in (Pause, ContractVersion):
        model.objects.filter(tenant_id=person.tenant_id, by=person.handle).exclude(reason="").update(reason="")
    Principal.objects.filter(id=person.id).update(name="", email="", data={}, user=None)
    _mark(person.tenant_id, [f"principals/{person.handle}"])


def _tell_apps(person: Principal) -> None:
    """An app above the core that keeps people's text has a module `erasing` with a function `person`."""
    for name in filter(find_spec, (f"{app.name}.erasing" for app in apps.get_app_configs())):
        import_module(name).person(person)
