from celery import Celery
from django.conf import settings

app = Celery("countersign", broker=settings.BROKER_URL)
