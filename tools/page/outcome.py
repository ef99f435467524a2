"""How a run went, as a page shows it: metrics, events, timing and poses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...runtime.execute import PARTS, Timing
from ...runtime.plan import LEVELS, Meter, Metric
from ..plot import Poses
from ..printing import show_demand, show_score, show_why
from .html_file import pack
from .signals import Signals

MOST_EVENTS = 500

Event = tuple[int, str, str]  # its tick, kind and text


def metrics(scores: Iterable[tuple[Metric, float | None]], signals: Signals) -> list[dict[str, Any]]:
    """Each metric with its score, its signal and the lines of its bounds. Values and bounds are in SI."""
    fields = ("name", "kind", "start", "end", "above", "below", "unit", "scale")
    return [
        {name: getattr(metric, name) for name in fields}
        | score(metric, value)
        | {"signal": signals.add(metric.probes[0].label, metric.probes[0].source)}
        | {"lines": _lines(metric, signals)}
        for metric, value in scores
    ]


def _lines(metric: Metric, signals: Signals) -> list[tuple[int, list[float], int]]:
    """Each kept channel of a metric, the levels at which its bounds are drawn there, and which element it is."""
    channels = signals.channels_of(metric.probes[0].source)
    levels = [bound for bound in (metric.above, metric.below) if bound is not None]
    if not levels or metric.kind not in (*LEVELS, "settling_time"):  # the others' bounds are no levels of the signal
        return []
    rows = bands([metric]).get(metric.name, [levels] * len(channels))
    return [(channel, rows[element], element) for element, channel in enumerate(channels) if channel is not None]


def bands(metrics: Iterable[Metric]) -> dict[str, list[list[float]]]:
    """For each settling time, the lower and the upper edge of each element's band."""
    return {
        metric.name: np.column_stack([metric.target - metric.within, metric.target + metric.within]).tolist()
        for metric in metrics
        if metric.kind == "settling_time"
    }


def add_bands(events: list[dict[str, Any]], meters: Sequence[Meter]) -> None:
    """Give each change of params the `bands` that hold after it."""
    for event in events:
        if event["kind"] == "change":
            event["bands"] = bands(meter.in_force(event["tick"]) for meter in meters)


def score(metric: Metric, value: float | None) -> dict[str, Any]:
    """What changes of a metric as a run goes on, in the terminal's words and digits."""
    words = {"text": show_score(metric, value), "demand": show_demand(metric, value), "why": show_why(metric)}
    return {"value": value, "holds": bool(metric.holds(value))} | words


def events(found: list[Event]) -> list[dict[str, Any]]:
    """Sort events. If there are too many, keep the first and the last."""
    found = sorted(found, key=lambda event: event[0])
    half = MOST_EVENTS // 2
    if len(found) > MOST_EVENTS:
        note = found[half][0], "note", f"{len(found) - MOST_EVENTS:,} more events are not shown."
        found = [*found[:half], note, *found[-half:]]
    return [{"tick": tick, "kind": kind, "text": text} for tick, kind, text in found]


def timing_summary(timing: Timing) -> dict[str, Any]:
    """How well a real-time run kept to the clock, in seconds."""
    shares = {"median": 0.5, "90 %": 0.9, "99 %": 0.99, "worst": 1}
    means = timing.total / max(timing.on_time, 1)
    return {
        "lateness": [(name, timing.lateness(share)) for name, share in shares.items()],
        "parts": list(zip(PARTS, means.tolist(), timing.longest.tolist(), strict=True)),
        "overruns": timing.overruns,
        "skipped": timing.skipped,
    }


def actors(poses: Poses | None) -> list[dict[str, Any]]:
    """Each robot's poses, for the page's `Store.appendPoses`. The number of `columns` tells it how to draw a row."""
    if not poses or not poses.frames:
        return []
    return [
        {"name": name, "rows": probe.signal.shape[0], "columns": probe.signal.shape[1]}
        | {"tick": 0, "span": poses.stride, "values": pack(np.array([frame[index] for frame in poses.frames]))}
        for index, (name, probe) in enumerate(poses.by_robot.items())
    ]
