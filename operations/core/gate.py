"""The last check before a send, made in the transaction that claims it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import psycopg
from django.db import OperationalError, transaction
from msgspec.structs import replace

from operations.base import clock, sql
from operations.catalog.routes import Route
from operations.core import admission, recheck, versions
from operations.core.change import Change
from operations.core.operation import Attempt, Doubt, Operation, Reason
from operations.core.store import reads, writes
from operations.core.store.reads import Situation
from operations.core.verdict import Plan, Verdict
from operations.lifecycle import Move, State

LEASE_MARGIN = timedelta(seconds=5)
PAUSED = Reason("paused", "Sending is paused.")
DESTINATION_CHANGED = Reason("destination_changed", "The destination's settings have changed since it was sent.")
_TARGET_BUSY = Reason("target_busy", "Another operation on the same target is being sent.")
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
    # How many operations the gate dealt with, claimed or not.
    size: int


def claim(tenant_id: int, destination: str, most: int) -> Batch:
    """The claims are committed when this returns. Raises `Contended` where someone else holds what it needs."""
    try:
        with transaction.atomic():
            if _LOCK_TENANT(tenant_id) is None:
                raise writes.Contended
            situation = reads.locked_situation(tenant_id, destination, clock.now(), most)
            written = writes.write_many(_decide(situation, clock.now()))
    except OperationalError as error:
        if isinstance(error.__cause__, psycopg.errors.LockNotAvailable):
            raise writes.Contended from error
        raise
    configuration = situation.configuration
    claims = [
        Claim(each, each.attempt, configuration.routes[each.destination], each.outgoing_key(configuration.slug))
        for each in (change.operation for change in written)
        if each.state is State.EXECUTING and each.attempt
    ]
    return Batch(claims, len(situation.operations))


def _decide(situation: Situation, now: datetime) -> list[Change]:
    contracts, ledger = situation.configuration.contracts, situation.ledger
    changes = [Change(operation, now) for operation in situation.operations]
    recalling = {name for name, contract in contracts.items() if contract.reads_earlier}
    ledger.load_histories(each.target for each in situation.operations if each.tool in recalling)

    verdicts = [(change, recheck.recheck(change, situation)) for change in changes]
    standing = [(change, v, v.plan) for change, v in verdicts if v and v.plan and change.operation.state is State.READY]
    counters = (share.counter for *_, plan in standing for share in plan.shares)
    ledger.load((plan.target for *_, plan in standing), counters, now)

    claimed_targets: set[str] = set()
    for change, verdict, plan in standing:
        if _may_go(change, verdict, plan, situation, claimed_targets):
            _claim(change, plan, situation)
            claimed_targets.add(plan.target)
    return changes


def _may_go(change: Change, verdict: Verdict, plan: Plan, situation: Situation, claimed_targets: set[str]) -> bool:
    operation, configuration, ledger = change.operation, situation.configuration, situation.ledger
    contract = configuration.contracts[operation.tool]
    if configuration.is_paused(tool=operation.tool, agent=operation.agent, destination=operation.destination):
        change.set(reason=PAUSED, due_at=operation.expires_at)
        return False
    if plan.target in claimed_targets or any(o.state is State.EXECUTING for o in ledger.neighbours(plan.target)):
        change.set(reason=_TARGET_BUSY, due_at=change.now + _BUSY_FOR)
        return False
    if operation.doubt and (risk := risk_of_resending(operation.doubt, contract.route, change.now)):
        change.move(Move.DIVERT, risk)
        return False
    request = versions.request_of(operation, situation.proposer_of(operation))
    verdict = admission.admit(verdict, contract, request, ledger, change.now, is_resend=_is_resend(operation))
    if verdict.denial:
        change.move(Move.DENY, verdict.denial)
        return False
    recheck.demand(change, verdict)
    return change.operation.state is State.READY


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
