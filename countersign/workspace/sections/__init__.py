"""The sections of a workspace file. Each module lists its own, and they are applied in the order of the modules."""

from typing import Any

from countersign import discovery
from countersign.workspace.section import Section

SECTIONS: list[Section[Any]] = [each for listed in discovery.in_package(__name__, "SECTIONS") for each in listed]
