"""What `blockrun run` prints at its end: metrics against their bounds, small plots, and speed."""

from __future__ import annotations

import signal
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ....runtime import Simulation
from ....runtime.errors import count_of, encodable
from ....runtime.execute import PARTS, Outcome, Session, Traffic
from ...printing import (
    as_options,
    one_line,
    plain_console,
    show_demand,
    show_duration,
    show_range,
    show_score,
    show_some,
    show_why,
)
from ...trace import Curve, Trace
from ..holds import show_holds
from .states import print_states, states_as_json

MOST_CURVES = 12
MOST_NAMED = 5  # of the blocks that ran as Python for one reason


def print_report(title: str, simulation: Simulation, outcome: Outcome, trace: Trace, compile_seconds: float) -> None:
    console = plain_console()
    console.print(Text.assemble((title, "bold"), "  ", one_line(simulation.plan.description)))
    if outcome.scores:
        console.print("", _metrics(outcome), sep="\n")
        _print_unmeasured(outcome, console)
    if outcome.ticks and (curves := trace.curves()):
        console.print("", _plots(curves[:MOST_CURVES], outcome.ticks / trace.rate, console), sep="\n")
        if more := trace.left_out + len(curves[MOST_CURVES:]):
            console.print(f"  and {more:,} more; --log writes them all", style="dim")
    print_states(outcome.transition_log, console)
    console.print()
    if outcome.signal:
        console.print(f"Stopped by {signal.Signals(outcome.signal).name}.", style="yellow")
    if outcome.ticks:
        console.print(_pace(outcome, trace.rate))
    for line in outcome.timing.refused if outcome.timing else ():
        console.print(line, style="yellow")
    for name, traffic in outcome.traffic.items():
        console.print(Text(_traffic(name, traffic), "yellow" if traffic.dropped or not traffic.messages else ""))
    if compile_seconds:
        console.print(f"Compiled in {show_duration(compile_seconds)}.")
    _print_python_blocks(simulation, console)
    for note in show_holds(simulation.plan):
        console.print(Text(note, "yellow"))
    for note in simulation.plan.files.notes:
        console.print(Text(one_line(note)))


def as_json(outcome: Outcome, session: Session) -> dict[str, Any]:
    report = {"ticks": outcome.ticks, "metrics": outcome.metrics, "passed": outcome.passed and not outcome.signal}
    report |= {"seconds": outcome.seconds, "in_python": session.simulation.in_python}
    report |= {"fault": outcome.fault and encodable(str(outcome.fault))}
    report |= {"logs": [encodable(str(path)) for path in session.paths]}
    report |= {"notes": list(map(encodable, notes))} if (notes := session.plan.files.notes) else {}
    if outcome.traffic:
        counts = outcome.traffic.items()
        report["traffic"] = {name: {"messages": each.messages, "dropped": each.dropped} for name, each in counts}
    report |= states_as_json(outcome.transition_log)
    return report | ({"timing": outcome.timing.as_json()} if outcome.timing else {})


def _traffic(name: str, traffic: Traffic) -> str:
    passed = f"{count_of(traffic.messages, 'message')} {'sent' if traffic.sends else 'received'}"
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in traffic.dropped.most_common())
    dropped = f"{traffic.dropped.total():,} dropped: {reasons}" if reasons else "none dropped"
    return one_line(f"{name}: {passed}, {dropped}. {traffic.note}")


def _print_python_blocks(simulation: Simulation, console: Console) -> None:
    if not simulation.compiled:
        console.print("Every block ran as Python.")
    for reason in dict.fromkeys(simulation.in_python.values()):
        names = [name for name, why in simulation.in_python.items() if why == reason]
        console.print(
            f"{show_some(names, MOST_NAMED)} ran as Python, not compiled: {as_options(reason)}", style="yellow"
        )


