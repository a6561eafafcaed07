"""Reads JSON and JSON Lines as a stream. Below a record's own fields, every value stays as it is."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, repeat
from types import SimpleNamespace
from typing import Any, TextIO

import ijson

from operations.base import limits, values
from operations.base.errors import Invalid, Mistake
from operations.base.values import Json, JsonObject
from operations.catalog.fields import quoted
from operations.catalog.imports.items import Item, Source, Unreadable
from operations.catalog.imports.options import column_name

_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(?P<half_a_pair>\\ud[89a-f]..)", re.IGNORECASE)
_LONGEST_ESCAPE = 12
_SHAPES = "Write a list of objects, or an object that has each record under its id."


def _noting(faults: list[str]) -> type[JsonObject]:
    """ijson would keep the last of two equal keys, and build an object of any size. It cannot pass an error on."""

    class Object(dict[str, Any]):
        def __setitem__(self, key: str, value: Json) -> None:
            if key in self:
                faults[:] = [f"An object has the key {quoted(key)} twice."]
            elif len(self) >= limits.LIST_ITEMS:
                faults[:] = [f"An object has more than {limits.LIST_ITEMS:,} entries. {_SHAPES}"]
            else:
                dict.__setitem__(self, key, value)

    return Object


def read_json(text: TextIO) -> Source:
    return Source("Item", _explained(_entries(text)))


def _entries(text: TextIO) -> Iterator[Item]:
    as_utf8, faults = SimpleNamespace(read=partial(_read, text)), list[str]()
    start = [event for event, _ in islice(ijson.basic_parse(as_utf8, multiple_values=True), 3)]
    text.seek(0)
    if start[:1] == ["start_array"]:
        pairs = zip(repeat(None), ijson.items(as_utf8, "item", use_float=True, map_type=_noting(faults)))
    elif start in (["start_map", "map_key", "start_map"], ["start_map", "end_map"]):
        pairs = ijson.kvitems(as_utf8, "", use_float=True, map_type=_noting(faults))
    else:
        raise Unreadable(f"{_SHAPES} If each line is a record, end the file's name with .jsonl.")
    for place, (key, value) in enumerate(pairs, 1):
        if faults:
            raise Unreadable(faults[0])
        yield Item(place, _fields(value), key)


def _read(text: TextIO, size: int) -> bytes:
    """ijson would turn half of a surrogate pair into another character without a word."""
    pieces = [text.read(size)]
    while "\\" in pieces[-1][-_LONGEST_ESCAPE:]:
        pieces.append(text.read(_LONGEST_ESCAPE))
    whole = "".join(pieces)
    if half := next(filter(None, _ESCAPES.findall(whole)), None):
        raise Unreadable(f"The text holds {half}, which is half of a surrogate pair.")
    return whole.encode()


def _explained(items: Iterator[Item]) -> Iterator[Item]:
    place = 0
    try:
        for item in items:
            place = item.place
            yield item
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise Unreadable(f"Item {place + 1} or soon after: This is not valid JSON ({cause}).") from None
    except Unreadable as error:
        raise Unreadable(f"Item {place + 1} or soon after: {error}" if place else str(error)) from None


def read_lines(text: TextIO) -> Source:
    is_one_list = text.read(1) == "["
    text.seek(0)
    if is_one_list:
        return read_json(text)
    return Source("Line", (Item(place, _line(line)) for place, line in enumerate(text, 1) if not line.isspace()))


def _line(line: str) -> JsonObject | Mistake:
    try:
        return _fields(values.parse(line))
    except Invalid as error:
        return Mistake((), str(error))


def _fields(value: Json) -> JsonObject | Mistake:
    if not isinstance(value, dict):
        return Mistake((), f"{quoted(value)} is not an object, so it cannot be a record.")
    fields = {column_name(name) or name: each for name, each in value.items()}
    if len(fields) < len(value):
        names = [column_name(name) for name in value]
        return Mistake((), f"Two keys are both read as {max(names, key=names.count)}. Rename one.")
    return fields
