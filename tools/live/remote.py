"""The live page's end in the loop. It only reads and writes memory."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ...runtime.errors import describe_exception
from ...runtime.execute import PlannedChange, Session, Timing
from ...runtime.plan import Meter
from ..page import timing_summary
from .patch import Patch, Patcher
from .shared_memory import HEARTBEATS, SPEED, STOP, STOPPING, LiveSharedMemory

REPORT_EVERY = 0.25  # seconds
PRESSED = "Stop was pressed on the live page, which acts as Ctrl-C."


class LiveRemote:
    """The `Remote` through which the live page watches, changes and stops a run.

    It sends the server ("answer", tick, why it refused or "") for each patch, and ("report", values, timing).
    `values` has, by its index, each metric whose window has begun.
    """

    def __init__(self, shared: LiveSharedMemory, session: Session) -> None:
        self._shared = shared
        self._session = session
        self._switches = shared.switches
        self._patcher = Patcher(session.simulation.plan, session.simulation.structure.layout.image())
        self._reported = 0.0
        self.stopped = False
        self.put = shared.rows.put
        shared.rows.touch()
        shared.patches.touch()
        shared.switches[SPEED] = 1

    def stop_asked(self) -> bool:
        self._switches[HEARTBEATS] += 1
        if self._switches[STOP]:
            self.stopped = True
            self._session.logs.event(self._session.simulation.tick, "note", text=PRESSED)
        return self.stopped

    def ending(self) -> None:
        self._switches[STOPPING] = 1

    def attend(self) -> float:
        for patch in self._shared.patches.take_events():
            self._shared.rows.put_event(("answer", self._session.simulation.tick, self._apply(patch)))
        return self._switches[SPEED]

    def report(self, meters: Sequence[Meter], timing: Timing) -> None:
        now = time.perf_counter()
        if now - self._reported > REPORT_EVERY:
            self._reported = now
            values = {index: meter.value for index, meter in enumerate(meters) if meter.ticks}
            self._shared.rows.put_event(("report", values, timing_summary(timing)))

    def _apply(self, patch: Patch) -> str:
        """Apply a patch. Returns why it is refused, or nothing."""
        try:
            change = self._patcher.change(patch)
        except Exception as error:  # from unpickling a user's object, before anything is altered
            return f"the run cannot take what setup() made ({describe_exception(error, None)}). Make that in reset()."
        self._session.changes.make(PlannedChange(self._session.simulation.tick, patch.params), change)
        return ""
