"""The command that puts an MCP server behind Countersign."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


def _a_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}", name):
        raise typer.BadParameter("Use at most 50 letters, digits, - and _.")
    return name


@app.command()
def guard(
    url: Annotated[str, typer.Argument(help="The MCP server's address.", metavar="URL")],
    tenant: Annotated[str, typer.Option(help="The tenant that the file is for.", callback=_a_name)],
    name: Annotated[str, typer.Option(help="What to call the server.", callback=_a_name)] = "upstream",
    header: Annotated[list[str] | None, typer.Option(help="Such as 'Authorization: Bearer ${NAME}'.")] = None,
    only: Annotated[list[str] | None, typer.Option(help="Only this tool. May be repeated.")] = None,
    output: Annotated[Path | None, typer.Option(help="Where to write it, if not to NAME.yaml.")] = None,
) -> None:
    """Draft a workspace file from an MCP server's tools, each of which then needs approval."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "countersign.settings"
    django.setup()
    from countersign.mcp import drafts

    endpoint = drafts.destination_for(url, header or [], os.environ)
    draft = drafts.draft(tenant, name, endpoint, drafts.tools_at(endpoint, only or []))
    with (file := output or Path(f"{name}.yaml")).open("x", encoding="utf-8") as new:
        new.write(draft.text)
    for remark in draft.remarks:
        typer.echo(remark)
    typer.echo(f"Wrote {file}. Tools: {len(draft.tools)}. Read it, and then: countersign apply {file}")
