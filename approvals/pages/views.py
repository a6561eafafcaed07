from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render

from operations.core import visibility
from operations.lifecycle import State
from operations.views import history
from operations.views.activity.views import listed
from operations.views.frame import PageRequest, page


@page()
def inbox(request: PageRequest) -> HttpResponse:
    return listed(request, visibility.visible(request.caller).filter(state=State.AWAITING_APPROVAL))


@page()
def operation(request: PageRequest, operation_id: UUID) -> HttpResponse:
    found = visibility.get(request.caller, operation_id)
    return render(request, "approvals/operation.html", {"operation": found, "events": history.events_of(found.id)})
