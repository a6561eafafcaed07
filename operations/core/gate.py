"""The last check before a send, made in the transaction that claims it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

import psycopg
from django.db import OperationalError, transaction
from msgspec.structs import replace

from operations.base import clock, sql
from operations.catalog.routes import Route
from operations.core import admission, freshness, live, recheck, versions
from operations.core.change import Change
from operations.core.facts import Neighbour
from operations.core.freshness import Want
from operations.core.live import Name, Snapshot
from operations.core.operation import Attempt, Doubt, Operation, Reason
from operations.core.store import reads, writes
from operations.core.store.reads import Situation
from operations.core.verdict import Plan, Verdict
from operations.lifecycle import Move, State

LEASE_MARGIN = timedelta(seconds=5)
PAUSED = Reason("paused", "Sending is paused.")
DESTINATION_CHANGED = Reason("destination_changed", "The destination's settings have changed since it was sent.")
_TARGET_BUSY = Reason("target_busy", "Another operation on the same target goes first.")
_BUSY_FOR = timedelta(milliseconds=200)

# One gate at a time for each tenant, and none beside a change to its configuration. So the caps and the targets that
# it reads cannot be taken under it. A worker that freezes in here loses its transaction, and with it the lock.
_LOCK_TENANT = sql.Statement("""
SELECT set_config('lock_timeout', '250ms', true) || set_config('idle_in_transaction_session_timeout', '5s', true)
FROM (SELECT FROM tenant WHERE id = $1::bigint FOR NO KEY UPDATE SKIP LOCKED) locked
""")


@dataclass(frozen=True, slots=True)
class Claim:
    """Leave to send one operation once, before its attempt's deadline."""

    operation: Operation
    attempt: Attempt
    route: Route
    key: str


@dataclass(frozen=True, slots=True)
class Batch:
    claims: list[Claim]
    wants: list[Want]
    # How many operations the gate dealt with, claimed or not.
    size: int


def claim(tenant_id: int, destination: str, most: int, snapshots: Mapping[UUID, Snapshot] | None = None) -> Batch:
    """The claims are committed when this returns. Raises `Contended` where someone else holds what it needs."""
    try:
        with transaction.atomic():
            if _LOCK_TENANT(tenant_id) is None:
                raise writes.Contended
            situation = reads.locked_situation(tenant_id, destination, clock.now(), most)
            passage = _Passage(situation, snapshots or {}, clock.now())
            written = [change.operation for change in writes.write_many(passage.decide())]
    except OperationalError as error:
        if isinstance(error.__cause__, psycopg.errors.LockNotAvailable):
            raise writes.Contended from error
        raise
    configuration, unread = situation.configuration, passage.unread
    claims = [
        Claim(each, each.attempt, configuration.routes[each.destination], each.outgoing_key(configuration.slug))
        for each in written
        if each.state is State.EXECUTING and each.attempt
    ]
    wants = [Want.of(each, passage.sources, unread[each.id]) for each in written if each.id in unread]
    return Batch(claims, wants, len(situation.operations))


