"""Chat channels, reached through Apprise. It is large, so only a process that uses a channel imports it."""

from typing import Annotated, Any

from pydantic import Field

from approvals.notifications.news import News, Topic
from operations.base import limits
from operations.base.specs import Code, Spec
from operations.catalog import integrations
from operations.catalog.models import Integration

SECTION = "channels"


class ChannelSpec(Spec):
    url: str = Field(repr=False)
    topics: list[Annotated[Topic, Field(strict=False)]] = Field(list(Topic), min_length=1)
    tools: list[Code] | None = Field(None, min_length=1)

    def wants(self, news: News) -> bool:
        return news.topic in self.topics and (not self.tools or not news.operation or news.operation.tool in self.tools)


def channels_of(tenant_id: int) -> dict[str, ChannelSpec]:
    rows = Integration.objects.filter(tenant_id=tenant_id, section=SECTION)
    return {row.name: ChannelSpec.read(integrations.entry_of(row).filled) for row in rows}


def service_at(url: str) -> Any:
    """None where Apprise does not understand the URL."""
    import apprise

    asset = apprise.AppriseAsset(
        app_id="Countersign",
        app_desc="Countersign",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
        interpret_emojis=False,
    )
    return apprise.Apprise.instantiate(url, asset=asset)


def post(url: str, title: str, body: str) -> bool:
    import apprise

    # Undeclared, the body would be taken for Markdown, and Slack's mentions and links in it would be live.
    return bool(
        apprise.Apprise(service_at(url)).notify(body, title, body_format="text", timeout=limits.CHAT_TIMEOUT_SECONDS)
    )
