"""Makes a delegation whose limits name tools and kinds of record that exist. Pages and the API both come here."""

from operations.access import delegations
from operations.access.changes import Admin
from operations.access.delegations import DelegationSpec
from operations.access.matrix import ANY_TOOL, Area
from operations.access.models import Delegation
from operations.base.errors import Mistake
from operations.base.specs import suggest
from operations.catalog.configuration import Configuration, configuration_for, current_configuration


def kinds_read(configuration: Configuration) -> list[str]:
    return sorted({use.kind for each in configuration.contracts.values() for use in each.spec.records.values()})


def delegate(admin: Admin, spec: DelegationSpec) -> tuple[Delegation, str]:
    """Give the new delegation and its token."""
    admin.must_manage(Area.DELEGATIONS)
    configuration = configuration_for(admin.caller) if admin.caller else current_configuration(admin.tenant_id)
    for index, tool in enumerate(spec.tools):
        if tool != ANY_TOOL and tool not in configuration.contracts:
            raise Mistake(("tools", index), f"There is no tool {tool}. {suggest(tool, configuration.contracts)}")
    # A limit on a misspelt kind would limit nothing.
    kinds = kinds_read(configuration)
    for kind in spec.records.keys() - kinds:
        raise Mistake(("records", kind), f"No tool reads records of this kind. {suggest(kind, kinds)}")
    return delegations.delegate(admin, spec)
