from countersign.accounts import membership
from countersign.accounts.models import Invitation
from operations.access.models import Principal


def person(principal: Principal) -> None:
    """Their account goes too, unless it is someone in another tenant."""
    Invitation.objects.filter(principal=principal).delete()
    membership.leave(principal)
