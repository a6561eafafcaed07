from django.utils import timezone

from countersign.accounts.models import CacheEntry
from countersign.accounts.sessions import SessionStore
from operations.base.jobs import Job


def forget_expired() -> None:
    SessionStore.clear_expired()
    CacheEntry.objects.filter(expires__lt=timezone.now()).delete()


JOBS = [Job("forget_sign_ins", forget_expired, every_s=300)]
