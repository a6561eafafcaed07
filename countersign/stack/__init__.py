"""What Countersign runs on: the data folder, PostgreSQL and Valkey, and the processes of `serve`."""

from countersign.stack.address import Address
from countersign.stack.errors import CannotStart
from countersign.stack.folder import DataFolder
from countersign.stack.foreground import serving, until_stopped
from countersign.stack.services import Services, provided
from countersign.stack.startup import connected
from countersign.stack.supervisor import Supervisor, supervised

__all__ = [
    "Address",
    "CannotStart",
    "DataFolder",
    "Services",
    "Supervisor",
    "connected",
    "provided",
    "serving",
    "supervised",
    "until_stopped",
]
