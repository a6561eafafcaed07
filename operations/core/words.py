"""The words under which a proposal can be found."""

import re
import unicodedata

# Chinese, Japanese and Thai put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]{{1,40}}")
_CHARACTERS = 1000
_MOST = 100


def of(tenant_id: int, text: str) -> list[str]:
    """Each carries its tenant, so that a word which is common in one tenant slows no search in another."""
    text = text[:_CHARACTERS]
    found = _WORD.findall((text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold())
    return [f"{tenant_id}x{word}" for word in dict.fromkeys(found)][:_MOST]
