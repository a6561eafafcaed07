from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from operations.core import search, visibility
from operations.core.store import reads
from operations.models import OperationRow
from operations.views.frame import PageRequest, page


def listed(request: PageRequest, rows: QuerySet[OperationRow]) -> HttpResponse:
    found = reads.operations(search.first(rows.order_by("-id"), request.GET.get("q", ""), 50))
    return render(request, "activity/list.html", {"operations": found})


@page()
def activity(request: PageRequest) -> HttpResponse:
    return listed(request, visibility.visible(request.caller))
