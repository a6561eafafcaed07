from collections.abc import Iterator
from dataclasses import dataclass

from approvals.notifications import channels
from approvals.notifications.channels import ChannelSpec
from countersign.workspace import secrecy
from countersign.workspace.section import IntegrationSection, World
from operations.base.errors import Mistake
from operations.base.values import JsonObject
from operations.catalog.integrations import Entry


@dataclass(frozen=True)
class Channel:
    entry: Entry
    spec: ChannelSpec


class Channels(IntegrationSection[Channel]):
    key = channels.SECTION

    def parse(self, entry: Entry) -> Channel:
        return Channel(entry, ChannelSpec.read(entry.filled))

    def entry(self, parsed: Channel) -> Entry:
        return parsed.entry

    def public(self, parsed: Channel) -> JsonObject:
        return parsed.spec.model_dump(mode="json", exclude={"url"}, exclude_none=True)

    def _without_secrets(self, tenant_id: int, name: str, parsed: Channel) -> Entry:
        """Any part of the URL may be what opens the channel, so an export keeps none of it."""
        url = Entry({"secret": parsed.entry.written["url"]}, parsed.entry.variables)
        hidden = secrecy.without_secrets(url, name, f"{tenant_id}/{self.key}")
        return Entry({**parsed.entry.written, "url": hidden.written["secret"]}, hidden.variables)

    def check(self, name: str, entry: Channel | None, world: World) -> Iterator[Mistake]:
        if entry is None:
            return
        # `countersign check` runs with stand-ins for unset variables, and those make no real URL.
        is_real = all(variable in world.environment for variable in entry.entry.variables)
        if is_real and channels.service_at(entry.spec.url) is None:
            yield Mistake(("url",), "Write a URL that Apprise knows, such as a Slack webhook's or json://host/path.")
        yield from world.unknown("tools", enumerate(entry.spec.tools or ()))


SECTIONS = [Channels()]
