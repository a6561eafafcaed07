"""Reaches the copies that apps above the core keep. Such an app has a module `erasing`, with either or both of:

`person(principal)`, called before the principal's own fields are emptied, and
`operations(tenant_id, ids, author)`, called in the transaction that erases those operations: whole where `author` is
None, and otherwise only of what that principal wrote.
"""

from importlib import import_module
from importlib.util import find_spec

from django.apps import apps


def call(function: str, *arguments: object) -> None:
    for name in (f"{app.name}.erasing" for app in apps.get_app_configs()):
        if find_spec(name) and (hook := getattr(import_module(name), function, None)):
            hook(*arguments)
