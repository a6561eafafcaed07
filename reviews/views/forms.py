"""The forms of a case."""

from typing import Any

from django import forms

from operations.base import limits
from reviews.findings import Finding


def _note(label: str, help_text: str = "") -> forms.CharField:
    widget = forms.Textarea({"rows": 3})
    return forms.CharField(label=label, help_text=help_text, max_length=limits.NOTE_CHARACTERS, widget=widget)


class NoteForm(forms.Form):
    note = _note("Add a note")


class _AboutAttempts(forms.Form):
    use_required_attribute = False
    attempts = forms.IntegerField(widget=forms.HiddenInput)


class FindingForm(_AboutAttempts):
    finding = forms.ChoiceField(
        label="What did you find?",
        widget=forms.RadioSelect,
        error_messages={"required": "Choose one."},
        choices=[
            (Finding.HAPPENED, "It happened"),
            (Finding.DID_NOT_HAPPEN, "It did not happen"),
            (Finding.STILL_UNKNOWN, "Still unknown"),
        ],
    )
    receipt = forms.CharField(
        label="The destination’s reference",
        widget=forms.TextInput({"placeholder": "Its id there", "autocomplete": "off"}),
        required=False,
        max_length=limits.NAME_CHARACTERS,
    )
    is_sure = forms.BooleanField(
        label="The destination’s own records show that it did not happen",
        help_text="An empty look-up alone is not enough.",
        required=False,
    )
    note = _note("Evidence", "Where you looked, and what you saw.")

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        finding = given.get("finding")
        if finding == Finding.HAPPENED and given.get("receipt") == "":
            self.add_error("receipt", "Give the reference under which it happened.")
        if finding == Finding.DID_NOT_HAPPEN and not given.get("is_sure"):
            self.add_error("is_sure", "Confirm this, or choose “Still unknown”.")
        if finding and finding != Finding.HAPPENED and given.get("receipt"):
            self.add_error("receipt", "A reference means that it happened. Clear it, or choose “It happened”.")
        return given


class SendAgainForm(_AboutAttempts):
    note = _note("Why should it be sent again?", "The approver reads this, and so can the agent.")
