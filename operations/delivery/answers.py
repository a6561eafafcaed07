"""What a send or a look-up found out. A destination's type must choose among these, and say no more than it knows."""

from dataclasses import dataclass
from enum import StrEnum, auto

from operations.base.calls import NeverArrived, NoReply, Reply

# A 408 or a 409 may come from a server that is still working on the request.
_NOT_A_REFUSAL = (408, 409)


class Outcome(StrEnum):
    ACCEPTED = auto()
    REFUSED = auto()
    # It provably never arrived, or was turned away unread.
    NOT_SENT = auto()
    # A look-up's "no such thing". Whether that proves anything is for the destination's settings to say.
    NOT_FOUND = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Answer:
    outcome: Outcome
    # In our own words, since the agent reads it.
    detail: str = ""
    receipt: str | None = None
    # The start of the destination's own text, for staff.
    reply: str = ""
    retry_after_s: float = 0


def accepted(receipt: str) -> Answer:
    return Answer(Outcome.ACCEPTED, receipt=receipt)


def unknown(detail: str, reply: str = "") -> Answer:
    return Answer(Outcome.UNKNOWN, detail, reply=reply)


def not_sent(detail: str, reply: str = "", retry_after_s: float = 0) -> Answer:
    return Answer(Outcome.NOT_SENT, detail, reply=reply, retry_after_s=retry_after_s)


def refused(detail: str, reply: str = "") -> Answer:
    return Answer(Outcome.REFUSED, detail, reply=reply)


def failure(result: Reply | NoReply) -> Answer:
    """What an HTTP status other than 2xx, or the lack of any, says of a send."""
    if isinstance(result, NoReply):
        return (not_sent if isinstance(result, NeverArrived) else unknown)(str(result))
    detail = f"The destination answered {result.status}."
    if result.status == 429:
        return not_sent(detail, result.excerpt, result.retry_after_s)
    definite = 400 <= result.status < 500 and result.status not in _NOT_A_REFUSAL
    return (refused if definite else unknown)(detail, result.excerpt)
