"""A stand-in destination: a real HTTP server that deduplicates, answers look-ups, and fails on request."""

from countersign.simulator.faults import Fault, Kind
from countersign.simulator.ledger import Effect, Request
from countersign.simulator.server import Simulator
from countersign.simulator.thread import simulating

__all__ = ["Effect", "Fault", "Kind", "Request", "Simulator", "simulating"]
