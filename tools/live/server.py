"""The job of the process that serves the live page."""

from __future__ import annotations

import asyncio
import secrets
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from ...runtime.errors import Fault
from ...runtime.record import RingShape
from ...runtime.system import PickleChannel, attach
from .hub import Brief, Ending, Hub
from .shared_memory import LiveSharedMemory

PERIOD = 0.05  # between drains, in seconds
# After the run, a page that has asked within this many seconds has as long to fetch the end.
FAREWELL = 2.0
KILLED = Ending([(0, "fault", "The run was killed. If it drove joints, the guardian takes their stop.")])


def serve(line: PickleChannel, shared: Path, shape: RingShape) -> None:
    """Takes a `Brief`, and answers the page's address. Then takes an `Ending`, and answers the ticks not shown."""
    desk = LiveSharedMemory(attach(shared), shape)
    with suppress(OSError):  # so that no kill can leave it behind; Windows refuses
        shared.unlink()
    brief: Brief = line.receive()
    try:
        asyncio.run(_serve(line, desk, brief))
    except OSError as error:
        line.send(Fault(f"the live page cannot be served: {error.strerror}. Run without --live."))
    finally:
        if brief.doorway:
            brief.doorway.unlink(missing_ok=True)


async def _serve(line: PickleChannel, desk: LiveSharedMemory, brief: Brief) -> None:
    from .web import ADDRESS, listen  # only this process needs tornado

    hub = Hub(desk, brief)
    token = secrets.token_urlsafe(24)
    with ExitStack() as stack:
        stack.callback(hub.tuner.close)
        line.send(f"http://{ADDRESS}:{listen(hub, token)}/?token={token}")
        ending = asyncio.ensure_future(asyncio.to_thread(_ending, line))
        while not ending.done():
            await asyncio.wait([ending], timeout=PERIOD)
            hub.drain()
            hub.watching = {page: at for page, at in hub.watching.items() if time.monotonic() - at < FAREWELL}
        await hub.end(ending.result())
    until = time.monotonic() + FAREWELL
    while hub.watching and time.monotonic() < until:
        hub.drain()
        await asyncio.sleep(PERIOD)
    line.send((hub.dropped, hub.missed))


def _ending(line: PickleChannel) -> Ending:
    try:
        return line.receive()
    except EOFError:
        return KILLED
