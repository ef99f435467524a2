"""Holds each state machine in the state that a run reaches, as each state has a linear model of its own."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...runtime import Invalid
from ...runtime.errors import Where
from ...runtime.netlist import OutputRef
from ...runtime.plan import Plan
from ...runtime.record import state_charts
from .splicing import SignalElement

MOST_RUN_TICKS = 5_000_000


class MachineState(NamedTuple):
    """One state of a machine, and the element of its output that is 1 in that state."""

    words: str
    flag: SignalElement


def machine_states(plan: Plan, named: list[SignalElement]) -> list[MachineState]:
    """The states of every machine whose output is not among the signals that the user has taken charge of."""
    taken = {each.ref for each in named}
    charts = {OutputRef(block, next(iter(block.signals))): chart for block, chart in state_charts(plan).items()}
    return [
        MachineState(f"{ref.block.name} in {state}", SignalElement(f"{ref}.{state}", "", ref, at))
        for ref, chart in charts.items()
        for at, state in enumerate(chart.states)
        if ref not in taken
    ]


def time_to_run(plan: Plan, machine: str, time: float | None) -> float:
    """How long to run for the machines' states: to the end, unless a time is given."""
    found = f"the state of {machine} is taken from a run"
    if time is None:
        if plan.ticks is None or math.isinf(plan.ticks):
            raise Invalid(f"{found}, but the graph has no end and no time is given. Give one.", Where("`time=`"))
        time = plan.ticks / plan.rate
    if time * plan.rate > MOST_RUN_TICKS:
        limit = f"{MOST_RUN_TICKS / plan.rate:g} s"
        raise Invalid(f"{found} of {time:g} s, and the limit is {limit}. Give an earlier time.", Where("`time=`"))
    return time
