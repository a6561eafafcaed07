"""Shows people what a text really holds."""

import re
import unicodedata

_NOT_PLAIN = re.compile(r"[^ -~]")
_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp", "Zs"}
# Fillers, the blank Braille cell and variation selectors: letters, signs and marks that draw nothing.
_UNSEEN_OTHERS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_WIDE_SPACE = "\u3000"  # Plainly visible, and ordinary in Chinese and Japanese.


def is_unseen(character: str) -> bool:
    if character in (" ", _WIDE_SPACE):
        return False
    return unicodedata.category(character) in _UNSEEN_CATEGORIES or bool(_UNSEEN_OTHERS.match(character))


def reveal(text: str, *, keep: str = "") -> str:
    """Spell out invisible, control and direction characters as `[U+202E]`, except for those in `keep`."""

    def spelled(match: re.Match[str]) -> str:
        return f"[U+{ord(match[0]):04X}]" if match[0] not in keep and is_unseen(match[0]) else match[0]

    return _NOT_PLAIN.sub(spelled, text)


def shorten(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"
