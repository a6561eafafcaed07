from django.urls import path

from approvals.pages import views

app_name = "approvals"
urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("operations/<uuid:operation_id>/", views.operation, name="operation"),
]
