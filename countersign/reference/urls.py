from django.urls import path

from countersign.reference import links, views

urlpatterns = [
    path("operations/<uuid:operation_id>/", links.operation, name="operation"),
    path("api/v1/docs", views.api_reference, name="api_reference"),
]
