from allauth.account import views as account
from django.urls import include, path

from countersign.accounts import views

ours = [
    path("t/<slug:tenant>/invite/<str:handle>/", views.invite, name="invite"),
    path("accounts/invitation/<slug:secret>/", views.invitation, name="invitation"),
]

urlpatterns = [
    path("", include((ours, "accounts"))),
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
]
