from typing import Any

from allauth.account import forms as allauth
from django import forms
from django.contrib.auth import password_validation

from operations.base import limits


def _password_field(label: str, hint: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=hint, widget=widget, max_length=limits.NAME_CHARACTERS)


class NewPasswordForm(allauth.PasswordVerificationMixin, forms.Form):
    password1 = _password_field("Password", "At least 10 characters. A few unrelated words work well.")
    password2 = _password_field("Password again")

    def clean_password1(self) -> str:
        password: str = self.cleaned_data["password1"]
        password_validation.validate_password(password)
        return password


class Plain(forms.Form):
    """One of allauth's forms in the dashboard's words, without its placeholders."""

    labels = {
        "login": "E-mail or username",
        "email": "E-mail",
        "oldpassword": "Current password",
        "password1": "New password",
        "password2": "New password again",
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.label = self.labels.get(name, field.label)
            field.help_text = getattr(NewPasswordForm.base_fields.get(name), "help_text", "")
            field.widget.attrs.pop("placeholder", None)
        next(iter(self.fields.values())).widget.attrs["autofocus"] = not self.is_bound


def plain(view: Any) -> Any:
    """One of allauth's views, with its form made `Plain`."""
    return view.as_view(form_class=type(view.form_class.__name__, (Plain, view.form_class), {}))
