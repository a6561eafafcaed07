"""The command that writes a tenant out as a workspace file."""

import sys
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from countersign.cli.tenants import TenantSlug
from operations.base.errors import Conflict

app = typer.Typer()


@app.command()
def export(
    tenant: TenantSlug,
    folder: Annotated[Path | None, typer.Option(help="Write numbered files into this new folder.")] = None,
    without: Annotated[list[str] | None, typer.Option(help="Leave a section out.", metavar="SECTION")] = None,
) -> None:
    """Print a tenant as a workspace file, with no secret in it."""
    from countersign.stack import connected

    if folder and folder.exists() and any(folder.iterdir()):
        raise Conflict(f"{folder} is not empty. Name a new folder, so that no file of an older export is left in it.")
    with connected():
        from countersign.workspace import exporting
        from operations.access.changes import tenant_named

        found, numbers = tenant_named(tenant), count(1)
        if folder is None:
            sys.stdout.buffer.write(exporting.export(found, without or ()).encode())
            return
        folder.mkdir(parents=True, exist_ok=True)
        paths = (folder / f"{tenant}-{number:05}.yaml" for number in numbers)
        exporting.export_parts(found, lambda text: next(paths).write_bytes(text.encode()), without or ())
    typer.echo(f"Files written to {folder}: {next(numbers) - 1}. Apply them in the order of their names.")
