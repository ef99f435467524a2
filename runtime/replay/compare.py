"""Feeds a recording's sensors to a controller, and finds where it first departs from what was recorded."""

from __future__ import annotations

import math
import os
import tempfile
from collections import deque
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..document import Node, path_argument
from ..engine import Simulation
from ..errors import Fault, GraphError, Invalid, Problem, count_of
from ..files import REPLAYING, SUBSTITUTE_FILE, set_context
from ..graph import Graph
from ..plan import Plan
from ..record import RecordedRun, external_blocks, output_refs, recorded_signal, software_build
from .match import ColumnPair, command_pairs, sensor_pairs, signal_pairs
from .restore import Restorer

OTHER_BUILD_TOLERANCE = 1e-9  # another build or processor may round differently


class Difference(NamedTuple):
    """Where a replay first differs from the recording. `element` is empty for a signal that is one number."""

    signal: str
    element: str
    tick: int
    t: float
    recorded: float
    replayed: float


@dataclass
class Replay:
    """The result of a replay: whether, and where, the controller departed from the recording.

    Values agree if they differ by at most `tolerance` times the recorded one's size, or times 1 if that is more.
    `command` and `signal` are the first differences among the commands and among the controller's other recorded
    signals. `largest` is the greatest difference in any command. `missing` are the recorded commands that the graph
    does not give. `whole` and `partial` are the recording's, and a part of a run is never the `same`.
    """

    tolerance: float
    whole: bool = True
    partial: bool = False
    commands: int = 0
    signals: int = 0
    ticks: int = 0
    command: Difference | None = None
    signal: Difference | None = None
    largest: float = 0.0
    fault: str | None = None
    missing: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def difference(self) -> Difference | None:
        """The first difference in a command, or else in another signal."""
        return self.command or self.signal

    @property
    def departs(self) -> bool:
        """Whether the controller did anything other than what was recorded."""
        return bool(self.difference or self.fault or self.missing)

    @property
    def same(self) -> bool:
        """Whether the whole run was replayed, and the controller did just what was recorded."""
        return not self.partial and not self.departs


def replay(
    recording: RecordedRun,
    graph: Graph | str | os.PathLike[str] | None,
    params: dict[str, Node],
    tolerance: float | None,
) -> Replay:
    """Replay a recording through a controller, with params that are nodes already."""
    report = _begin(recording, tolerance)
    with tempfile.TemporaryDirectory(prefix="blockrun-") as root:
        restorer = Restorer(recording, Path(root))
        try:
            with set_context(SUBSTITUTE_FILE, restorer.stand_in), set_context(REPLAYING, True):
                if isinstance(graph, Graph):
                    plan = graph.plan.with_params(params) if params else graph.plan
                else:
                    plan = restorer.plan(None if graph is None else path_argument("graph", graph), params)
                    kept = ", ".join(sorted(plan.overrides.keys() - params.keys()))
                    if graph is not None and kept:
                        report.notes.append(f"The recorded run set {kept}, which stands over the graph's own.")
                report.edited = [] if graph is None else restorer.edited(plan)
                _Replayer(recording, restorer, plan, report).run()
        except GraphError as error:
            tidy = restorer.tidy
            problems = [Problem(at._replace(file=tidy(at.file)), tidy(message)) for at, message in error.unmerged]
            raise GraphError(problems) from None
    return report


def _begin(recording: RecordedRun, tolerance: float | None) -> Replay:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise Invalid(f"expected a tolerance from 0 up, found {tolerance:g}. Write it like 1e-6.")
    if not recording.unbroken:
        raise Invalid(f"{recording.path} has no row for tick 0, so nothing can be replayed. Record again.")
    notes = list(recording.problems)
    if rest := recording.ticks - recording.unbroken:
        notes.append(f"The controller's state is unknown after a gap, so {count_of(rest, 'row')} cannot be replayed.")
    other = [
        f"{key} {recording.build.get(key)}"
        for key, value in software_build().items()
        if recording.build.get(key) != value
    ]
    if other:
        notes.append(f"It was recorded on another build ({', '.join(other)}), where rounding may differ.")
    if tolerance is None:
        tolerance = OTHER_BUILD_TOLERANCE if other else 0.0
    return Replay(tolerance, recording.whole, recording.partial, notes=notes)


def _for_comparing(names: list[str], plan: Plan) -> Plan:
    """The plan that records only these outputs, and runs only what they need."""
    refs = {str(ref): ref for ref in output_refs(plan.blocks)}
    wanted = [refs[name] for name in names]
    return replace(plan, probes=[], log=[]).watching(wanted).running_only(wanted, external_blocks(plan))


