"""What the sign-in pages must know of the settings."""

from django import template
from django.conf import settings

register = template.Library()


@register.simple_tag
def sends_mail() -> bool:
    return bool(settings.SENDS_MAIL)


@register.simple_tag
def provider_name() -> str:
    """Empty without single sign-on."""
    return "".join(app["name"] for app in settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"])
