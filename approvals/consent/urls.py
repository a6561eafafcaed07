from django.urls import path

from approvals.consent import views

app_name = "consent"
urlpatterns = [path("<str:secret>", views.decide, name="decide")]
