"""One top-level key of a workspace file."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from operations.access.changes import Admin
from operations.base.errors import Mistake
from operations.base.specs import Slug, problem
from operations.base.values import Json, JsonObject
from operations.catalog import integrations
from operations.catalog.integrations import Entry
from operations.catalog.models import Integration

T = TypeVar("T")
SLUG: TypeAdapter[str] = TypeAdapter(Slug)


@dataclass
class World:
    """A tenant as it would be with the file applied."""

    environment: Mapping[str, str]
    # By section and name. Of the sections that others refer to, this holds the stored entries too.
    entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Entries that have a mistake of their own, so that what refers to them is not blamed as well.
    faulty: set[tuple[str, str]] = field(default_factory=set)

    # The entries that the file itself gives.
    named: set[tuple[str, str]] = field(default_factory=set)

    def lacks(self, section: str, name: str) -> bool:
        return name not in self.entries[section] and (section, name) not in self.faulty


class Section(ABC, Generic[T]):
    key: ClassVar[str]
    names: ClassVar[TypeAdapter[str]] = SLUG
    # Whether checking the file needs every stored entry, not only those that it names.
    is_referred_to: ClassVar[bool] = False

    def named(self, data: Json) -> Iterator[tuple[str, Json]]:
        """Each entry with its name. A name with `/` in it stands for that many levels of the file."""
        if not isinstance(data, dict):
            raise Mistake((), "Write names here, each with its entry. To remove an entry, write `null` after its name.")
        for name, entry in data.items():
            yield checked(self.names, name), entry

    def path(self, name: str) -> tuple[str, ...]:
        return (self.key, name)

    @abstractmethod
    def read(self, data: Json, world: World) -> T:
        """Raises `Mistake` or `Mistakes`."""

    def check(self, name: str, entry: T | None, world: World) -> Iterable[Mistake]:
        """Where this entry, or its removal, disagrees with the rest."""
        return ()

    @abstractmethod
    def stored(self, tenant_id: int, names: Iterable[str] | None) -> dict[str, T]:
        """At least the named entries that exist, or with None all of them."""

    @abstractmethod
    def shown(self, entry: T) -> JsonObject:
        """What differences are worked out from, and printed from. It holds no secret."""

    @abstractmethod
    def save(self, admin: Admin, name: str, entry: T | None, world: World) -> None: ...


def checked(names: TypeAdapter[str], name: str, *under: str) -> str:
    try:
        return names.validate_python(name)
    except ValidationError as error:
        raise Mistake((*under, name), f"This cannot be a name. {problem(error.errors()[0])}") from None


class IntegrationSection(Section[T]):
    """A section whose entries may hold `${NAME}`, and are stored encrypted."""

    @abstractmethod
    def parse(self, entry: Entry) -> T: ...

    @abstractmethod
    def entry(self, parsed: T) -> Entry: ...

    @abstractmethod
    def public(self, parsed: T) -> JsonObject:
        """What pages and the audit trail may show."""

    def read(self, data: Json, world: World) -> T:
        if not isinstance(data, dict):
            raise Mistake((), "Write keys with values here.")
        return self.parse(Entry.filled_from(data, world.environment))

    def stored(self, tenant_id: int, names: Iterable[str] | None) -> dict[str, T]:
        rows = Integration.objects.filter(tenant_id=tenant_id, section=self.key).order_by("name")
        return {row.name: self.parse(integrations.entry_of(row)) for row in rows}

    def shown(self, entry: T) -> JsonObject:
        return {**self.public(entry), "fingerprint of all settings": self.entry(entry).fingerprint[:12]}

    def save(self, admin: Admin, name: str, entry: T | None, world: World) -> None:
        stored, public = (None, {}) if entry is None else (self.entry(entry), self.public(entry))
        integrations.save_integration(admin, self.key, name, stored, public)
