"""When a person must approve a request that nothing denies."""

from operations.catalog.configuration import Configuration
from operations.catalog.contracts import Contract
from operations.catalog.expressions import Scope
from operations.core.facts import Request
from operations.core.operation import Ask
from operations.core.verdict import strongest_first


def needed(configuration: Configuration, contract: Contract, request: Request, scope: Scope) -> tuple[Ask, ...]:
    terms, asks = contract.spec.approval, by_rules(contract, scope)
    if contract.spec.always_asks:
        asks.append(Ask("approval_required", "A person approves every use of this tool.", terms.quorum))
    elif because := configuration.fallbacks.get(contract.name):
        asks.append(Ask("fallback", f"This tool has fallen back to approval. {because}", terms.quorum))
    if terms.consent:
        asks.append(Ask("consent_required", f"{request.caller.principal.handle} must consent to this.", 0))
    return strongest_first(*asks)


def by_rules(contract: Contract, scope: Scope) -> list[Ask]:
    least = contract.spec.approval.quorum
    return [
        Ask(rule.code, rule.because.text(scope) or f"The rule {rule.code} asks.", max(least, rule.spec.quorum or 0))
        for rule in contract.asks
        if scope.typed(rule.when, bool)
    ]
