"""People's decisions on operations."""

from typing import Annotated
from uuid import UUID

from django.http import HttpResponse
from ninja import Router
from pydantic import Field

from approvals import voting
from countersign.accounts.second_factor import by_token
from countersign.api.shapes import OperationOut, describe
from countersign.api.wire import Authenticated, respond
from operations.base.specs import Label, Note, Spec
from operations.base.values import JsonObject
from operations.core import revising
from reviews import findings
from reviews.findings import Finding

router = Router(tags=["Decisions"])


class ApprovalIn(Spec):
    digest: Label
    note: Note | None = None


class RejectionIn(Spec):
    digest: Label
    note: Note


class RevisionIn(Spec):
    digest: Label
    arguments: JsonObject


class FindingIn(Spec):
    finding: Annotated[Finding, Field(strict=False)]
    note: Note
    receipt: Label | None = None


@router.post("/operations/{uuid:id}/approve", response=OperationOut)
def approve(request: Authenticated, id: UUID, payload: ApprovalIn) -> HttpResponse:
    """Approve the version that has this digest."""
    return respond(describe(voting.approve(by_token(request.auth), id, digest=payload.digest, note=payload.note or "")))


@router.post("/operations/{uuid:id}/reject", response=OperationOut)
def reject(request: Authenticated, id: UUID, payload: RejectionIn) -> HttpResponse:
    """Decline it. The note reaches the agent."""
    return respond(describe(voting.decline(by_token(request.auth), id, digest=payload.digest, note=payload.note)))


@router.post("/operations/{uuid:id}/revise", response=OperationOut)
def revise(request: Authenticated, id: UUID, payload: RevisionIn) -> HttpResponse:
    """Replace its arguments. The new version is checked from the start, and earlier approvals expire."""
    return respond(
        describe(revising.revise(by_token(request.auth), id, digest=payload.digest, arguments=payload.arguments))
    )


@router.post("/operations/{uuid:id}/cancel", response=OperationOut)
def cancel(request: Authenticated, id: UUID) -> HttpResponse:
    """Withdraw it, if it has not been sent."""
    return respond(describe(revising.cancel(request.auth, id)))


@router.post("/operations/{uuid:id}/resolve", response=OperationOut)
def resolve(request: Authenticated, id: UUID, payload: FindingIn) -> HttpResponse:
    """Give a reviewer's finding on an operation in manual review."""
    finding, note, receipt = payload.finding, payload.note, payload.receipt or ""
    return respond(describe(findings.resolve(by_token(request.auth), id, finding=finding, note=note, receipt=receipt)))
