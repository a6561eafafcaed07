"""Reads, stores and finds destinations."""

import pkgutil
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module

from operations.base import secrets
from operations.base.errors import Mistake, Unavailable
from operations.base.specs import suggest
from operations.catalog import integrations
from operations.catalog.integrations import Entry
from operations.catalog.models import Integration
from operations.catalog.routes import SECTION, Route
from operations.delivery import destinations
from operations.delivery.addresses import Address, blot_out
from operations.delivery.destination import Destination


@dataclass(frozen=True)
class Endpoint:
    """A destination with its secrets."""

    entry: Entry
    settings: Destination
    address: Address

    @classmethod
    def read(cls, entry: Entry) -> "Endpoint":
        types = [module.name for module in pkgutil.iter_modules(destinations.__path__)]
        if (name := entry.filled.get("type")) not in types:
            raise Mistake(("type",), f"Say which type of destination this is. {suggest(str(name), types)}")
        settings = import_module(f"{destinations.__name__}.{name}").Settings.read(entry.filled)
        return cls(entry, settings, settings.address(entry.written, entry.variables))

    def route(self, *, sealed: bool = True) -> Route:
        """Sealing takes the installation's secret key, which `check` does without."""
        hidden = self.address.hidden
        return Route(
            type=self.settings.type,
            method=self.settings.method_shown(),
            address=self.address.shown,
            address_seal=secrets.fingerprint("\n".join(hidden)) if hidden and sealed else None,
            timeout=self.settings.timeout,
            deduplicates_for=self.settings.deduplication(),
            settles_in=self.settings.settles_in,
            lookup=self.settings.lookup_terms(),
        )

    def without_secrets(self, text: str) -> str:
        return blot_out((*self.settings.secrets(), *self.address.hidden, *self.entry.variables.values()), text)


@lru_cache(maxsize=1024)
def endpoint_for(tenant_id: int, route: Route) -> Endpoint:
    """The destination with exactly the settings that this route was made from."""
    where = {"tenant_id": tenant_id, "section": SECTION, "name": route.name, "fingerprint": route.fingerprint}
    if row := Integration.objects.filter(**where).first():
        return Endpoint.read(integrations.entry_of(row))
    raise Unavailable("The destination's settings have just changed.")
