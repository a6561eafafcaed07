from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render

from operations.core import visibility
from operations.views.frame import PageRequest, page


@page()
def case(request: PageRequest, id: UUID) -> HttpResponse:
    return render(request, "reviews/queue.html", {"operations": [visibility.get(request.caller, id)]})
