from django.urls import include, path

urlpatterns = [
    path("", include("countersign.api.urls")),
]
