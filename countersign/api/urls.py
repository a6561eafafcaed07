"""The addresses that programs call. They carry tokens and no cookies, so they do without the pages' middleware."""

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.decorators.http import require_safe

from countersign.api import problems
from countersign.api.v1 import api
from operations.base import sql

PREFIXES = ("/api/", "/healthz", "/mcp", "/metrics")


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        sql.value("SELECT 1 FROM tenant LIMIT 1")
    except (DatabaseError, InterfaceError) as error:
        return problems.answer(request, error)
    return HttpResponse("ok\n", content_type="text/plain")


urlpatterns = [
    path("api/v1/", api.urls),
    path("healthz", healthz),
    path("", include("countersign.mcp.urls")),
    path("", include("countersign.metrics.urls")),
]
