"""Runs a session with its live page: starts the server before the loop, and sees it off afterwards."""

from __future__ import annotations

import math
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...runtime.errors import Fault, count
from ...runtime.execute import Outcome, Session, Sink
from ...runtime.record import RingShape
from ...runtime.system import ChildProcess, share
from ..page import (
    NOT_KEPT,
    RUN_SCRIPTS,
    RunReport,
    document,
    first_events,
    last_events,
    punctuality,
    python_notes,
    run_data,
)
from . import open_browser as doorway
from .history import Actor
from .hub import Brief, Ending
from .remote import PRESSED, LiveRemote
from .server import FAREWELL, serve
from .shared_memory import LiveSharedMemory
from .tuned import plain, set_option
from .worker import Recipe

FOLDER = Path(__file__).parent
SCRIPTS = (
    *RUN_SCRIPTS,
    *(str(FOLDER / name) for name in ("link", "following", "readouts", "tuning", "buttons", "live")),
)
PATIENCE = FAREWELL + 3  # for the server to end, in seconds


class Live:
    """Shows the wires that a report would keep. The session must be made from its `plan`.

    After the run, `tuned` has the last value of each param that the page changed.
    """

    def __init__(self, report: RunReport) -> None:
        self.report, self.plan = report, report.plan
        self.tuned: dict[str, Any] = {}

    def run(self, session: Session, ticks: float, sinks: Sequence[Sink], signals: Sequence[int]) -> Outcome:
        shape = RingShape.of(session.plan.width, session.plan.rate)
        brief = self._brief(session)
        with ExitStack() as stack:
            shared, memory = share(LiveSharedMemory.size(shape))
            stack.callback(_remove, shared, brief.doorway)
            server = ChildProcess("live", serve, shared, shape)
            desk = LiveSharedMemory(memory, shape)
            stack.callback(server.close)
            pilot = LiveRemote(desk, session)
            server.send(brief)
            self._announce(server.answer(), brief.doorway, ticks)
            try:
                outcome = session.run(ticks, sinks, signals, pilot)
            except BaseException as error:
                _see_off(server, Ending([(0, "fault", str(error) or "The run was interrupted.")]), desk)
                raise
            self.tuned = {name: plain(node) for _, params in session.changes.made for name, node in params.items()}
            if pilot.stopped:
                print(PRESSED, file=sys.stderr)
            # What the actuators do now is yet to be told, so another Ctrl-C only ends the wait.
            with suppress(KeyboardInterrupt):
                _see_off(server, _ending(outcome, pilot.stopped), desk)
        return outcome

    def print_tuned(self) -> None:
        if self.tuned:
            print("Tuned on the live page. To start from these values, add:")
        for name, value in self.tuned.items():
            print(f"  {set_option(name, value)}")

    def _announce(self, url: str, way_in: Path | None, ticks: float) -> None:
        print(f"Live page: {url}", file=sys.stderr, flush=True)
        if ticks < math.inf:
            print(
                f"The run ends after {ticks / self.plan.rate:g} s; --duration forever keeps it going.", file=sys.stderr
            )
        if way_in:
            with suppress(OSError):  # the address is there to be opened by hand
                doorway.open_browser(way_in, url)

    def _brief(self, session: Session) -> Brief:
        plan = session.plan
        channels = sorted(self.report.channels.kept)
        simulated = not session.hardware
        data = run_data(
            self.plan, self.report.signals(), [(metric, None) for metric in self.plan.metrics], readouts=True
        ) | {
            "seed": str(session.setup.seed),
            "ticks": 0,
            "events": [],
            "notes": python_notes(session),
            "missing": NOT_KEPT,
            "channels": channels,
            "simulated": simulated,
            "readOnly": session.setup.device_options.read_only,
        }
        page = document(data, SCRIPTS, "'self'", (FOLDER / "live.css").read_text(encoding="utf-8"))
        poses = [each for each in self.report.poses.probes if each.label.endswith(".pose")] if self.report.poses else []
        return Brief(
            page=page.encode(errors="replace"),
            rate=plan.rate,
            channels=channels,
            actors=[Actor(pose.label.removesuffix(".pose"), pose.signal.shape, pose.columns) for pose in poses],
            metrics=[replace(metric, probes=()) for metric in plan.metrics],
            events=list(first_events(session)),
            simulated=simulated,
            tunable=plan.tunable,
            recipe=Recipe.of(session.simulation),
            doorway=doorway.place(),
        )


def _ending(outcome: Outcome, pressed: bool) -> Ending:
    events = [
        (tick, kind, PRESSED if pressed and kind == "signal" else text) for tick, kind, text in last_events(outcome)
    ]
    return Ending(events, [value for _, value in outcome.scores], outcome.timing and punctuality(outcome.timing))


def _see_off(server: ChildProcess, ending: Ending, desk: LiveSharedMemory) -> None:
    """Says what the page could not show."""
    server.send(ending)
    try:
        server.process.wait(PATIENCE)
    except subprocess.TimeoutExpired:
        server.process.kill()
        server.process.wait()
    try:
        dropped, missed = server.answer()
        losses = {"its server fell behind": dropped, "the browser fell behind": missed}
    except Fault:
        losses = {"its server died or hung": desk.rows.rows_not_taken}
    for why, ticks in losses.items():
        if ticks:
            print(f"The live page lacks {count(ticks, 'tick')}, as {why}. The run was not affected.", file=sys.stderr)


def _remove(*paths: Path | None) -> None:
    for path in filter(None, paths):
        with suppress(OSError):
            path.unlink()