class _Passage:
    """One batch on its way through the gate."""

    def __init__(self, situation: Situation, snapshots: Mapping[UUID, Snapshot], now: datetime) -> None:
        self.situation, self.configuration, self.ledger = situation, situation.configuration, situation.ledger
        self.snapshots, self.now, self.sources = snapshots, now, live.sources_of(self.configuration)
        self.unread: dict[UUID, Collection[Name]] = {}
        self.claimed_targets: set[str] = set()

    def decide(self) -> list[Change]:
        operations = self.situation.operations
        recalling = {name for name, contract in self.configuration.contracts.items() if contract.reads_earlier}
        self.ledger.load_histories(each.target for each in operations if each.tool in recalling)

        changes = [Change(operation, self.now) for operation in operations]
        verdicts = [(change, self._recheck(change)) for change in changes]
        standing = [(c, v, v.plan) for c, v in verdicts if v and v.plan and c.operation.state is State.READY]
        counters = (share.counter for *_, plan in standing for share in plan.shares)
        self.ledger.load((plan.target for *_, plan in standing), counters, self.now)

        for change, verdict, plan in standing:
            if not self._holds(change, plan) and self._admits(change, verdict):
                _claim(change, plan, self.situation)
                self.claimed_targets.add(plan.target)
        return changes

    def _recheck(self, change: Change) -> Verdict | None:
        reader = partial(freshness.from_snapshot, self.snapshots.get(change.operation.id), self.now)
        try:
            return recheck.recheck(change, self.situation, reader)
        except freshness.Unread as unread:
            self._await_reading(change, unread.names)
            return None

    def _await_reading(self, change: Change, names: Collection[Name]) -> None:
        self.unread[change.operation.id] = names
        change.set(due_at=self.now + freshness.longest_read(self.sources) + LEASE_MARGIN)

    def _holds(self, change: Change, plan: Plan) -> bool:
        """Keep it in the queue, for a reason that will pass."""
        operation, neighbours = change.operation, self.ledger.neighbours(plan.target)
        snapshot = self.snapshots.get(operation.id)
        if self.configuration.is_paused(tool=operation.tool, agent=operation.agent, destination=operation.destination):
            change.set(reason=PAUSED, due_at=operation.expires_at)
        elif plan.target in self.claimed_targets or any(_goes_first(other, operation) for other in neighbours):
            change.set(reason=_TARGET_BUSY, due_at=self.now + _BUSY_FOR)
        elif snapshot and snapshot.is_fresh(self.sources, self.now) and snapshot.predates_a_send(neighbours):
            self._await_reading(change, snapshot.found)
        else:
            return False
        return True

    def _admits(self, change: Change, verdict: Verdict) -> bool:
        operation = change.operation
        contract = self.configuration.contracts[operation.tool]
        if operation.doubt and (risk := risk_of_resending(operation.doubt, contract.route, self.now)):
            change.move(Move.DIVERT, risk)
            return False
        request = versions.request_of(operation, self.situation.proposer_of(operation))
        verdict = admission.admit(verdict, contract, request, self.ledger, self.now, is_resend=_is_resend(operation))
        if verdict.denial:
            change.move(Move.DENY, verdict.denial)
            return False
        recheck.demand(change, verdict)
        return change.operation.state is State.READY


def _goes_first(other: Neighbour, operation: Operation) -> bool:
    """One send at a time on a target, in the order of becoming ready. One that is held for its own sake is passed."""
    is_queued = other.state is State.READY and other.reason_code in ("", _TARGET_BUSY.code)
    is_ahead = (other.moved_at, other.position) < (operation.moved_at, operation.position or 0)
    return other.state is State.EXECUTING or (is_queued and is_ahead)


def _is_resend(operation: Operation) -> bool:
    """An automatic repeat, which can have no effect beyond that of the attempt which it repeats."""
    return operation.doubt is not None and not operation.doubt.send_again_by


def risk_of_resending(doubt: Doubt, route: Route, now: datetime) -> Reason | None:
    deduplicated = doubt.deduplicates_until is not None and now + route.timeout <= doubt.deduplicates_until
    if not deduplicated and not doubt.send_again_by:
        return Reason("not_deduplicated", "The destination would not recognise a repeat of this request.")
    return DESTINATION_CHANGED if doubt.fingerprint != route.fingerprint else None


def _claim(change: Change, plan: Plan, situation: Situation) -> None:
    operation, now = change.operation, change.now
    route = situation.configuration.routes[operation.destination]
    attempt = Attempt(
        number=operation.attempts + 1,
        started_at=now,
        deadline=now + route.timeout,
        settled_at=now + route.timeout + route.settles_in,
        deduplicates_until=now + route.deduplicates_for if route.deduplicates_for else None,
        fingerprint=route.fingerprint,
    )
    shares = () if _is_resend(operation) else tuple(replace(share, attempt=attempt.number) for share in plan.shares)
    situation.ledger.take(shares)
    change.move(
        Move.CLAIM,
        effect=f"attempt {attempt.number} starts",
        attempt=attempt,
        due_at=attempt.deadline + LEASE_MARGIN,
        shares=operation.shares + shares,
    )
