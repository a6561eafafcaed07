"""Periodic work. An app lists its own as `JOBS` in its `jobs.py`."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    """A run may be lost or repeated, and may overlap one on another worker. So it finds its own work in PostgreSQL."""

    name: str
    run: Callable[[], object]
    every_s: float = 1
