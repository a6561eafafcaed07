"""An erased person's invitation and account."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session

from countersign.accounts.models import Invitation
from operations.access.models import Principal


def person(principal: Principal) -> None:
    """An account that also belongs to another tenant stays, since it is that tenant's too."""
    Invitation.objects.filter(principal=principal).delete()
    user = principal.user
    if user and not Principal.objects.filter(user=user).exclude(id=principal.id).exists():
        sessions = Session.objects.iterator()
        theirs = [each.pk for each in sessions if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
        Session.objects.filter(pk__in=theirs).delete()
        user.delete()