def _print_unmeasured(outcome: Outcome, console: Console) -> None:
    reasons = dict.fromkeys(show_why(metric) for metric, _ in outcome.scores)
    for why in filter(None, reasons):
        console.print(Text(why, "yellow"))


def _metrics(outcome: Outcome) -> Table:
    table = Table.grid(
        Column(), Column(overflow="fold"), Column(justify="right"), Column(), padding=(0, 2), pad_edge=True
    )
    for metric, value in outcome.scores:
        demand = show_demand(metric, value)
        verdict = Text("ok", "green") if metric.holds(value) else Text("BROKEN", "bold red")
        if not demand:
            verdict = Text("")
        elif metric.holds(value) and (outcome.fault or outcome.signal):
            verdict = Text("so far", "yellow")
        table.add_row(verdict, Text(metric.name), Text(show_score(metric, value), "bold"), Text(demand, "dim"))
    return table


def _plots(curves: list[Curve], seconds: float, console: Console) -> Table:
    ranges = [f"{show_range(float(curve.low.min()), float(curve.high.max()))} {curve.unit}".strip() for curve in curves]
    room = console.width - max(len(curve.name) for curve in curves) - max(map(len, ranges)) - 8
    start = "0 s "
    end = f"{seconds:.6g} s"
    width = min(60, max(10, len(start + end), room))
    glyphs = "_.-~=*#@" if console.options.ascii_only else "▁▂▃▄▅▆▇█"
    table = Table.grid(Column(overflow="fold"), Column(no_wrap=True), Column(), padding=(0, 2), pad_edge=True)
    for index, (curve, extent) in enumerate(zip(curves, ranges, strict=True)):
        line = Text("".join(glyphs[level] for level in _levels(curve, width, len(glyphs))), ("cyan", "blue")[index % 2])
        table.add_row(Text(curve.name), line, Text(extent, "dim"))
    table.add_row("", Text(start + end.rjust(width - len(start)), "dim"), "")
    return table


def _levels(curve: Curve, width: int, steps: int) -> np.ndarray:
    """The mean under each character, on a scale from the curve's least value to its greatest."""
    low, high = curve.low.min() / 2, curve.high.max() / 2  # halved, so that the widest range stays finite
    shares = (curve.mean / 2 - low) / (high - low or 1)
    starts = np.arange(width) * len(shares) // width
    means = np.add.reduceat(shares, starts) / np.maximum(np.diff(starts, append=len(shares)), 1)
    return np.minimum(means * steps, steps - 1).astype(int)


def _pace(outcome: Outcome, rate: float) -> str:
    """How fast a simulation ran, or how well a real-time run kept to the clock."""
    simulated = outcome.ticks / rate
    ticks = f"{count_of(outcome.ticks, 'tick')} ({simulated:.6g} s)"
    timing = outcome.timing
    if not timing:
        ratio = simulated / outcome.seconds
        speed = f"{ratio:,.{0 if ratio > 10 else 2}f}× real time"
        each = show_duration(outcome.seconds / outcome.ticks)
        return f"{ticks} in {show_duration(outcome.seconds)}: {each} a tick, {speed}."
    if timing.lock_step:
        return f"{ticks} in lock-step with the emulators, which took {show_duration(outcome.seconds)}."
    overruns = (
        f"{count_of(timing.overruns, 'overrun')}, {count_of(timing.skipped, 'tick')} skipped" if timing.skipped else ""
    )
    median, most = (show_duration(timing.lateness(share)) for share in (0.5, 0.99))
    parts = zip(PARTS, timing.total / max(timing.on_time, 1), timing.longest, strict=True)
    spent = ", ".join(f"{name} {show_duration(mean)} ({show_duration(longest)})" for name, mean, longest in parts)
    return (
        f"{ticks} in real time, on {timing.cpu:.0%} of a core: {overruns or 'no overruns'}.\n"
        f"Lateness: median {median}, 99th percentile {most}, worst {show_duration(timing.latest)}.\n"
        f"Mean (longest) time in a tick: {spent}."
    )
