"""Reads YAML into plain data, and remembers on which line each part stood."""

import re
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from operations.base import limits, values
from operations.base.errors import Invalid, Mistake, Path
from operations.base.values import Json

_TAG = "tag:yaml.org,2002:"
_JSON_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,30})(\.[0-9]{1,30})?([eE][-+][0-9]{1,3})?")


class FileMistakes(Invalid):
    """Each line of the message is `file:line: place: problem and cure`."""


@dataclass
class Document:
    source: str
    data: Json = None
    lines: dict[Path, int] = field(default_factory=dict)

    def explain(self, mistake: Mistake) -> str:
        path = mistake.path
        while path and path not in self.lines:
            path = path[:-1]
        return f"{self.source}:{self.lines.get(path, 1)}: {mistake}"


def read(text: str | bytes, source: str) -> list[Document]:
    if len(text) > limits.WORKSPACE_BYTES:
        raise FileMistakes(
            f"{source}:1: This has more than {limits.WORKSPACE_BYTES:,} bytes. Use `import` for records."
        )
    try:
        nodes = list(YAML(typ="safe", pure=True).compose_all(text))
    except RecursionError:
        raise FileMistakes(f"{source}:1: Data may be nested at most {limits.NESTING} deep.") from None
    except (YAMLError, ValueError, AssertionError, OverflowError) as error:
        raise FileMistakes(_syntax_error(error, source)) from None
    documents = [_Walker(source).document(node) for node in nodes]
    return [document for document in documents if document.data is not None]


def _syntax_error(error: Exception, source: str) -> str:
    if not isinstance(error, MarkedYAMLError):
        return f"{source}:1: This is not YAML text: {str(error).splitlines()[0]}. Save the file as UTF-8."
    mark = error.problem_mark or error.context_mark
    cure = "Indent with spaces, and put quotes around text that holds `: ` or starts with a sign such as { or *."
    return f"{source}:{mark.line + 1 if mark else 1}: This is not valid YAML: {error.problem or error.context}. {cure}"


class _Walker:
    def __init__(self, source: str) -> None:
        self._document, self._nodes = Document(source), 0

    def document(self, root: Node) -> Document:
        self._document.lines[()] = root.start_mark.line + 1
        try:
            self._document.data = self._value(root, ())
        except Mistake as mistake:
            raise FileMistakes(self._document.explain(mistake)) from None
        return self._document

    def _count(self, path: Path, depth: int) -> None:
        # Aliases let a few lines stand for billions of values, or for themselves.
        self._nodes += 1
        if self._nodes > limits.WORKSPACE_NODES:
            raise Mistake(path[:2], f"A document may hold at most {limits.WORKSPACE_NODES:,} values.")
        if depth > limits.NESTING:
            raise Mistake(path[:3], f"Data may be nested at most {limits.NESTING} deep.")

    def _value(self, node: Node, path: Path) -> Json:
        self._count(path, len(path))
        if not str(node.tag).startswith(_TAG):
            raise Mistake(path, "YAML reads a leading ! as a tag. Put quotes around the whole value.")
        if isinstance(node, MappingNode):
            entries = self._entries(node, path, len(path))
            return {key: self._at(mark, item, (*path, key)) for key, (mark, item) in entries.items()}
        if isinstance(node, SequenceNode):
            return [self._at(item, item, (*path, index)) for index, item in enumerate(node.value)]
        values.check(value := _scalar(node), path)
        return value

    def _at(self, marked: Node, node: Node, path: Path) -> Json:
        self._document.lines[path] = marked.start_mark.line + 1
        return self._value(node, path)

    def _entries(self, node: MappingNode, path: Path, depth: int) -> dict[str, tuple[Node, Node]]:
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, item in node.value:
            self._count(path, depth)
            if not isinstance(key, ScalarNode):
                raise Mistake(path, "YAML reads a leading {{ as a mapping. Put quotes around the whole value.")
            if str(key.tag) == f"{_TAG}merge":
                for each in item.value if isinstance(item, SequenceNode) else [item]:
                    if not isinstance(each, MappingNode):
                        raise Mistake(path, "Only a mapping can be merged with <<.")
                    merged = self._entries(each, path, depth + 1) | merged
                continue
            values.check(key.value, path)
            if key.value in own:
                self._document.lines[(*path, key.value)] = key.start_mark.line + 1
                raise Mistake((*path, key.value), "This key is given twice. Keep one.")
            own[key.value] = (key, item)  # A key is always text, so the id 007 keeps its zeros.
        return merged | own


def _scalar(node: Node) -> Any:
    """Dates stay text, and so does what only YAML takes for a number, such as the postcode 01234."""
    kind, text = str(node.tag).removeprefix(_TAG), node.value
    if kind == "null":
        return None
    if kind == "bool":
        return text.lower() == "true"
    if kind in ("int", "float") and (number := _JSON_NUMBER.fullmatch(text)):
        digits = text.replace("_", "")
        return float(digits) if number[2] or number[3] else int(digits)
    return text
