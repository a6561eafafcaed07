"""An operator's commands for people's accounts."""

import typer

from countersign.cli.tenants import TenantSlug, operating

app = typer.Typer()


@app.command()
def invite(tenant: TenantSlug, person: str) -> None:
    """Print a one-time link on which a person sets a password. It also lets in one who is locked out."""
    with operating(tenant) as admin:
        from countersign.accounts import invitations

        typer.echo(invitations.invite(admin, person).url)
