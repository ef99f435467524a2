"""The job of the process that serves the live page."""

from __future__ import annotations

import asyncio
import secrets
import time
from contextlib import closing, suppress
from pathlib import Path

from ...runtime.errors import Fault
from ...runtime.record import RingShape
from ...runtime.system import PickleChannel, attach
from .server_state import RunEnd, ServerConfig, ServerState
from .shared_memory import LiveSharedMemory

PERIOD = 0.05  # between drains, in seconds
# After the run, a page that has asked within this many seconds has as long to fetch the end.
LINGER = 2.0
KILLED = RunEnd([(0, "fault", "The run was killed. If it drove joints, the guardian takes their stop.")])


def serve(channel: PickleChannel, path: Path, shape: RingShape) -> None:
    """Take a `ServerConfig`, and answer the page's address. Then take a `RunEnd`, and answer the ticks lost."""
    shared = LiveSharedMemory(attach(path), shape)
    with suppress(OSError):  # so that no kill can leave it behind; Windows refuses
        path.unlink()
    config: ServerConfig = channel.receive()
    try:
        asyncio.run(_serve(channel, shared, config))
    except OSError as error:
        channel.send(Fault(f"the live page cannot be served: {error.strerror}. Run without --live."))
    finally:
        if config.redirect:
            config.redirect.unlink(missing_ok=True)


async def _serve(channel: PickleChannel, shared: LiveSharedMemory, config: ServerConfig) -> None:
    from .web import ADDRESS, listen  # only this process needs tornado

    state = ServerState(shared, config)
    token = secrets.token_urlsafe(24)
    with closing(state.tuner):
        channel.send(f"http://{ADDRESS}:{listen(state, token)}/?token={token}")
        ending = asyncio.ensure_future(asyncio.to_thread(_ending, channel))
        while not ending.done():
            await asyncio.wait([ending], timeout=PERIOD)
            state.drain()
            state.watching = {page: at for page, at in state.watching.items() if time.monotonic() - at < LINGER}
        await state.end(ending.result())
    until = time.monotonic() + LINGER
    while state.watching and time.monotonic() < until:
        state.drain()
        await asyncio.sleep(PERIOD)
    channel.send((state.dropped, state.missed))


def _ending(channel: PickleChannel) -> RunEnd:
    try:
        return channel.receive()
    except EOFError:
        return KILLED
