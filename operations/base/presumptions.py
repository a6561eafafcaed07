"""Lets work start from what a statement answered last time, which saves it one trip to the database.

The statement is asked again along with the work's first read. Nothing is written, sent or answered before that.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import local
from typing import Any, NamedTuple

from django import db

from operations.base import company
from operations.base.merging import Call


class Refuted(BaseException):
    """The answer is another now, and the work has had no effect. It is no `Exception`, so that no handler ends it."""


class Presumption(NamedTuple):
    call: Call
    answer: bytes
    ask_alone: Callable[[Call], bytes | None]


class _Thread(local):
    pending: Presumption | None = None


_thread = _Thread()


def pending() -> Presumption | None:
    return _thread.pending


def settle(presumption: Presumption, answer: bytes | None) -> None:
    if answer != presumption.answer:
        raise Refuted
    _thread.pending = None


def confirm() -> None:
    """Whatever has an effect calls this first."""
    if presumption := _thread.pending:
        settle(presumption, presumption.ask_alone(presumption.call))


def _confirming(execute: Callable[..., Any], *query: Any) -> Any:
    confirm()
    return execute(*query)


@contextmanager
def held(presumption: Presumption) -> Iterator[None]:
    _thread.pending = presumption
    try:
        with company.database().execute_wrapper(_confirming):
            yield
    except db.Error:
        raise
    except Exception:
        confirm()  # A refusal is an answer too.
        raise
    else:
        confirm()
    finally:
        _thread.pending = None
