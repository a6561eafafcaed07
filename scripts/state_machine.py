"""Redraws the diagram and the table in docs/lifecycle.md from the transition table."""

import re
from pathlib import Path

from operations.lifecycle import TRANSITIONS, State

PAGE = Path(__file__).parents[1] / "docs" / "lifecycle.md"


def drawing() -> str:
    edges = [f"    {source} --> {t.target}: {move}" for move, t in TRANSITIONS.items() for source in t.sources]
    rows = [
        f"| `{move}` | {', '.join(f'`{source}`' for source in t.sources)} | `{t.target}` | {t.guard} |"
        for move, t in TRANSITIONS.items()
    ]
    diagram = ["```mermaid", "stateDiagram-v2", f"    [*] --> {State.DRAFT}", *edges, "```"]
    return "\n".join([*diagram, "", "| Event | From | To | Guard |", "|---|---|---|---|", *rows])


def redrawn(text: str) -> str:
    return re.sub(r"(?s)(<!-- drawn by .*? -->\n).*?(\n<!-- end -->)", lambda m: m[1] + drawing() + m[2], text)


if __name__ == "__main__":
    PAGE.write_text(redrawn(PAGE.read_text()))
