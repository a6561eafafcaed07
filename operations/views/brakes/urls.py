from django.urls import path

from operations.views.brakes import views

app_name = "brakes"
urlpatterns = [
    path("", views.index, name="index"),
    path("<int:pause_id>/resume/", views.resume, name="resume"),
]
