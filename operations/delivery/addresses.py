"""Splits a URL into what approvers see and what must stay secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from operations.catalog.integrations import VARIABLE

HIDDEN = "…"
_ORIGIN = re.compile(r"[a-z]+://[^/?#]*")
_PLAIN_PATH = re.compile(r"(?:/(?:[a-z][a-z_-]{0,19}|v\d{1,2})?(?=/|$))*")
HOLE = re.compile(r"\{\{.*?\}\}", re.DOTALL)


def check_url(url: str) -> str:
    parts = urlsplit(plain := HOLE.sub("{}", url))
    if parts.scheme not in ("http", "https") or not parts.hostname or not url.startswith(parts.scheme):
        raise ValueError("write a whole address that starts with http:// or https://")
    if "{" in parts.netloc:
        raise ValueError("a proposal may not choose the host. Put {{ }} only in the path or the query")
    if "@" in parts.netloc:
        raise ValueError("put credentials in `headers`, not in the address")
    if not re.fullmatch(r"[!-~]+", plain) or "#" in plain or parts.port == 0:
        raise ValueError("write the address in ASCII, without spaces or #. Percent-encode other characters")
    return url


def fits(template: str, filled: str) -> bool:
    """Whether filling this address's holes could have given that one. What fills a hole is percent-encoded."""
    return re.fullmatch(r"[\w.~%-]+".join(map(re.escape, HOLE.split(template))), filled) is not None


@dataclass(frozen=True)
class Address:
    shown: str
    hidden: tuple[str, ...]

    @classmethod
    def of(cls, written: str, variables: Mapping[str, str]) -> "Address":
        """Of what comes from the environment, only the host and the plain words of a base URL's path are shown."""
        origin = _ORIGIN.match(VARIABLE.sub(lambda match: variables[match[1]], written))
        origin_end = origin.end() if origin else 0
        shown, hidden, length = "", [], 0
        for index, part in enumerate(VARIABLE.split(written)):
            text = variables[part] if index % 2 else part
            public = max(origin_end - length, 0) if index % 2 else len(text)
            if index % 2 and public and (path := _PLAIN_PATH.match(text, public)):
                public = max(public, path.end())
            shown += text[:public] + (HIDDEN if text[public:] else "")
            hidden += [text[public:]] if text[public:] else []
            length += len(text)
        return cls(shown, tuple(hidden))

    def complete(self, filled: str) -> str:
        """Put the secrets back into `shown`, after its holes were filled. Those are encoded, so hold no `HIDDEN`."""
        first, *others = filled.split(HIDDEN)
        return first + "".join(secret + text for secret, text in zip(self.hidden, others, strict=True))
