"""The report of a recording. No block runs: the recorded graph is only checked, for its diagram and metrics."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.document import Node, check_argument, path_argument
from ...runtime.engine import play_back
from ...runtime.errors import GraphError, Invalid, encodable
from ...runtime.execute import PARTS, Timing
from ...runtime.files import SUBSTITUTE_FILE, check_output, set_context
from ...runtime.netlist import elements
from ...runtime.plan import OPTIONS, Meter, Plan, Probe, with_recorded_margins
from ...runtime.record import UNRECORDED, output_refs, recorded_signal
from ...runtime.replay import Recording, Restorer
from ..plot import watch_poses
from ..printing import as_options
from ..suffixes import HTML
from . import outcome
from .channels import Channels, OutputElement, key_sources
from .graph import without_folders
from .html_file import save
from .machines import describe_machines
from .outcome import Event
from .run import SCRIPTS, change_text, run_data
from .signals import Signals, entry
from .trouble import point_to_trouble

NOT_RECORDED = "was not kept in the recording, or there was no room for it. Name it under `log` and record again."
ROWS_AT_ONCE = 4096
_TIMES = ("lateness", *PARTS)


def report_recording(recording: Recording, path: str | os.PathLike[str]) -> None:
    """Write the HTML report of a recording that `read_recording` has read."""
    check_argument("recording", recording, Recording, "what `read_recording` returns")
    path = path_argument("path", path)
    check_output(path, HTML, [recording.path])
    ticks = int(recording.tick[-1]) + 1 if recording.ticks else 0
    events = list(_events(recording, ticks))
    with tempfile.TemporaryDirectory(prefix="blockrun-") as root:
        restorer = Restorer(recording, Path(root))
        try:
            with set_context(SUBSTITUTE_FILE, restorer.stand_in):
                data = _with_graph(recording, restorer, outcome.events(events))
        except (GraphError, Invalid) as error:
            data = _without_graph(recording) | {"events": outcome.events(events)}
            reason = without_folders(as_options(restorer.tidy(str(error))))
            data["warning"] = f"There is no diagram and there are no metrics. {reason}"
    data["notes"] = [problem for problem in recording.problems if all(problem != text for *_, text in events)]
    data |= {"seed": str(recording.seed), "ticks": ticks, "missing": NOT_RECORDED}
    data |= {"title": encodable(recording.path.stem), "partial": not recording.whole}
    if recording.timing and recording.ticks:
        _add_timing(recording, data)
    save(path, data, SCRIPTS)


def _with_graph(recording: Recording, restorer: Restorer, events: list[dict[str, Any]]) -> dict[str, Any]:
    plan = with_recorded_margins(restorer.plan(None, {}), recording.manifest)
    recorded = recording.manifest["outputs"]
    columns: dict[OutputElement, int] = {
        (ref, index): column
        for ref in output_refs(plan.blocks)
        for index, column in enumerate(recorded.get(str(ref), ()))
        if column != UNRECORDED
    }
    key = [columns[element] for source in key_sources(plan) for element in elements(source) if element in columns]
    channels = _thinned(recording, recording.rows, Channels(key, columns.values()))

    def has(probe: Probe) -> bool:
        return all(element in columns for element in elements(probe.source))

    # The metrics and the poses read rows as the plan lays them out.
    watched, poses = watch_poses(plan.watching_metrics())
    poses = poses if poses and all(map(has, poses.probes)) else None
    meters = _meters(recording, restorer, plan)
    outcome.add_bands(events, meters)
    layout = [columns.get(element, 0) for probe in watched.probes for element in elements(probe.source)]
    measurable = [meter for meter in meters if all(map(has, meter.metric.probes))]
    play_back(watched, measurable, _laid_out(recording, layout), recording.ticks)
    if poses:
        for tick, rows in _laid_out(recording, layout):
            if tick < recording.unbroken:
                poses.write(tick, rows)
    signals = Signals(columns, channels.kept)
    data = run_data(plan, signals, [meter.score for meter in meters]) | {"events": events}
    data |= describe_machines(recording.transition_log, plan)
    point_to_trouble(data, plan, signals, meters)
    return data | {"chunks": channels.chunks(), "actors": outcome.actors(poses)}


def _meters(recording: Recording, restorer: Restorer, plan: Plan) -> list[Meter]:
    """A meter for each metric, revised as the recorded changes of params revised it."""
    meters = [Meter(metric) for metric in plan.metrics]
    if not any(metric.kind in OPTIONS for metric in plan.metrics):  # then no change is worth checking the graph again
        return meters
    params: dict[str, Node] = {}
    for event in recording.events:
        if event.kind == "change":
            params |= restorer.changed_params(event.facts, plan.document)
            changed = with_recorded_margins(restorer.plan(None, params), event.facts)
            for meter, metric in zip(meters, changed.metrics, strict=True):
                meter.revise(event.tick, metric)
    return meters


def _without_graph(recording: Recording) -> dict[str, Any]:
    about = recording.manifest
    channels = _thinned(recording, recording.rows, Channels(range(recording.rows.shape[1])))
    signals = []
    for name in recording:
        found = about["signals"][name]
        columns = [column if column in channels.kept else None for column in found["columns"]]
        units = [about["units"][column] for column in found["columns"]]
        signals.append(entry(name, columns, recorded_signal(found).suffixes(), units))
    empty = {name: [] for name in ("params", "sheets", "kinds", "blocks", "metrics", "actors")}
    facts = {"description": "", "rate": recording.rate, "rig": recording.rig, "chunks": channels.chunks()}
    facts |= describe_machines(recording.transition_log, None)
    return empty | facts | {"signals": signals, "shown": list(range(len(signals)))}


def _stretches(recording: Recording) -> Iterator[tuple[int, slice]]:
    """The first tick and the rows of each stretch in which none is missing."""
    gaps = (np.flatnonzero(np.diff(recording.tick) != 1) + 1).tolist()
    for start, stop in pairwise(sorted({*range(0, recording.ticks, ROWS_AT_ONCE), *gaps, recording.ticks})):
        yield int(recording.tick[start]), slice(start, stop)


def _laid_out(recording: Recording, columns: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """The first tick of each stretch, and these columns of its rows."""
    return ((tick, recording.rows[part][:, columns]) for tick, part in _stretches(recording))


def _thinned(recording: Recording, rows: np.ndarray, channels: Channels) -> Channels:
    for tick, part in _stretches(recording):
        channels.write(tick, rows[part])
    return channels


def _add_timing(recording: Recording, data: dict[str, Any]) -> None:
    """Add the timing summary, and a signal with each tick's times, in channels after the recorded ones."""
    table = np.column_stack(list(recording.timing.values()))
    timing = Timing([], lock_step=False)
    for _, part in _stretches(recording):
        timing.add(table[part].tolist())
    skipped = recording.timing["skipped"]
    timing.skipped = int(skipped.sum())
    timing.overruns = int((np.diff(skipped.astype(int), prepend=0) > 0).sum())
    first = recording.rows.shape[1]
    columns = list(range(first, first + len(_TIMES)))
    (chunk,) = _thinned(recording, 1e6 * table, Channels(range(len(_TIMES)))).chunks()
    data["chunks"].append(chunk | {"channels": [first + channel for channel in chunk["channels"]]})
    data["timing"] = outcome.timing_summary(timing) | {"signal": len(data["signals"])}
    data["signals"].append(entry("tick timing", columns, _TIMES, ["µs"] * len(_TIMES)))


def _events(recording: Recording, ticks: int) -> Iterator[Event]:
    for event in recording.events:
        if event.kind == "change":
            yield event.tick, event.kind, change_text({name: Node.of(value) for name, value in event.params.items()})
        elif event.kind not in ("end", "transition"):
            yield event.tick, event.kind, without_folders(as_options(event.text))
    if not any(event.kind == "end" and not event.facts["cut_off"] for event in recording.events):
        yield ticks, "cut off", recording.problems[0]
