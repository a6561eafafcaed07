from django.urls import path

from approvals.pages import editing, views

app_name = "approvals"
urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("arrivals/", views.arrivals, name="arrivals"),
    path("operations/<uuid:operation_id>/", views.operation, name="operation"),
    path("operations/<uuid:operation_id>/edit/", editing.edit, name="edit"),
    path("operations/<uuid:operation_id>/status/", views.status, name="status"),
]
