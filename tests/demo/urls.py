"""The addresses as they are under `countersign demo`."""

from countersign import urls
from countersign.demo.urls import routes

urlpatterns = [*routes, *urls.urlpatterns]
