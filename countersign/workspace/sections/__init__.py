"""The sections of a workspace file, in the order in which they are applied."""

from typing import Any

from countersign.workspace.section import Section
from countersign.workspace.sections.access import Principals, Roles
from countersign.workspace.sections.records import Records
from countersign.workspace.sections.tools import Destinations, Tools

SECTIONS: tuple[Section[Any], ...] = (Roles(), Principals(), Destinations(), Records(), Tools())
