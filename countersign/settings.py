"""Django's settings. All that an operator may change comes from the environment: see docs/settings.md."""

from pathlib import Path
from urllib.parse import urlsplit

import environ
from csp.constants import NONE, SELF

from countersign import logs
from operations.base import limits

env = environ.Env()
PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout keeps them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

DEBUG = False
SECRET_KEY = env.str("COUNTERSIGN_SECRET_KEY", "")  # Django refuses to use an empty one.
PUBLIC_URL = env.str("COUNTERSIGN_URL", "http://127.0.0.1:8000").rstrip("/")
BROKER_URL = env.str("BROKER_URL", "")
METRICS_TOKEN = env.str("COUNTERSIGN_METRICS_TOKEN", "")
SENDS_MAIL = False
DEMO = env.bool("COUNTERSIGN_DEMO", False)

ALLOWED_HOSTS = [urlsplit(PUBLIC_URL).hostname, "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
ROOT_URLCONF = "countersign.urls"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.BODY_BYTES
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = logs.LOGGING

DATABASES = {"default": env.db_url("DATABASE_URL", "postgresql:///countersign")}
DATABASES["default"]["OPTIONS"] = {
    "pool": {"min_size": 2, "max_size": env.int("COUNTERSIGN_POOL_SIZE", 12), "timeout": 10},
    "prepare_threshold": 0,
    # A prepared statement keeps its first plan. One made while the tables were small must still suit large ones.
    "options": "-c plan_cache_mode=force_generic_plan -c enable_seqscan=off -c jit=off",
    **DATABASES["default"].get("OPTIONS", {}),
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "countersign.accounts",
    "countersign.webhooks",
    "approvals",
    "reviews",
    "operations",
    "operations.insights",
    "operations.delivery",
    "operations.catalog.imports",
    "operations.catalog",
    "operations.access",
    "operations.audit",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "pgtrigger",
    "template_partials",
]

MIDDLEWARE = [
    "countersign.shortcut.shortcut",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["operations.views.tags", "template_partials.templatetags.partials"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF],
        "connect-src": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}
