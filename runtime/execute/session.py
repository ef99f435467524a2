"""One run from start to end: its simulation, its devices, its clock and its logs."""

from __future__ import annotations

import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import NamedTuple, Self

from ..engine import PreparedPlans, Simulation
from ..errors import Invalid
from ..files import check_output, unused_path
from ..learned import write_learned
from ..plan import Plan, with_margins
from ..record import (
    SUFFIXES,
    TransitionLog,
    check_new_recording,
    for_replay,
    open_logs,
    state_charts,
    watched_machines,
    watching_machines,
    watching_robots,
)
from .background import Background, detach
from .changes import ChangeQueue, PlannedChange
from .exchange import Exchange
from .handshake import Handshake
from .hardware import DeviceOptions, check_device_options, hardware_of
from .loop import Outcome, Sink, run_to_end
from .realtime import PacedRun
from .remote import Remote
from .viewer import Viewer

RECORDINGS = Path("recordings")


class RunOptions(NamedTuple):
    """How to make a run. `Graph.run` explains most of the options."""

    seed: int
    compiled: bool = True
    realtime: bool = False
    device_options: DeviceOptions = DeviceOptions()
    log: Path | None = None
    changes: Sequence[PlannedChange] = ()
    keep: Path | None = None  # a file for the log's raw rows, in a real-time run
    save: Path | None = None
    view: bool = False

    def is_paced(self, plan: Plan) -> bool:
        """Whether a run of this plan keeps to the clock."""
        return self.realtime or self.view or plan.needs_clock


class Session:
    """One run, with all that it opens. Entering it compiles the plan; only `run` enables the devices.

    After `run`, `paths` are the files that were written whole. Any other is a fault of its outcome.
    """

    def __init__(
        self,
        plan: Plan,
        options: RunOptions,
        report: Callable[[str, int, int], None] = lambda *_: None,
        kept: PreparedPlans | None = None,
    ) -> None:
        self._kept = kept
        self.options = options
        self._report = report
        self._closing = ExitStack()
        self._ran = False
        self._opened = False
        self.paced = options.is_paced(plan)
        check_device_options(plan, options.device_options)
        self.paths = [options.log] if options.log else []
        if plan.devices and not options.device_options.emulate and not any(map(_is_recording, self.paths)):
            self.paths.append(_new_recording(plan))
        if state_charts(plan):
            plan = plan.adapted(watching_machines)
        if options.view:
            plan = plan.adapted(watching_robots)
        for path in filter(_is_recording, self.paths):
            check_new_recording(path)
            plan = plan.adapted(for_replay)
        if self.paced and any(block.lag for block in plan.blocks):
            plan = plan.adapted(detach)
        self.plan = kept.with_margins(plan) if kept else with_margins(plan)

    def __enter__(self) -> Self:
        plan = self.plan
        options = self.options
        hardware_class = hardware_of(plan)
        with ExitStack() as stack:
            self.viewer = Viewer(plan, stack) if options.view else None
            self.hardware = hardware_class(plan, options.device_options, options.seed) if hardware_class else None
            if self.hardware:
                stack.callback(self.hardware.close)
            exchange = Exchange(plan.endpoints, options.device_options.read_only) if plan.endpoints else None
            self.exchange = exchange and stack.enter_context(closing(exchange))
            logs = open_logs(self.paths, plan, options.seed, self.paced, options.keep, options.compiled)
            self.logs = stack.enter_context(logs)
            simulation = Simulation(
                plan, options.seed, options.compiled, self._report, defer=not self.paced, kept=self._kept
            )
            self.simulation = stack.enter_context(simulation)
            self.changes = ChangeQueue(self.simulation, options.changes, self.logs)
            if options.log and options.changes:
                check_output(options.log, SUFFIXES, self.changes.inputs)
            self.background = stack.enter_context(Background(self.simulation))
            self.logs.ready()
            if self.viewer:
                self.viewer.wait_until_open()
            self._closing = stack.pop_all()
        return self

    def open_devices(self) -> None:
        """Open the links, find the devices and ask the operator, unless that has been done."""
        if self.exchange and not self._opened:
            self.exchange.open(self.simulation)
        if self.hardware and not self._opened:
            self.hardware.open(self.simulation)
        self._opened = True

    def run(
        self,
        ticks: float,
        sinks: Sequence[Sink],
        signals: Sequence[int],
        remote: Remote | None = None,
        handshake: Handshake | None = None,
    ) -> Outcome:
        """Run this many ticks, unless one of the `signals` or a fault ends the run first."""
        last = max((change.tick for change in self.options.changes), default=-1)
        if last >= ticks:
            rate = self.plan.rate
            found = f"a change is planned at {last / rate:g} s, but the run ends at {ticks / rate:g} s"
            raise Invalid(f"{found}. Move it, or run for longer.")
        machines = watched_machines(self.plan)
        transition_log = TransitionLog(machines, self.plan.rate) if machines else None
        if transition_log:
            sinks = [transition_log, *sinks]
        self.open_devices()
        self._ran = True
        if self.options.device_options.emulate:
            self.logs.event(0, "note", text="The devices are emulated.")
        if self.paced:
            paced = PacedRun(
                self.simulation,
                self.hardware,
                self.logs,
                self.changes,
                self.background,
                remote,
                self.exchange,
                handshake,
                self.viewer,
            )
            with nullcontext() if handshake else self.simulation.generators:  # a user's loop keeps its own
                outcome = paced.run(ticks, sinks, signals)
        else:
            outcome = run_to_end(self.simulation, ticks, [*sinks, self.logs], signals, self.changes)
        stops = [*outcome.stopped.report, *outcome.stopped.failures] if outcome.stopped else []
        for kind, text in [("fault", outcome.fault), ("signal", outcome.signal), *(("stop", line) for line in stops)]:
            if text:
                self.logs.event(outcome.ticks, kind, text=str(text))
        outcome = self._save_learned(outcome._replace(transition_log=transition_log))
        self.logs.close()
        self.paths = [path for path in self.paths if path not in self.logs.incomplete]
        return outcome.with_faults(*self.logs.problems)

    def _save_learned(self, outcome: Outcome) -> Outcome:
        try:
            if self.options.save and (saved := write_learned(self.simulation, self.options.save)):
                self.paths = [*self.paths, saved]
        except OSError as error:
            return outcome.with_faults(f"what was learned could not be saved to {self.options.save}: {error.strerror}.")
        return outcome

    def __exit__(self, *_: object) -> None:
        with self._closing:
            if not self._ran:
                self.logs.discard()


def _is_recording(path: Path) -> bool:
    return path.suffix.lower() == ".mcap"


def _new_recording(plan: Plan) -> Path:
    stem = re.sub(r"[^\w-]", "", Path(plan.document.where.file).stem)
    name = f"{stem}-{plan.rig}-{time.strftime('%Y%m%d-%H%M%S')}"
    try:
        RECORDINGS.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=RECORDINGS).close()
    except OSError as error:
        found = f"a run on devices is recorded, but {RECORDINGS} cannot be written to: {error.strerror}"
        raise Invalid(f"{found}. Name an .mcap file in another place with `log=`.") from None
    return unused_path(RECORDINGS / f"{name}.mcap")
