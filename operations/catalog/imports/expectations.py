"""The types that a kind is known to have without declaring them.

A table's cells are text. But a rule such as `order.gift == true` is simply false of the text "true", so a field that
the directory or a contract's examples hold as something else is read as that.
"""

from collections import defaultdict
from collections.abc import Iterator

from operations.base.values import JsonObject
from operations.catalog.configuration import current_configuration
from operations.catalog.fields import FieldType, KindSpec
from operations.catalog.models import Record

_RECORDS_LOOKED_AT = 200
_TYPES: list[tuple[set[type], FieldType]] = [
    ({bool}, "boolean"),
    ({int}, "integer"),
    ({int, float}, "number"),
    ({dict, list}, "json"),
]


def with_known_types(tenant_id: int, kind: str, declaration: KindSpec) -> KindSpec:
    seen: dict[str, set[type]] = defaultdict(set)
    for data in _specimens(tenant_id, kind):
        for name, value in data.items():
            seen[name] |= set() if value is None else {type(value)}
    known = {
        name: next((each for held, each in _TYPES if types and types <= held), None) for name, types in seen.items()
    }
    fields = {name: each for name, each in known.items() if each and name != "id"} | declaration.fields
    return declaration.model_copy(update={"fields": fields})


def _specimens(tenant_id: int, kind: str) -> Iterator[JsonObject]:
    stored = Record.objects.filter(tenant_id=tenant_id, kind=kind).order_by("key")
    yield from stored.values_list("data", flat=True)[:_RECORDS_LOOKED_AT].iterator(chunk_size=20)
    for contract in current_configuration(tenant_id).contracts.values():
        names = [name for name, use in contract.spec.records.items() if use.kind == kind]
        for given in (example.records.get(name) for example in contract.spec.examples for name in names):
            yield from (each for each in (given if isinstance(given, list) else [given]) if isinstance(each, dict))
