"""Makes one call of several to the same statement. Starting a statement costs PostgreSQL more than a row does."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Call(NamedTuple):
    name: bytes
    text: bytes
    values: Sequence[Any]
    # The rows that it writes, given only where its lists may be joined with another call's and the result shared.
    rows: frozenset[object] = frozenset()


def merged(calls: Sequence[Call]) -> tuple[list[Call], list[int]]:
    """The calls to make, and for each given one the index of the call that stands for it."""
    groups: dict[object, list[Call]] = {}
    keys, taken = list[object](), set[object]()
    for call in calls:
        # A statement changes a row only once, and two calls would both take that change for their own.
        joins = call.rows and taken.isdisjoint(call.rows)
        keys.append((call.name, *(_is_a_list(each) or each for each in call.values)) if joins else len(keys))
        groups.setdefault(keys[-1], []).append(call)
        taken |= call.rows
    places = {key: place for place, key in enumerate(groups)}
    return [_one_for(group) for group in groups.values()], [places[key] for key in keys]


def _is_a_list(value: bytes | None) -> bool:
    return value is not None and value.startswith(b"[")


def _one_for(group: list[Call]) -> Call:
    if len(group) == 1:
        return group[0]
    values = [
        b"[%b]" % b",".join(each[1:-1] for each in given if each != b"[]") if _is_a_list(given[0]) else given[0]
        for given in zip(*(call.values for call in group), strict=True)
    ]
    return group[0]._replace(values=values)
