"""Walks a tenant's chain and names the first place where the stored history departs from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import connection, transaction

from operations.audit import events, seals
from operations.audit.models import Event, Seal, Unsealed
from operations.base import values
from operations.base.errors import Conflict


class Broken(Conflict):
    code = "chain_broken"


@dataclass(frozen=True)
class Verified:
    events: int
    head: str


def verify(tenant_id: int) -> Verified:
    seals.seal_all()
    with _one_snapshot():
        count, head = 0, ""
        for seal in Seal.objects.filter(tenant_id=tenant_id).order_by("number").iterator(chunk_size=20):
            count = _check_links(list(seals.unpack(seal.links)), count)
            head = seals.head_after(head, seal.links)
            if head != seal.head or count != seal.events_so_far:
                raise Broken(f"Seal {seal.number} does not follow from those before it.")
        for row in Unsealed.objects.filter(tenant_id=tenant_id).order_by("id"):
            count = _check_links(list(seals.unpack(row.links)), count)
        if extra := Event.objects.filter(tenant_id=tenant_id).count() - count:
            raise Broken(f"{extra} stored events are not in the chain.")
    return Verified(count, head)


@contextmanager
def _one_snapshot() -> Iterator[None]:
    outermost = not connection.in_atomic_block
    with transaction.atomic(), connection.cursor() as cursor:
        if outermost:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield


def _check_links(links: list[seals.Link], count: int) -> int:
    stored = seals.events_of(links)
    for position, link in enumerate(links, count + 1):
        where = f"Event {position} of the chain (number {link.number} of {link.subject})"
        if (event := stored.get((link.subject, link.number))) is None:
            raise Broken(f"{where} is missing.")
        previous = stored.get((link.subject, link.number - 1))
        detail_holds = not event.detail or values.sha256(event.detail.encode()) == event.detail_hash
        if not (detail_holds and link.hash == event.hash == events.hash_of(event, previous.hash if previous else "")):
            raise Broken(f"{where} was altered.")
    return count + len(links)
