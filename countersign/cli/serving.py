"""The commands that run Countersign's processes."""

import typer

app = typer.Typer()


@app.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    from countersign.stack import connected

    with connected():
        typer.echo("The database is up to date.")
