"""One run from start to end: its simulation, its devices, its clock and its logs."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from ..engine import Simulation
from ..errors import Invalid
from ..files import check_output, first_free
from ..learned import save_learned
from ..plan import Plan
from ..record import SUFFIXES, check_new_recording, for_replay, open_logs
from .changes import Changes, Planned
from .hardware import DeviceOptions, check_device_options, hardware_of
from .loop import Outcome, Sink, run_to_end
from .realtime import PacedRun
from .remote import Remote

RECORDINGS = Path("recordings")


class RunOptions(NamedTuple):
    """`keep` is a file for the log's raw rows, in a real-time run, and `save` one for what blocks learn."""

    seed: int
    compiled: bool = True
    realtime: bool = False
    device_options: DeviceOptions = DeviceOptions()
    log: Path | None = None
    changes: Sequence[Planned] = ()
    keep: Path | None = None
    save: Path | None = None


class Session:
    """Entering it compiles everything, and then opens the devices. Only `run` enables them.

    After `run`, `paths` are the files that were written whole. Any other is a fault of its outcome.
    """

    def __init__(
        self, plan: Plan, setup: RunOptions, report: Callable[[str, int, int], None] = lambda *_: None
    ) -> None:
        self.setup = setup
        self._report = report
        self._closing = ExitStack()
        self._ran = False
        self.paced = setup.realtime or bool(plan.devices)
        check_device_options(plan, setup.device_options)
        self.paths = [setup.log] if setup.log else []
        if plan.devices and not setup.device_options.emulate and not any(map(_is_recording, self.paths)):
            self.paths.append(_new_recording(plan))
        for path in filter(_is_recording, self.paths):
            check_new_recording(path)
            plan = plan.adapted(for_replay)
        self.plan = plan

    def __enter__(self) -> Self:
        plan = self.plan
        setup = self.setup
        kind = hardware_of(self.plan)
        with ExitStack() as stack:
            self.hardware = kind(plan, setup.device_options, setup.seed) if kind else None
            if self.hardware:
                stack.callback(self.hardware.close)
            logs = open_logs(self.paths, plan, setup.seed, apart=self.paced, keep=setup.keep, compiled=setup.compiled)
            self.logs = stack.enter_context(logs)
            simulation = Simulation(plan, setup.seed, setup.compiled, self._report, defer=not self.paced)
            self.simulation = stack.enter_context(simulation)
            self.changes = Changes(self.simulation, setup.changes, self.logs)
            if setup.log and setup.changes:
                check_output(setup.log, SUFFIXES, self.changes.inputs)
            self.logs.ready()
            self._closing = stack.pop_all()
        return self

    def run(self, ticks: float, sinks: Sequence[Sink], signals: Sequence[int], remote: Remote | None = None) -> Outcome:
        if (last := max((change.tick for change in self.setup.changes), default=-1)) >= ticks:
            rate = self.plan.rate
            found = f"a change is planned at {last / rate:g} s, but the run ends at {ticks / rate:g} s"
            raise Invalid(f"{found}. Move it, or run for longer.")
        if self.hardware:
            self.hardware.open(self.simulation)
        self._ran = True
        if self.setup.device_options.emulate:
            self.logs.event(0, "note", text="The devices are emulated.")
        if self.paced:
            paced = PacedRun(self.simulation, self.hardware, self.logs, self.changes, remote)
            with self.simulation.generators:
                outcome = paced.run(ticks, sinks, signals)
        else:
            outcome = run_to_end(self.simulation, ticks, [*sinks, self.logs], signals, self.changes)
        stops = [*outcome.stopped.report, *outcome.stopped.failures] if outcome.stopped else []
        for kind, text in [("fault", outcome.fault), ("signal", outcome.signal), *(("stop", line) for line in stops)]:
            if text:
                self.logs.event(outcome.ticks, kind, text=str(text))
        outcome = self._save_learned(outcome)
        self.logs.close()
        self.paths = [path for path in self.paths if path not in self.logs.incomplete]
        return outcome.with_faults(*self.logs.problems)

    def _save_learned(self, outcome: Outcome) -> Outcome:
        try:
            if self.setup.save and (saved := save_learned(self.simulation, self.setup.save)):
                self.paths = [*self.paths, saved]
        except OSError as error:
            return outcome.with_faults(f"what was learned could not be saved to {self.setup.save}: {error.strerror}.")
        return outcome

    def __exit__(self, *_: object) -> None:
        with self._closing:
            if not self._ran:
                self.logs.discard()


def _is_recording(path: Path) -> bool:
    return path.suffix.lower() == ".mcap"


def _new_recording(plan: Plan) -> Path:
    stem = "".join(filter(lambda letter: letter.isalnum() or letter in "_-", Path(plan.document.where.file).stem))
    name = f"{stem}-{plan.rig}-{time.strftime('%Y%m%d-%H%M%S')}"
    try:
        RECORDINGS.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=RECORDINGS).close()
    except OSError as error:
        found = f"a run on devices is recorded, but {RECORDINGS} cannot be written to: {error.strerror}"
        raise Invalid(f"{found}. Name another place with --log FILE.mcap.") from None
    return first_free(RECORDINGS / f"{name}.mcap")
