"""The live page's end in the loop. It only reads and writes memory."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ...runtime.errors import raised
from ...runtime.execute import Planned, Session, Timing
from ...runtime.plan import Meter
from ..page import punctuality
from .patch import Patch, Patcher
from .shared_memory import BEATS, SPEED, STOP, STOPPING, LiveSharedMemory

REPORT_EVERY = 0.25  # seconds
PRESSED = "Stop was pressed on the live page, which acts as Ctrl-C."


class LiveRemote:
    """A `Remote`. Its news is ("answer", tick, why it refused or "") for each patch, and ("report", values, timing).

    `values` has, by its place, each metric whose window has begun.
    """

    def __init__(self, desk: LiveSharedMemory, session: Session) -> None:
        self._desk, self._session, self._switches = desk, session, desk.switches
        self._patcher = Patcher(session.simulation.plan, session.simulation.layout.image())
        self._reported, self.stopped = 0.0, False
        self.put = desk.rows.put
        desk.rows.touch()
        desk.patches.touch()
        desk.switches[SPEED] = 1

    def stop_asked(self) -> bool:
        self._switches[BEATS] += 1
        if self._switches[STOP]:
            self.stopped = True
            self._session.logs.event(self._session.simulation.tick, "note", text=PRESSED)
        return self.stopped

    def ending(self) -> None:
        self._switches[STOPPING] = 1

    def attend(self) -> float:
        for patch in self._desk.patches.take_events():
            self._desk.rows.put_event(("answer", self._session.simulation.tick, self._make(patch)))
        return self._switches[SPEED]

    def report(self, meters: Sequence[Meter], timing: Timing) -> None:
        if (now := time.perf_counter()) - self._reported > REPORT_EVERY:
            self._reported = now
            values = {place: meter.value for place, meter in enumerate(meters) if meter.ticks}
            self._desk.rows.put_event(("report", values, punctuality(timing)))

    def _make(self, patch: Patch) -> str:
        try:
            change = self._patcher.change(patch)
        except Exception as error:  # from unpickling a user's object, before anything is altered
            return f"the run cannot take what setup() made ({raised(error, None)}). Make that in reset()."
        self._session.changes.make(Planned(self._session.simulation.tick, patch.params), change)
        return ""
