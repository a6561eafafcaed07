"""Reads JSON and JSON Lines as a stream. Below a record's own fields, every value stays as it is."""

import codecs
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any, TextIO

import ijson

from operations.base import limits, values
from operations.base.errors import Invalid, Mistake
from operations.base.values import Json, JsonObject
from operations.catalog.fields import quoted
from operations.catalog.imports.items import Item, Source, Unreadable
from operations.catalog.imports.options import column_name

_SHAPES = "Write a list of objects, or an object that has each record under its id."


class _Object(dict[str, Any]):
    """ijson would keep the last of two equal keys, and build an object of any size."""

    def __setitem__(self, key: str, value: Json) -> None:
        if key in self:
            raise Unreadable(f"An object has the key {quoted(key)} twice.")
        if len(self) >= limits.LIST_ITEMS:
            raise Unreadable(f"An object has more than {limits.LIST_ITEMS:,} entries. {_SHAPES}")
        super().__setitem__(key, value)


def read_json(file: IO[bytes], encoding: str) -> Source:
    return Source("Item", _explained(_entries(file, encoding)))


def _entries(file: IO[bytes], encoding: str) -> Iterator[Item]:
    def from_start() -> Any:
        file.seek(0)
        return codecs.EncodedFile(file, "utf-8", encoding)  # type: ignore[arg-type]

    start = [event for event, _ in islice(ijson.basic_parse(from_start(), multiple_values=True), 3)]
    if start[:1] == ["start_array"]:
        for place, value in enumerate(ijson.items(from_start(), "item", use_float=True, map_type=_Object), 1):
            yield Item(place, _fields(value))
    elif start in (["start_map", "map_key", "start_map"], ["start_map", "end_map"]):
        for place, (key, value) in enumerate(ijson.kvitems(from_start(), "", use_float=True, map_type=_Object), 1):
            yield Item(place, _fields(value), key)
    else:
        raise Unreadable(f"{_SHAPES} If each line is a record, end the file's name with .jsonl.")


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
