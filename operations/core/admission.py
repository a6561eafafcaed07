"""The checks that depend on other operations: the target's neighbours and the caps.

They are made on each new version, to spare approvers, and again at the gate.
"""

import dataclasses
from datetime import datetime, timedelta

from operations.catalog.contracts import Contract
from operations.core import caps
from operations.core.facts import Neighbour, Request
from operations.core.operation import Ask, Reason
from operations.core.store.ledger import RECENT, Ledger
from operations.core.verdict import Verdict, strongest_first
from operations.lifecycle import State

DUPLICATE = "possible_duplicate"


def admit(
    verdict: Verdict, contract: Contract, request: Request, ledger: Ledger, now: datetime, *, is_resend: bool = False
) -> Verdict:
    if (plan := verdict.plan) is None:
        return verdict
    shares = () if is_resend else plan.shares
    ledger.load([plan.target], [share.counter for share in shares], now)
    neighbours = [other for other in ledger.neighbours(plan.target) if other.id != request.id]
    # Two in doubt on one target must not block each other for good: a reviewer has the last word on each.
    if denial := (None if request.is_in_doubt else _unsettled(neighbours)) or caps.exceeded(shares, ledger.used):
        return dataclasses.replace(verdict, denial=denial, asks=(), reached=State.VALIDATED)
    if twin := next((other for other in neighbours if _is_twin(other, request, now)), None):
        status = f"was accepted in the last {RECENT // timedelta(hours=1)} hours"
        status = status if twin.state is State.COMPLETED else "has not finished"
        detail = f"An earlier use of this tool on the same target {status}. This may be a repeat."
        ask = Ask(DUPLICATE, detail, contract.spec.approval.quorum)
        return dataclasses.replace(verdict, asks=strongest_first(ask, *verdict.asks))
    return verdict


def _unsettled(neighbours: list[Neighbour]) -> Reason | None:
    # Wherever it stands in line: a twin that was proposed later may well have been sent first.
    if any(other.in_doubt and other.state is not State.COMPLETED for other in neighbours):
        return Reason("earlier_unknown", "Another operation on the same target may have been sent and is not settled.")
    return None


def _is_twin(other: Neighbour, request: Request, now: datetime) -> bool:
    if other.state is State.COMPLETED:  # Wherever it stands in line, it came first.
        return other.tool == request.tool and now - other.moved_at < RECENT
    return other.tool == request.tool and request.follows(other)
