from django.db import models


class Heartbeat(models.Model):
    """When each periodic job last ran, on any worker."""

    job = models.TextField(primary_key=True)
    at = models.DateTimeField()

    class Meta:
        db_table = "heartbeat"
