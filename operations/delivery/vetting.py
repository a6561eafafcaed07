"""Every check that a contract must pass before it is saved, whether from a file or from the dashboard."""

from collections.abc import Mapping

from operations.base.errors import Mistake, Mistakes
from operations.base.specs import suggest
from operations.catalog import versions
from operations.catalog.contracts import Contract
from operations.catalog.specs import ContractSpec
from operations.core import examples
from operations.delivery.registry import Endpoint


def vet(name: str, tools: Mapping[str, ContractSpec], destinations: Mapping[str, Endpoint]) -> Contract:
    """Compile `tools[name]` among the tenant's other tools and run its examples. Raises `Mistakes`."""
    spec = tools[name]
    if (endpoint := destinations.get(spec.send.to)) is None:
        problem = f"There is no destination {spec.send.to}. {suggest(spec.send.to, destinations)}"
        raise Mistakes([Mistake(("send", "to"), problem)])
    contract = Contract(name, spec, endpoint.route(sealed=False))
    mistakes = [*versions.clashes(name, tools), *examples.failures(contract)]
    try:
        endpoint.settings.check_body(spec.send.body)
    except Mistake as mistake:
        mistakes.append(mistake.under("send", "body"))
    if mistakes:
        raise Mistakes(mistakes)
    return contract
