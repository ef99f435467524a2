"""The report of a run: a sink that watches it, and the page that is written afterwards."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime import Graph
from ...runtime.document import Node, caller_location, check_flags, path_argument
from ...runtime.errors import GraphError, Problem
from ...runtime.execute import STOPPING_SIGNALS, Outcome, Session
from ...runtime.files import check_output
from ...runtime.graph import changes_argument, check_graph, device_arguments, run_options
from ...runtime.netlist import Source, elements
from ...runtime.plan import Metric, Plan
from ...runtime.record import TransitionLog, watched_machines
from ..plot import watch_poses
from ..printing import as_options, cannot_write
from ..suffixes import HTML
from .channels import MOST_CHANNELS, Channels, columns_of, key_sources, other_outputs, watching_others
from .graph import describe, without_folders, written
from .html_file import document, save
from .machines import describe_machines
from .outcome import Event, actors, add_bands, events, metrics, timing_summary
from .signals import Signals
from .trouble import point_to_trouble

MOST_IN_REAL_TIME = 256  # channels
RUN_SCRIPTS = ("store", "timeline", "scope", "marks", "scopes", "bands", "machines", "pose", "cards", "search", "run")
SCRIPTS = (*RUN_SCRIPTS, "report")
NOT_KEPT = "was not kept, as the report has no room for every wire. Name it under `log` and run again."
DEVICE_ARGUMENTS = ("emulate", "lock_step", "inject", "read_only", "clear_faults", "yes")


class RunReport:
    """A sink that keeps what a report shows. The run must use its `plan`, which watches more than the one given."""

    def __init__(self, plan: Plan, realtime: bool) -> None:
        room = MOST_IN_REAL_TIME if realtime or plan.needs_clock else MOST_CHANNELS
        plan = plan.adapted(Plan.watching_metrics)
        self.plan, self.poses = watch_poses(plan.adapted(partial(watching_others, room=room)))
        self.written: Path | None = None
        self._columns = columns_of(self.plan)
        key = self._columns_of(key_sources(self.plan))
        self.channels = Channels(key, self._columns_of(other_outputs(self.plan, room)), room)

    def write(self, tick: int, rows: np.ndarray) -> None:
        self.channels.write(tick, rows)
        if self.poses:
            self.poses.write(tick, rows)

    def save(self, path: Path, session: Session, outcome: Outcome) -> Outcome:
        """Write the report. A failure is added to the outcome's faults, so that it hides no news of the robot."""
        try:
            save(path, self._data(session, outcome), SCRIPTS)
        except OSError as error:
            return outcome.with_faults(cannot_write(path, error))
        self.written = path
        return outcome

    def live_page(self, session: Session, scripts: Sequence[str], style: str) -> str:
        """The page with no ticks in it yet. The `scripts` fill it, and may talk to the server that it came from."""
        unscored = [(metric, None) for metric in self.plan.metrics]
        data = run_data(self.plan, Signals(self._columns, self.channels.kept), unscored, readouts=True) | {
            "seed": str(session.options.seed),
            "ticks": 0,
            "events": [],
            "notes": python_notes(session),
            "missing": NOT_KEPT,
            "channels": sorted(self.channels.kept),
            "simulated": not session.hardware,
            "readOnly": session.options.device_options.read_only,
        }
        data |= describe_machines(TransitionLog(watched_machines(session.plan), self.plan.rate), self.plan)
        return document(data, (*RUN_SCRIPTS, *scripts), connect="'self'", style=style)

    def _data(self, session: Session, outcome: Outcome) -> dict[str, Any]:
        timing = outcome.timing
        notes = [*(timing.refused if timing else ()), *python_notes(session)]
        happened = [(tick, kind, without_folders(text, self.plan)) for tick, kind, text in _events(session, outcome)]
        signals = Signals(self._columns, self.channels.kept)
        data = run_data(self.plan, signals, outcome.scores) | {
            "seed": str(session.options.seed),
            "ticks": outcome.ticks,
            "seconds": outcome.seconds,
            "timing": timing_summary(timing) if timing and not timing.lock_step else None,
            "notes": [without_folders(note, self.plan) for note in notes],
            "events": events(happened),
            "missing": NOT_KEPT,
            "chunks": self.channels.chunks(),
            "actors": actors(self.poses),
        }
        data |= describe_machines(outcome.transition_log, self.plan)
        add_bands(data["events"], outcome.meters)
        point_to_trouble(data, self.plan, signals, outcome.meters)
        return data

    def _columns_of(self, sources: Iterable[Source]) -> list[int]:
        return [self._columns[element] for source in sources for element in elements(source)]


