from django.http import HttpResponse
from django.shortcuts import render

from operations.core import visibility
from operations.core.store import reads
from operations.lifecycle import State
from operations.views.frame import PageRequest, page


@page()
def queue(request: PageRequest) -> HttpResponse:
    ids = (
        visibility.visible(request.caller).filter(state=State.MANUAL_REVIEW).order_by("id").values_list("id", flat=True)
    )
    return render(request, "reviews/queue.html", {"operations": reads.operations(list(ids[:50]))})
