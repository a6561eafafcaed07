"""The list of cases."""

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from operations.base.errors import Invalid
from operations.models import OperationRow
from operations.views.frame import PageRequest, page
from operations.views.names import Names
from reviews import queue
from reviews.queue import Order, Whose

_MOST_COUNTED = 999


class _Query(forms.Form):
    order = forms.TypedChoiceField(choices=[(o, o) for o in Order], coerce=Order, required=False, empty_value=Order.AGE)
    whose = forms.TypedChoiceField(choices=[(w, w) for w in Whose], coerce=Whose, required=False, empty_value=Whose.ALL)
    after = forms.UUIDField(required=False)


def _count(rows: QuerySet[OperationRow]) -> int | str:
    count = rows.values("id")[: _MOST_COUNTED + 1].count()
    return f"{_MOST_COUNTED}+" if count > _MOST_COUNTED else count


@page()
def cases(request: PageRequest) -> HttpResponse:
    if not (query := _Query(request.GET)).is_valid():
        raise Invalid("This address has an order, a tab or a page that the queue does not know.")
    caller = request.caller
    found = queue.page(caller, **query.cleaned_data)
    names = Names(caller.tenant_id, found.owners.values())
    context = {
        **query.cleaned_data,
        "rows": [(each, names.of(found.owners.get(each.id, ""))) for each in found.operations],
        "next": found.next,
        "tabs": [(whose.value, _count(queue.waiting(caller, whose))) for whose in Whose],
        "being_checked": _count(queue.being_checked(caller)),
    }
    return render(request, "reviews/queue.html", context)
