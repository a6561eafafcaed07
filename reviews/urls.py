from django.urls import path

from reviews.views import case, correcting, queue

app_name = "reviews"
urlpatterns = [
    path("", queue.cases, name="queue"),
    path("<uuid:id>/", case.case, name="case"),
    path("<uuid:id>/owner/", case.owner, name="owner"),
    path("<uuid:id>/notes/", case.note, name="note"),
    path("<uuid:id>/check/", case.check, name="check"),
    path("<uuid:id>/send-again/", case.send_again, name="send_again"),
    path("<uuid:id>/news/", case.news, name="news"),
    path("<uuid:id>/correct/", correcting.correct, name="correct"),
]
