"""Runs the simulator beside synchronous code."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from aiohttp import web

from countersign.simulator.server import Simulator

BACKLOG = 4096


@contextmanager
def simulating(port: int = 0) -> Iterator[Simulator]:
    """Serve on loopback from a thread. Port 0 takes a free one."""
    simulator = Simulator()
    stop: Future[None] = Future()
    # Listening before the thread starts means that an early request waits in the backlog.
    with socket.create_server(("127.0.0.1", port), backlog=BACKLOG) as listener:
        simulator.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=asyncio.run, args=(_serve(simulator, listener, stop),), daemon=True)
        thread.start()
        try:
            yield simulator
        finally:
            stop.set_result(None)
            thread.join()


async def _serve(simulator: Simulator, listener: socket.socket, stop: Future[None]) -> None:
    application = web.Application(client_max_size=16 * 2**20)
    application.add_routes(simulator.routes())
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=BACKLOG).start()
    await asyncio.wrap_future(stop)
    await runner.cleanup()
