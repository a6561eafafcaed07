"""Finds the modules of a package, so that adding a module is all it takes to add a section, a router or a job."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from django.apps import apps


def in_package(package: str, attribute: str) -> list[Any]:
    """The attribute of each module that has it, in the order of the modules' names."""
    names = [module.name for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}.")]
    return [getattr(module, attribute) for module in map(import_module, names) if hasattr(module, attribute)]


def in_apps(module: str, attribute: str) -> list[Any]:
    names = [f"{app.name}.{module}" for app in apps.get_app_configs()]
    return [getattr(import_module(name), attribute) for name in names if find_spec(name)]
