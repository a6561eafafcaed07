from django.urls import path

from operations.views.activity import views

app_name = "activity"
urlpatterns = [path("", views.activity, name="list")]
