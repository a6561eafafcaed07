"""Principals and delegations."""

from datetime import datetime
from uuid import UUID

from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel

from countersign.api.wire import Authenticated, respond
from operations.access import delegations, principals
from operations.access.changes import Admin
from operations.access.delegations import DelegationSpec
from operations.access.matrix import ANY_TOOL, Area
from operations.access.principals import Handle, PrincipalSpec
from operations.base.errors import Mistake
from operations.base.specs import suggest
from operations.catalog.configuration import configuration_for

router = Router(tags=["Access"])


class DelegationOut(BaseModel):
    id: UUID
    token: str
    expires_at: datetime


class PrincipalOut(PrincipalSpec):
    id: str


@router.post("/delegations", response={201: DelegationOut})
def delegate(request: Authenticated, payload: DelegationSpec) -> HttpResponse:
    """Let an agent act for a person. The token is shown only here."""
    request.auth.must_manage(Area.DELEGATIONS)
    known = configuration_for(request.auth).contracts
    for index, tool in enumerate(payload.tools):
        if tool != ANY_TOOL and tool not in known:
            raise Mistake(("tools", index), f"There is no tool {tool}. {suggest(tool, known)}")
    # A limit on a misspelt kind would limit nothing.
    kinds = {use.kind for contract in known.values() for use in contract.spec.records.values()}
    for kind in payload.records.keys() - kinds:
        raise Mistake(("records", kind), f"No tool reads records of this kind. {suggest(kind, kinds)}")
    delegation, token = delegations.delegate(Admin.of(request.auth), payload)
    return respond({"id": delegation.id, "token": token, "expires_at": delegation.expires_at}, 201)


@router.delete("/delegations/{uuid:id}", response={204: None})
def revoke_delegation(request: Authenticated, id: UUID) -> HttpResponse:
    """End a delegation. What was proposed under it and is still unsent will not be sent."""
    delegations.revoke_delegation(Admin.of(request.auth), id)
    return HttpResponse(status=204)


@router.put("/principals/{id}", response=PrincipalOut)
def put_principal(request: Authenticated, id: Handle, payload: PrincipalSpec) -> HttpResponse:
    """Create or replace a person, an agent or a service."""
    principals.save_principal(Admin.of(request.auth), id, payload)
    return respond({"id": id, **payload.model_dump(mode="json")})
