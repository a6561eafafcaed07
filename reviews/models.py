from django.db import models


class ReviewCase(models.Model):
    """Who is looking into an operation. Its notes are events of the operation, where they can be erased."""

    operation_id = models.UUIDField(primary_key=True)
    tenant_id = models.BigIntegerField()
    owner = models.TextField(default="")

    class Meta:
        db_table = "review_case"
        indexes = [models.Index(name="review_case_by_owner", fields=["tenant_id", "owner", "operation_id"])]
