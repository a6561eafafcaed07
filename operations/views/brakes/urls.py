from django.urls import URLPattern

app_name = "brakes"
urlpatterns: list[URLPattern] = []
