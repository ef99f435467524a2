"""`linearize`, and the reading of its arguments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...runtime import Fault, Graph, Invalid, Param, limits
from ...runtime.document import Node, check_argument, check_flags, read_measure
from ...runtime.errors import Problems, Where, count_of, located
from ...runtime.graph import check_graph
from ...runtime.netlist import signal_of
from ...runtime.plan import Plan
from ...runtime.units import clash, expand, show_unit
from .analysis import Analysis, Linearization
from .selection import Selection
from .splicing import SignalElement, find_elements

Signals = str | Iterable[str]


def linearize(
    graph: Graph,
    *,
    input: Signals = (),
    open: Signals = (),
    output: Signals = (),
    state: Signals = (),
    loop: Signals = (),
    hold: Mapping[str, Any] = {},
    time: Any = None,
    equilibrium: bool = True,
) -> Linearization:
    """Linearise a graph about an equilibrium. Raises `GraphError`.

    Parameters
    ----------
    input, open
        Signals that an input is added to, and signals that an input takes the place of.
    output
        The outputs; the `state`, if left out.
    state
        Signals to serve as the first states.
    loop
        Signals at which to give margins. Here and for inputs, `signal@block` is only what that block reads.
    hold
        The values of some signals at the equilibrium. The inputs then take whatever values that needs.
    time
        The sources stay as they are at this time, 0 if left out. A state machine stays in the state that a run has
        then, and for a graph with one the default is the end of the run.
    equilibrium
        If false, the operating point is the initial state.
    """
    check_graph(graph)
    check_argument("hold", hold, Mapping, 'a mapping of signals to their values, like {"ref": 1}')
    check_flags(equilibrium=equilibrium)
    signals = {"input": input, "open": open, "output": output, "state": state, "loop": loop}
    for argument, names in signals.items():
        check_argument(argument, names, Iterable, "a signal's name, or a list of them")
    graph.plan.refuse_edited_files()
    analysis = analyse(graph.plan.recipe.make(), signals, hold, time, compiled=False)
    with as_graph_errors(graph.plan.document):
        return analysis.run(equilibrium)


def analyse(plan: Plan, signals: Mapping[str, Signals], hold: Mapping[str, Any], time: Any, compiled: bool) -> Analysis:
    """Set up the analysis of a plan, which it alters. Raises `GraphError`."""
    plan.refuse_devices("Linearise the sim rig.")
    problems = Problems()
    named = dict[str, list[SignalElement]]()
    held = list[tuple[SignalElement, float]]()
    seconds = None
    for argument, names in signals.items():
        with problems.at(Where(f"`{argument}=`")):
            named[argument] = find_elements(plan, [names] if isinstance(names, str) else names)
    for name, value in hold.items():
        with problems.at(Where("`hold=`")):
            held += _held(plan, name, Node.of(value, Where(f"`hold=` {name}")))
    with problems.at(Where("`time=`")):
        seconds = None if time is None else _seconds(plan, Node.of(time, Where("`time=`")))
    problems.raise_any()
    with as_graph_errors(plan.document):
        return Analysis(plan, Selection(named, held), seconds, compiled)


@contextmanager
def as_graph_errors(document: Node) -> Iterator[None]:
    """Raise whatever goes wrong in the analysis of a graph as `GraphError`."""
    problems = Problems()
    with problems.at(Where(document.where.file)), np.errstate(all="ignore"):
        try:
            yield
        except Fault as fault:
            raise Invalid(f"the graph cannot run at or beside its operating point: {fault}") from None
    problems.raise_any()


def _seconds(plan: Plan, node: Node) -> float:
    seconds = read_measure(node, "s")
    if not 0 <= seconds * plan.rate < limits.TICKS:
        raise Invalid(f"expected a time from 0 on that a run could reach, found {seconds:g} s. Correct it.")
    return seconds


def _held(plan: Plan, name: str, node: Node) -> list[tuple[SignalElement, float]]:
    """Each element of a signal, with the value at which it is to be held."""
    parts = find_elements(plan, [name])
    with located(node.where):
        data, units = Param().read(node)
        if np.size(data) not in (1, len(parts)):
            found = f"{name} has {count_of(len(parts), 'value')}, but is given {np.size(data)}"
            raise Invalid(f"{found}. Give one for each.")
        for part, unit in zip(parts, expand(units, len(parts)), strict=True):
            if unit and clash((unit,), (signal_of(part.ref).element_units[part.at],)):
                raise Invalid(f"found {show_unit(unit)}, but {part.name} is in {part.unit or '1'}. Correct the unit.")
    return list(zip(parts, np.broadcast_to(np.ravel(data), len(parts)).tolist(), strict=True))
