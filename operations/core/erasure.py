"""The entry points for erasure. A request is a row, and carrying it out can stop and go on at any point."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import connection, transaction

from operations.access import principals
from operations.access.callers import Kind
from operations.access.changes import Admin, principal_named
from operations.access.matrix import Area
from operations.access.models import Erasure, Principal
from operations.base import clock
from operations.base.errors import Invalid
from operations.base.limits import SHORTEST_RETENTION_DAYS
from operations.base.turns import turn
from operations.catalog.configuration import current_configuration
from operations.core import erasure_age, erasure_content, erasure_person, staleness
from operations.core.erasure_content import SETTLED, in_batches
from operations.lifecycle import WAITING
from operations.models import OperationRow

WHAT_STAYS = (
    "Ids stay: of people, records and operations, with idempotency keys, receipts and the keys of caps' counters.",
    "So do hashes, amounts, tools, states, reason codes, model names, times, and who did what.",
    "An erased operation can no longer be revised, corrected or replayed. Its key still stops a repeat.",
    "Backups, workspace files, and whatever was sent to a destination are out of reach.",
)
_TURN_S = 10


@dataclass(frozen=True)
class Extent:
    """What is plainly a person's. Copies elsewhere are searched for when the erasure runs."""

    person: Principal
    operations: int
    waiting: int
    unsettled: int
    records: int


def extent_of(admin: Admin, handle: str) -> Extent:
    person = _person(admin, handle)
    theirs = erasure_person.operations_of(person)
    waiting = theirs.filter(state__in=WAITING, doubt__isnull=True).count()
    unsettled = theirs.exclude(state__in=SETTLED).count() - waiting
    return Extent(person, theirs.count(), waiting, unsettled, erasure_person.records_of(person).count())


def _person(admin: Admin, handle: str) -> Principal:
    admin.must_manage(Area.ACCESS)
    if (person := principal_named(admin.tenant_id, handle)).kind != Kind.PERSON:
        raise Invalid(f"{handle} is of kind {person.kind}. Only a person's data can be erased.")
    return person


def consequences(tenant_id: int) -> list[str]:
    """What to tell whoever is about to erase."""
    contracts = current_configuration(tenant_id).contracts.values()
    readers = [
        contract.name
        for contract in contracts
        if any(
            "earlier" in rule.when.names and "arguments" in rule.spec.when
            for rule in (*contract.denials, *contract.asks)
        )
    ]
    warning = (
        f"A rule of {', '.join(readers)} reads the arguments of earlier operations. Where it meets an erased one, "
        "it cannot be worked out, and the new request on that target is blocked."
    )
    return [*WHAT_STAYS, *([warning] if readers else [])]


@transaction.atomic
def request_person(admin: Admin, handle: str) -> Erasure:
    """The person is deactivated at once, so that nothing more is proposed or sent for them."""
    _person(admin, handle)
    admin.log("erase_person", f"erasures/people/{handle}")
    principals.deactivate_principal(admin, handle)
    return Erasure.objects.create(tenant_id=admin.tenant_id, handle=handle, by=admin.name)


@transaction.atomic
def request_age(admin: Admin, age: timedelta) -> Erasure:
    admin.must_manage(Area.ACCESS)
    if age.days < SHORTEST_RETENTION_DAYS:
        raise Invalid(f"Give an age of at least {SHORTEST_RETENTION_DAYS}d.")
    before = clock.now() - age
    admin.log("erase_by_age", "erasures/age", older_than=before.isoformat())
    return Erasure.objects.create(tenant_id=admin.tenant_id, before=before, by=admin.name)


def carry_on_all() -> None:
    for erasure in Erasure.objects.filter(finished_at=None).order_by("at").only("id"):
        carry_on(erasure, wait=False)


def carry_on(erasure: Erasure, *, wait: bool = True) -> None:
    """Do all that can be done now, and leave `erasure` as it then stands."""
    with turn(f"erasure/{erasure.id}", wait=wait) as is_ours:
        if not is_ours:
            return
        erasure.refresh_from_db(fields=[field.attname for field in Erasure._meta.concrete_fields])
        if erasure.finished_at:
            return
        if erasure.before:
            within_s = None if wait else _TURN_S
            erased, erasure.searched = erasure_age.erase_before(erasure.tenant_id, erasure.before, erasure.by, within_s)
            erasure.operations_erased += erased
        else:
            if not erasure.searched:
                _search(erasure, principal_named(erasure.tenant_id, erasure.handle))
            if not _erase_settled(erasure) and (erasure.whole or erasure.noted):
                return
        if erasure.searched and not (erasure.whole or erasure.noted):
            erasure.finished_at = clock.now()
        erasure.save()


def _search(erasure: Erasure, person: Principal) -> None:
    """The address is emptied last, since the search needs it."""
    erasure_person.remove_records(erasure, person)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = on")
        whole, noted = erasure_person.find_operations(person)
        erasure.mentioned_in = erasure_person.other_mentions(person)
    erasure_person.erase_from_changes(erasure, person)
    erasure.whole, erasure.noted, erasure.searched = sorted(whole), sorted(noted), True
    with transaction.atomic():
        erasure_person.empty_principal(person)
        erasure.save()
    waiting = OperationRow.objects.filter(id__in=erasure.whole, state__in=WAITING).values_list("id", flat=True)
    for batch in in_batches(list(waiting)):
        staleness.refresh(erasure.tenant_id, batch)


def _erase_settled(erasure: Erasure) -> bool:
    """Give whether any was."""
    before = len(erasure.whole) + len(erasure.noted)
    for ids, author in ((erasure.whole, None), (erasure.noted, erasure.handle)):
        batches = [erasure_content.erase_operations(erasure.tenant_id, erasure.by, b, author) for b in in_batches(ids)]
        erased = {each for batch in batches for each in batch}
        erasure.operations_erased += len(erased) if author is None else 0
        ids[:] = [each for each in ids if each not in erased]
    return len(erasure.whole) + len(erasure.noted) < before