class _Replayer:
    """Runs a controller on the recorded sensors, and fills in the `report`."""

    def __init__(self, recording: RecordedRun, restorer: Restorer, plan: Plan, report: Replay) -> None:
        self.recording = recording
        self.restorer = restorer
        self.report = report
        if plan.rate != recording.rate:
            found = f"the graph runs at {plan.rate:g} Hz, and the recording at {recording.rate:g}"
            raise Invalid(f"{found}. Use that rate.")
        if plan.rig != recording.rig:
            found = f"the graph has the rig {plan.rig}, and the recording {recording.rig}"
            raise Invalid(f"{found}. Load it with that rig.")
        commands, report.missing = command_pairs(recording, plan)
        commands = list(dict.fromkeys(commands))
        report.notes += [f"The graph does not give the recorded command {name}." for name in report.missing]
        among_commands = set(commands)
        signals = [pair for pair in signal_pairs(recording, plan) if pair not in among_commands]
        self.pairs = commands + signals
        report.commands = len(commands)
        report.signals = len(signals)
        if not self.pairs:
            raise Invalid("the controller gives no command or signal that was recorded. Log one, and record again.")
        self.plan = plan.adapted(partial(_for_comparing, list(dict.fromkeys(str(pair.ref) for pair in self.pairs))))
        self.sensors = sensor_pairs(recording, self.plan)
        starts = {probe.source: probe.columns.start for probe in self.plan.probes}
        self.replayed_at = np.array([starts[pair.ref] + pair.element for pair in self.pairs])
        self.recorded_at = np.array([pair.column for pair in self.pairs])
        self.changes = deque(event for event in recording.events if event.kind == "change")

    def run(self) -> None:
        recording = self.recording
        report = self.report
        with Simulation(self.plan, recording.seed, recording.manifest["compiled"]) as simulation:
            addresses = {ref: simulation.addresses_of(ref) for ref in {pair.ref for pair in self.sensors}}
            fed = np.array([addresses[pair.ref][pair.element] for pair in self.sensors], dtype=np.intp)
            columns = [pair.column for pair in self.sensors]
            while simulation.tick < recording.unbroken and not report.fault:
                start = simulation.tick
                tape_ends = start - start % simulation.tape.length + simulation.tape.length
                rows = recording.rows[start : min(recording.unbroken, tape_ends, self._make_due_changes(simulation))]
                try:
                    _feed(simulation, fed, rows.take(columns, axis=1))
                except Fault as fault:
                    report.fault = self.restorer.tidy(str(fault))
                self._compare(start, rows[: simulation.tick - start], simulation.tape.recorded(start))
            report.ticks = simulation.tick

    def _make_due_changes(self, simulation: Simulation) -> int:
        """Make the changes that are due. Returns the tick of the next."""
        while self.changes and self.changes[0].tick <= simulation.tick:
            event = self.changes.popleft()
            params = self.restorer.changed_params(event.facts, self.plan.document)
            for name in sorted(event.facts["params"].keys() - params.keys()):
                self.report.notes.append(f"The graph has no param {name}, which was changed at t = {event.t:g} s.")
            simulation.set(**params)
        return self.changes[0].tick if self.changes else self.recording.unbroken

    def _compare(self, start: int, rows: np.ndarray, tape: np.ndarray) -> None:
        report = self.report
        recorded = rows.take(self.recorded_at, axis=1)
        replayed = tape.take(self.replayed_at, axis=1)
        if np.array_equal(recorded, replayed):
            return
        with np.errstate(over="ignore"):
            errors = np.abs(recorded - replayed)
            differs = errors > report.tolerance * np.maximum(np.abs(recorded), 1.0)

        def first(part: slice) -> Difference | None:
            if not differs[:, part].any():
                return None
            row, at = divmod(int(differs[:, part].argmax()), differs[:, part].shape[1])
            then = float(recorded[:, part][row, at])
            now = float(replayed[:, part][row, at])
            tick = start + row
            signal, element = self._name(self.pairs[part][at])
            return Difference(signal, element, tick, tick / self.recording.rate, recorded=then, replayed=now)

        report.largest = max(report.largest, float(errors[:, : report.commands].max(initial=0.0)))
        report.command = report.command or first(slice(report.commands))
        report.signal = report.signal or first(slice(report.commands, None))

    def _name(self, pair: ColumnPair) -> tuple[str, str]:
        """The signal and the element as they were recorded, since an edit may have renamed the block."""
        manifest = self.recording.manifest
        name, columns = next(entry for entry in manifest["outputs"].items() if pair.column in entry[1])
        suffixes = recorded_signal(manifest["signals"][name]).suffixes()
        return name, suffixes[columns.index(pair.column)].removeprefix(".")


def _feed(simulation: Simulation, addresses: np.ndarray, rows: np.ndarray) -> None:
    if not len(addresses):
        simulation.advance(len(rows))
        return
    memory = simulation.memory
    step = simulation.step
    for row in rows:
        memory[addresses] = row
        step()
