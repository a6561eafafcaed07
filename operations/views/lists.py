"""What keeps a list instant, however many operations there are."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet

from operations.models import OperationRow

PAGE_ROWS = 50
MOST_COUNTED = 999
EPOCH = datetime.fromtimestamp(0, UTC)


def tally(rows: QuerySet[OperationRow]) -> str:
    """`7`, or `999+`. Empty for none."""
    count = rows.values("id")[: MOST_COUNTED + 1].count()
    return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count or "")


def first_id_at(moment: datetime) -> UUID:
    """Ids begin with the millisecond of their making, so a span of time is a range in every index that ends in one."""
    return UUID(int=max((moment - EPOCH) // timedelta(milliseconds=1), 0) << 80)
