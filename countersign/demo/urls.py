from django.conf import settings
from django.urls import include, path

from countersign.demo import entrance, playing

pages = [
    path("demo/", entrance.welcome, name="welcome"),
    path("demo/<slug:tenant>/<slug:handle>/", entrance.sign_in, name="sign_in"),
    path("t/<slug:tenant>/demo/", playing.play, name="play"),
    path("t/<slug:tenant>/demo/<uuid:id>/", playing.result, name="result"),
]
routes = [path("", include((pages, "demo")))]
urlpatterns = routes if settings.DEMO else []
