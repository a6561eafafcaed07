"""Only those of django-allauth's pages that are wanted: none to sign up, and none to change an address."""

from allauth.account import views as account
from allauth.mfa.base import views as factor
from allauth.mfa.recovery_codes import views as recovery
from allauth.mfa.totp import views as totp
from django.urls import include, path, re_path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django.views.generic import RedirectView

from countersign.accounts import views
from countersign.accounts.forms import plain
from countersign.accounts.single_sign_on import with_provider

ours = [
    path("", views.start, name="start"),
    path("accounts/", views.overview, name="overview"),
    path("accounts/invitation/<slug:secret>/", views.invitation, name="invitation"),
    path("t/<slug:tenant>/invite/<str:handle>/", views.invite, name="invite"),
]
to_overview = RedirectView.as_view(pattern_name="accounts:overview")

passwords = [
    path("change/", plain(account.PasswordChangeView), name="account_change_password"),
    path("set/", to_overview, name="account_set_password"),
    path("reset/", plain(account.PasswordResetView), name="account_reset_password"),
    path("reset/sent/", account.password_reset_done, name="account_reset_password_done"),
    path(
        "reset/done/", RedirectView.as_view(pattern_name="account_login"), name="account_reset_password_from_key_done"
    ),
    re_path(
        r"^reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>[\w-]+)/$",
        plain(account.PasswordResetFromKeyView),
        name="account_reset_password_from_key",
    ),
]

second_factor = [
    path("", to_overview, name="mfa_index"),
    path("authenticate/", plain(views.EnterCode), name="mfa_authenticate"),
    path("reauthenticate/", plain(factor.ReauthenticateView), name="mfa_reauthenticate"),
    path("totp/activate/", never_cache(plain(views.AddAuthenticator)), name="mfa_activate_totp"),
    path("totp/deactivate/", totp.deactivate_totp, name="mfa_deactivate_totp"),
    path("recovery-codes/", never_cache(recovery.view_recovery_codes), name="mfa_view_recovery_codes"),
    path("recovery-codes/generate/", recovery.generate_recovery_codes, name="mfa_generate_recovery_codes"),
]

provider = [
    path("", require_POST(with_provider), {"step": "login"}, name="openid_connect_login"),
    path("callback/", with_provider, {"step": "callback"}, name="openid_connect_callback"),
]

urlpatterns = [
    path("", include((ours, "accounts"))),
    path("accounts/login/", plain(account.LoginView), name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path("accounts/reauthenticate/", plain(account.ReauthenticateView), name="account_reauthenticate"),
    path("accounts/password/", include(passwords)),
    path("accounts/2fa/", include(second_factor)),
    path("accounts/oidc/<slug:provider_id>/login/", include(provider)),
]
