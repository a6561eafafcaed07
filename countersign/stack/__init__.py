"""What Countersign runs on: the data folder, PostgreSQL and Valkey, and the processes of `serve`."""

from countersign.stack.errors import CannotStart
from countersign.stack.folder import DataFolder
from countersign.stack.services import Services, provided
from countersign.stack.startup import connected

__all__ = ["CannotStart", "DataFolder", "Services", "connected", "provided"]