def run_data(
    plan: Plan, signals: Signals, scores: Iterable[tuple[Metric, float | None]], readouts: bool = False
) -> dict[str, Any]:
    """All that the page needs of a plan. `shown` are the signals that it plots at first."""
    logged = [signals.add(probe.label, probe.source) for probe in plan.log]
    scored = metrics(scores, signals)
    measured = [signals.plotted_by(metric["signal"], logged) for metric in scored]
    first = list(dict.fromkeys([*measured[:1], *logged, *measured]))
    about = {"rate": plan.rate, "rig": plan.rig, "metrics": scored, "shown": first}
    return describe(plan, signals, readouts) | about | {"signals": signals.listed}


def change_text(params: Mapping[str, Node]) -> str:
    return ", ".join(f"{name} = {written(node)}" for name, node in params.items())


def python_notes(session: Session) -> list[str]:
    return [f"{name} ran as Python: {why}" for name, why in list(session.simulation.in_python.items())[:10]]


def first_events(session: Session) -> Iterable[Event]:
    """The notes that a run starts with."""
    if session.options.device_options.emulate:
        yield 0, "note", "The devices are emulated."
    if session.hardware:
        for note in session.hardware.notes(session.plan, session.options.device_options.read_only):
            yield 0, "note", as_options(note)


def _events(session: Session, outcome: Outcome) -> Iterable[Event]:
    yield from first_events(session)
    for tick, params in session.changes.made:
        if tick < outcome.ticks + bool(outcome.fault):
            yield tick, "change", change_text(params)
    yield from last_events(outcome)


def last_events(outcome: Outcome) -> Iterable[Event]:
    """How a run ended, and what its joints did then."""
    if outcome.fault:
        yield outcome.ticks, "fault", as_options(str(outcome.fault))
    if outcome.signal:
        yield outcome.ticks, "signal", signal.Signals(outcome.signal).name
    if outcome.stopped:
        for line in [*outcome.stopped.report, *outcome.stopped.failures]:
            yield outcome.ticks, "stop", as_options(line)


def report(
    graph: Graph,
    path: str | os.PathLike[str],
    duration: Any = None,
    *,
    seed: int | None = None,
    compiled: bool = True,
    realtime: bool = False,
    changes: Mapping[Any, Mapping[str, Any]] = {},
    **device_options: Any,
) -> Outcome:
    """Run a graph as `Graph.run` does, and write its report. The outcome has `metrics`, `passed` and `ticks`.

    A fault is raised once the report of it is written.
    """
    check_graph(graph)
    path = path_argument("path", path)
    for name in device_options:
        if name not in DEVICE_ARGUMENTS:
            expected = "expected an argument of `Graph.run` other than `log=` and `save=`"
            raise GraphError([Problem(caller_location(), f"report: {expected}, found `{name}=`. Leave it out.")])
    check_output(path, HTML, graph.plan.inputs)
    check_flags(realtime=realtime)
    ticks = graph.ticks(duration)
    sink = RunReport(graph.plan, realtime)
    settings = run_options(graph.plan, seed, compiled, changes_argument(changes))
    settings = settings._replace(realtime=realtime, device_options=device_arguments(**device_options))
    with Session(sink.plan, settings) as session:
        outcome = session.run(ticks, [sink], STOPPING_SIGNALS)
    outcome = sink.save(path, session, outcome)
    if outcome.signal and (outcome.signal != signal.SIGINT or ticks != np.inf):
        signal.raise_signal(outcome.signal)
    if outcome.fault:
        raise outcome.fault
    return outcome
