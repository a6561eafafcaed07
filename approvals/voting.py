"""Approving and declining, for pages and the API alike."""

from uuid import UUID

from operations.access.callers import Caller
from operations.base.errors import Conflict, Forbidden, Invalid
from operations.core import recheck, signers, visibility
from operations.core.change import Change
from operations.core.operation import Approval, Operation, Reason
from operations.core.revising import expect
from operations.core.store.reads import Situation
from operations.lifecycle import WAITING, Move, State


def approve(
    caller: Caller, operation_id: UUID, *, digest: str, note: str = "", attempts: int | None = None
) -> Operation:
    """A second approval by the same person changes nothing, and gives the operation as it now is.

    `attempts` is how many sends the approver was shown. Sending again keeps the digest, so only this can tell that
    an approval was meant for the first send.
    """
    recorded = False

    def decide(caller: Caller, change: Change, situation: Situation) -> None:
        nonlocal recorded
        operation, handle = change.operation, caller.principal.handle
        if objection := signers.why_not_signer(caller, operation):
            raise Forbidden(objection)
        recorded = digest == operation.proposal.digest and handle in operation.signers
        if recorded and operation.state is not State.AWAITING_APPROVAL:
            return
        expect(operation, [State.AWAITING_APPROVAL], digest)
        if operation.doubt and attempts not in (None, operation.attempts):
            raise Conflict("This may have been sent since you saw it. Read it again before you approve.", code="stale")
        recorded = recheck.recheck(change, situation) is not None
        if recorded and handle not in change.operation.signers:
            _sign(change, Approval(handle, operation.version, digest, change.now, note))

    operation = visibility.act_on(caller, operation_id, decide)
    if not recorded:
        # What the check found has been written, so that everyone sees why.
        expect(operation, [State.AWAITING_APPROVAL], digest)
        raise Conflict("This operation changed while it was being approved.", code="stale")
    return operation


def _sign(change: Change, approval: Approval) -> None:
    operation = change.operation
    change.set(
        approvals=(*operation.approvals, approval),
        depends_on=tuple(sorted({*operation.depends_on, f"principals/{approval.by}"})),
    )
    detail = {"digest": approval.digest, **({"note": approval.note} if approval.note else {})}
    if signers.has_quorum(change.operation):
        change.move(Move.APPROVE, detail=detail)
    else:
        change.note("vote", "short_of_quorum", detail=detail)


def decline(caller: Caller, operation_id: UUID, *, digest: str, note: str) -> Operation:
    """One refusal ends it. The note reaches the agent."""

    def decide(caller: Caller, change: Change, situation: Situation) -> None:
        operation = change.operation
        if objection := signers.why_not_approver(caller, operation):
            raise Forbidden(objection)
        declined = operation.reason is not None and operation.reason.code == "declined"
        if declined and operation.moved_by == caller.name and digest == operation.proposal.digest:
            return
        expect(operation, WAITING, digest)
        if not note.strip():
            raise Invalid("Say why in a note. The agent will be told.")
        change.move(Move.DECLINE, Reason("declined", note.strip()))

    return visibility.act_on(caller, operation_id, decide)
