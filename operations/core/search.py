"""Finds operations by what people remember of them."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from operations.models import OperationRow, ProposalRow


def first(rows: QuerySet[OperationRow], text: str, most: int) -> list[UUID]:
    """The ids of the first of these ordered rows that match `text`: an id, a key, or words of what is sent."""
    if text := text.strip():
        current = ProposalRow.objects.filter(operation_id=OuterRef("id"), version=OuterRef("version"))
        for word in text.split():
            current = current.filter(Q(summary__icontains=word) | Q(canonical__icontains=word))
        rows = rows.filter(Exists(current) | Q(key=text) | Q(receipt=text))
    return list(rows.values_list("id", flat=True)[:most])
