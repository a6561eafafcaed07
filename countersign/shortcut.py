"""Takes programs' calls straight to their views, past the middleware that only pages need."""

from collections.abc import Callable

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import get_resolver

from countersign.api import problems, urls

_PAGES_AMONG_THEM = ("/api/v1/docs",)


def shortcut(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    resolve = get_resolver(urls.__name__).resolve

    def middleware(request: HttpRequest) -> HttpResponse:
        path = request.path_info
        if not path.startswith(urls.PREFIXES) or path in _PAGES_AMONG_THEM:
            return get_response(request)
        try:
            match = resolve(path)
            response: HttpResponse = match.func(request, *match.args, **match.kwargs)
        except Http404:
            response = HttpResponse(status=404)
        if response.status_code in (404, 405) and response["Content-Type"].startswith("text/html"):
            response = problems.as_problem(response)
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return middleware
