"""Shows a run's robots in MuJoCo's viewer. Each has a process, which looks at the last row in a shared page.

The loop only writes that page, so it cannot tell whether a window is slow, closed or has crashed.
"""

from __future__ import annotations

import os
import threading
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import Fault, Invalid
from ..plan import Plan
from ..record import RobotTrack, robot_tracks
from ..robots import show_robot
from ..system import ChildProcess, PickleChannel, attach, share, unlink_shared

NICE = 10
_CURE = "Leave out `view=True`, and look at a recording instead."


class Viewer:
    """The windows of a plan that is `watching_robots`. Making it starts to open them, and the `stack` closes them."""

    def __init__(self, plan: Plan, stack: ExitStack) -> None:
        tracks = robot_tracks(plan)
        if not tracks:
            found = "`view=True` shows a `mujoco` block or servos with a `robot`, and this rig has neither"
            raise Invalid(f"{found}. Add one, or leave it out.")
        self._path, page = share(8 * (1 + plan.width))
        stack.callback(unlink_shared, self._path)
        self._page = np.frombuffer(page)  # whether there is a row yet, and the row
        self._row = self._page[1:]
        self._children: list[ChildProcess] = []
        for track in tracks:
            child = ChildProcess("viewer", _serve, track, self._path)
            stack.callback(child.close)
            stack.callback(child.kill)
            self._children.append(child)

    def wait_until_open(self) -> None:
        """Raises `Invalid` if a window cannot be opened."""
        try:
            for child in self._children:
                child.answer()
        except (Fault, Invalid) as error:
            raise Invalid(f"{error} {_CURE}") from None
        unlink_shared(self._path)

    def put(self, row: np.ndarray) -> None:
        """Show a row. A picture may mix two that follow each other, which no eye can see."""
        self._row[:] = row[: len(self._row)]
        self._page[0] = 1


def _serve(channel: PickleChannel, track: RobotTrack, path: Path) -> None:
    """The process of one window. It answers once, when that is open."""
    if hasattr(os, "nice"):
        os.nice(NICE)
    threading.Thread(target=_end_with_run, args=(channel,), daemon=True).start()
    page = np.frombuffer(attach(path))

    def qpos() -> np.ndarray:
        return track.positions(page[None, 1:])[0] if page[0] else track.rest

    try:
        show_robot(track.shown.file, track.shown.base, track.name, partial(channel.send, None), qpos)
    except Invalid as error:
        channel.send(Invalid(str(error)))
    os._exit(0)  # GLFW's own cleaning up races with the viewer's thread


def _end_with_run(channel: PickleChannel) -> None:
    with suppress(EOFError):
        channel.receive()
    os._exit(0)
