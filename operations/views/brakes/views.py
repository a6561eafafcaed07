"""Pauses and caps: what holds sending, and what bounds it."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect

from operations.access.matrix import Area
from operations.catalog.configuration import PauseScope
from operations.catalog.models import Pause
from operations.core import pauses
from operations.core.gate import PAUSED
from operations.lifecycle import State
from operations.models import OperationRow
from operations.views import lists
from operations.views.brakes import meters
from operations.views.editing import ReasonForm, confirming, show, told_on
from operations.views.frame import PageRequest, admin_of, page, to


class PauseForm(ReasonForm):
    def __init__(self, data: QueryDict | None, tenant_id: int) -> None:
        super().__init__(data)
        narrower = (scope for scope in PauseScope if scope is not PauseScope.TENANT)
        groups = [
            (f"{scope.capitalize()}s", [(f"{scope} {name}", f"{scope.capitalize()} {name}") for name in names])
            for scope in narrower
            if (names := pauses.names_in(tenant_id, scope))
        ]
        self.fields["what"] = forms.ChoiceField(label="What to pause", choices=[("tenant", "Everything"), *groups])
        self.fields["reason"].label, self.fields["reason"].help_text = "Reason, which everyone will see", ""
        self.order_fields(["what"])


def _named(scope: str, name: str) -> str:
    return f"{scope} {name}" if name else "everything"


def _held(request: PageRequest) -> str:
    queued = OperationRow.objects.filter(tenant_id=request.caller.tenant_id, state=State.READY)
    return str(lists.count_of(queued.filter(reason__code=PAUSED.code)))


@page(needs=Area.CONTRACTS, methods=("GET", "POST"))
def index(request: PageRequest) -> HttpResponse:
    form = PauseForm(request.POST if request.method == "POST" else None, request.caller.tenant_id)
    if form.is_valid():
        scope, _, name = form.cleaned_data["what"].partition(" ")
        with told_on(form):
            pauses.pause(admin_of(request, form.cleaned_data["reason"]), PauseScope(scope), name)
            messages.success(request, f"Paused {_named(scope, name)}. A send that had already begun goes on.")
            return redirect(to(request, "brakes:index"))
    paused = list(Pause.objects.filter(tenant_id=request.caller.tenant_id).order_by("at"))
    context = {
        "form": form,
        "pauses": paused,
        "held": paused and _held(request),
        "caps": meters.uses_of(request.caller, request.configuration, request.GET.get("per", "").strip()),
        "most_compared": meters.MOST_COMPARED,
    }
    return show(request, "brakes/index.html", context, 422 if form.errors else 200)


@page(needs=Area.CONTRACTS, methods=("GET", "POST"))
def resume(request: PageRequest, pause_id: int) -> HttpResponse:
    """By the pause's id, so that a page left open cannot release a later pause of the same thing."""
    back = to(request, "brakes:index")
    if (pause := Pause.objects.filter(tenant_id=request.caller.tenant_id, id=pause_id).first()) is None:
        messages.warning(request, "That pause has already been released.")
        return redirect(back)
    named = _named(pause.scope, pause.name)
    follows = [
        f"{pause.by} paused it{f': {pause.reason}' if pause.reason else '.'}",
        "What it holds is checked again and sent at once, unless another pause holds it too.",
        f"Operations that pauses hold now: {_held(request)}.",
    ]
    return confirming(
        request,
        {"heading": f"Resume {named}?", "follows": follows, "button": "Resume sending"},
        lambda admin: pauses.resume(admin, PauseScope(pause.scope), pause.name),
        f"Resumed {named}.",
        back,
    )
