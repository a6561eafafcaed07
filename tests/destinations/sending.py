"""Speaks to one destination, without an operation."""

import dataclasses
import socket

from operations.base import calls, values
from operations.catalog.integrations import Entry
from operations.delivery.destination import Outgoing
from operations.delivery.registry import Endpoint


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def endpoint(written, **variables):
    return Endpoint.read(Entry(written, variables))


def ask(verb, written, body, **more):
    found = endpoint(written)
    outgoing = dataclasses.replace(
        Outgoing("op-1", "key-1", found.address.shown, values.canonical(body), {}, 10), **more
    )
    return calls.run_now(lambda session: getattr(found.settings, verb)(outgoing, session))
