from django.urls import path

from countersign.webhooks import views

app_name = "webhooks"
urlpatterns = [path("", views.delivery_log, name="log"), path("try-again/", views.try_again, name="try_again")]
