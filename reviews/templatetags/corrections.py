from django import template

from operations.core.operation import Operation
from reviews import corrections

register = template.Library()


@register.simple_tag(takes_context=True)
def remedies_for(context: template.Context, operation: Operation) -> corrections.Remedies:
    return corrections.remedies(context["request"].caller, operation)
