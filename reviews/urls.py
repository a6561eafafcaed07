from django.urls import path

from reviews.views import case, correcting, queue

app_name = "reviews"
urlpatterns = [
    path("", queue.queue, name="queue"),
    path("<uuid:id>/", case.case, name="case"),
    path("<uuid:id>/correct/", correcting.correct, name="correct"),
]
