from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from countersign.accounts import invitations
from operations.access.changes import Admin
from operations.access.matrix import Area
from operations.views.frame import PageRequest, page


@page(needs=Area.ACCESS, methods=("POST",))
def invite(request: PageRequest, handle: str) -> HttpResponse:
    link = invitations.invite(Admin.of(request.caller), handle, by_mail=True)
    return render(request, "accounts/invited.html", {"link": link})


def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    raise NotImplementedError
