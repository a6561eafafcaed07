"""A contract's `approval` block: when people are asked, how many, and for how long."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from operations.base import limits
from operations.base.specs import Period, Slug, Spec

Quorum = Annotated[int, Field(ge=1, le=limits.QUORUM)]


class ApprovalTerms(Spec):
    required: Literal["always", "when_asked"] | None = None
    quorum: Quorum = 1
    expires_in: Period = timedelta(hours=24)
    editable: list[str] = []
    consent: bool = False
    escalate_after: Period | None = None
    escalate_to: list[Slug] = []
