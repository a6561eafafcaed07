"""The commands for the audit trail."""

import typer

from countersign.cli.tenants import TenantSlug, operating

app = typer.Typer()
audit = typer.Typer(help="Work with the audit trail.", no_args_is_help=True)
app.add_typer(audit, name="audit")


@audit.command()
def verify(tenant: TenantSlug) -> None:
    """Check that no event was altered, removed or reordered."""
    with operating(tenant) as admin:
        from operations.audit import verification

        verified = verification.verify(admin.tenant_id)
    typer.echo(f"The chain holds: {verified.events:,} events. Head: {verified.head}")
