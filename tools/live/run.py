"""Runs a session with its live page: starts the server before the loop, and ends it afterwards."""

from __future__ import annotations

import math
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...runtime.errors import Fault, count_of
from ...runtime.execute import Outcome, Session, Sink
from ...runtime.record import RingShape, watched_machines
from ...runtime.system import ChildProcess, share
from ..page import RunReport, first_events, last_events, timing_summary
from ..params_file import plain
from ..printing import print_message
from .controls import set_option
from .history import Actor
from .open_browser import open_browser, redirect_path
from .remote import PRESSED, LiveRemote
from .server import LINGER, serve
from .server_state import RunEnd, ServerConfig
from .shared_memory import LiveSharedMemory
from .worker import WorkerSpec

FOLDER = Path(__file__).parent
SCRIPTS = [str(FOLDER / name) for name in ("link", "following", "readouts", "tuning", "buttons", "live")]
EXIT_TIMEOUT = LINGER + 3  # for the server to end, in seconds


class Live:
    """A run's live page, which shows the wires that a report would keep. The session must be made from its `plan`.

    After the run, `tuned` has the last value of each param that the page changed.
    """

    def __init__(self, report: RunReport) -> None:
        self.report = report
        self.plan = report.plan
        self.tuned: dict[str, Any] = {}

    def run(self, session: Session, ticks: float, sinks: Sequence[Sink], signals: Sequence[int]) -> Outcome:
        """Run the session, and serve the page meanwhile."""
        shape = RingShape.of(session.plan.width, session.plan.rate)
        config = self._config(session)
        with ExitStack() as stack:
            path, memory = share(LiveSharedMemory.size(shape))
            stack.callback(_remove, path, config.redirect)
            server = ChildProcess("live", serve, path, shape)
            shared = LiveSharedMemory(memory, shape)
            stack.callback(server.close)
            remote = LiveRemote(shared, session)
            server.send(config)
            self._announce(server.answer(), config.redirect, ticks)
            try:
                outcome = session.run(ticks, sinks, signals, remote)
            except BaseException as error:
                _end_server(server, RunEnd([(0, "fault", str(error) or "The run was interrupted.")]), shared)
                raise
            self.tuned = {name: plain(node) for _, params in session.changes.made for name, node in params.items()}
            if remote.stopped:
                print_message(PRESSED)
            # What the actuators do now is yet to be told, so another Ctrl-C only ends the wait.
            with suppress(KeyboardInterrupt):
                _end_server(server, _ending(outcome, remote.stopped), shared)
        return outcome

    def print_tuned(self) -> None:
        """Print the options that would start another run from the tuned values."""
        if self.tuned:
            print("Tuned on the live page. To start from these values, add:")
        for name, value in self.tuned.items():
            print(f"  {set_option(name, value)}")

    def _announce(self, url: str, redirect: Path | None, ticks: float) -> None:
        print_message(f"Live page: {url}")
        if ticks < math.inf:
            print_message(f"The run ends after {ticks / self.plan.rate:g} s; --duration forever keeps it going.")
        if redirect:
            with suppress(OSError):  # the address is there to be opened by hand
                open_browser(redirect, url)

    def _config(self, session: Session) -> ServerConfig:
        plan = session.plan
        page = self.report.live_page(session, SCRIPTS, (FOLDER / "live.css").read_text(encoding="utf-8"))
        poses = self.report.poses.by_robot if self.report.poses else {}
        return ServerConfig(
            page=page.encode(errors="replace"),
            rate=plan.rate,
            channels=sorted(self.report.channels.kept),
            actors=[Actor(name, pose.signal.shape, pose.columns) for name, pose in poses.items()],
            machines=watched_machines(plan),
            metrics=[replace(metric, probes=()) for metric in plan.metrics],
            events=list(first_events(session)),
            simulated=not session.hardware,
            tunable=plan.tunable,
            worker=WorkerSpec.of(session.simulation),
            redirect=redirect_path(),
        )


def _ending(outcome: Outcome, pressed: bool) -> RunEnd:
    events = [
        (tick, kind, PRESSED if pressed and kind == "signal" else text) for tick, kind, text in last_events(outcome)
    ]
    return RunEnd(events, [value for _, value in outcome.scores], outcome.timing and timing_summary(outcome.timing))


def _end_server(server: ChildProcess, ending: RunEnd, shared: LiveSharedMemory) -> None:
    """Tell the server how the run ended, wait for it to exit, and print what the page could not show."""
    server.send(ending)
    try:
        server.process.wait(EXIT_TIMEOUT)
    except subprocess.TimeoutExpired:
        server.kill()
    try:
        dropped, missed = server.answer()
        losses = {"its server fell behind": dropped, "the browser fell behind": missed}
    except Fault:
        losses = {"its server died or hung": shared.rows.rows_not_taken}
    for why, ticks in losses.items():
        if ticks:
            print_message(f"The live page lacks {count_of(ticks, 'tick')}, as {why}. The run was not affected.")


def _remove(*paths: Path | None) -> None:
    for path in filter(None, paths):
        with suppress(OSError):
            path.unlink()
