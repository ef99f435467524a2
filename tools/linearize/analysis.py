"""From a graph and some of its signals to a linear system and margins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...runtime import Fault, Graph, GraphError, Invalid, Param, limits
from ...runtime.document import Node, check_argument, check_flags, read_measure
from ...runtime.errors import Problems, Where, count_of, located
from ...runtime.graph import check_graph
from ...runtime.netlist import OutputRef, signal_of
from ...runtime.plan import Plan
from ...runtime.units import clash, expand, show_unit
from .equilibrium import equilibrium
from .margins import Margins, margins, one_at_a_time
from .selection import Selection
from .slopes import slopes
from .splicing import OutputElement, SignalElement, SplicedPlan, find_elements, readers
from .step_function import StepFunction
from .system import Quantity, System

Signals = str | Iterable[str]

ROUNDS = 8  # of settling the bookkeeping and finding the equilibrium, each of which can move the other


@dataclass(frozen=True, eq=False, repr=False)
class Linearization(System):
    """A `System`, with what else was found.

    Attributes
    ----------
    loop
        The loop gain L at the `loop` signals, where the closed loop is inv(I + L) L; None if there are none.
    margins
        For each of their elements, by name.
    dropped
        The states that play no part.
    notes
        What to know before relying on it.
    """

    loop: System | None
    margins: dict[str, Margins]
    dropped: list[str]
    notes: list[str]


def linearize(
    graph: Graph,
    *,
    input: Signals = (),
    open: Signals = (),
    output: Signals = (),
    state: Signals = (),
    loop: Signals = (),
    hold: Mapping[str, Any] = {},
    time: Any = 0,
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
        The sources stay as they are at this time.
    equilibrium
        If false, the operating point is the initial state.
    """
    check_graph(graph)
    check_argument("hold", hold, Mapping, 'a mapping of signals to their values, like {"ref": 1}')
    check_flags(equilibrium=equilibrium)
    graph.plan.refuse_devices("Linearise the sim rig.")
    problems = Problems()
    named = dict[str, list[SignalElement]]()
    plan = graph.plan.with_params({})
    held = list[tuple[SignalElement, float]]()
    seconds = 0.0
    for argument, names in {"input": input, "open": open, "output": output, "state": state, "loop": loop}.items():
        check_argument(argument, names, Iterable, "a signal's name, or a list of them")
        with problems.at(Where(f"`{argument}=`")):
            named[argument] = find_elements(plan, [names] if isinstance(names, str) else names)
    for name, value in hold.items():
        with problems.at(Where("`hold=`")):
            held += _held(plan, name, Node.of(value, Where(f"`hold=` {name}")))
    with problems.at(Where("`time=`")):
        seconds = read_measure(Node.of(time, Where("`time=`")), "s")
        if not 0 <= seconds * plan.rate < limits.TICKS:
            raise Invalid(f"expected a time from 0 on that a run could reach, found {seconds:g} s. Correct it.")
    problems.raise_any()
    with problems.at(Where(plan.document.where.file)), np.errstate(all="ignore"):
        try:
            return _Analysis(plan, Selection(named, held), seconds).run(equilibrium)
        except Fault as fault:
            raise Invalid(f"the graph cannot run at or beside its operating point: {fault}") from None
    raise GraphError(problems)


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


class _Analysis:
    """One linearisation: it splices the plan, finds the operating point, and takes the slopes there."""

    def __init__(self, plan: Plan, signals: Selection, time: float) -> None:
        self.signals = signals
        self.notes: list[str] = []
        self.loop_readers = {each.ref: readers(plan, each.ref) for each in signals.loops if not each.reader}
        fixed = [each for each, _ in signals.fixed]
        self.wires = SplicedPlan(plan, signals.inputs + signals.loops + fixed, signals.cut)
        asked = signals.outputs + signals.state + signals.loops
        goals = [each for each, _ in signals.goals]
        needed = [self.wires.seen(each.ref, each.reader) for each in asked + signals.inputs + goals]
        if not asked:
            needed += [self.wires.seen(OutputRef(block, port), "") for block in plan.blocks for port in block.signals]
        self.function = StepFunction(self.wires.plan.running_only(needed, ()), time)

    def run(self, at_rest: bool) -> Linearization:
        signals = self.signals
        self._check_rates()
        self.function.put(self.wires.ports(signals.cut, "cut"), 1)
        for each, value in signals.fixed:
            self.function.put(self.wires.ports([each], "added"), value)
        x = self._operating_point(at_rest)
        self._open(signals.opened, x)

        system, dropped = self._from_inputs_to_outputs(x)
        loop = self._loop(x) if signals.loops else None
        found = {each.input[0].name: margins(each) for each in one_at_a_time(loop)} if loop else {}
        notes = list(dict.fromkeys(self.notes))
        return Linearization(**vars(system), loop=loop, margins=found, dropped=dropped, notes=notes)

    def _from_inputs_to_outputs(self, x: np.ndarray) -> tuple[System, list[str]]:
        """The system in terms of the named state, and the names of the states that play no part in it."""
        inputs = self.signals.inputs
        named = len(self.signals.state)
        rows = self.signals.state + self.signals.outputs
        system = self._system(x, inputs, rows, self.wires.after(rows)).relevant(named)
        kept = {each.name for each in system.state}
        if named:
            system = system.in_terms_of(list(range(named)))
            if more := [each.name for each in system.state[named:]]:
                self.notes.append(f"The signals named leave out part of the state, so it also has {_some(more)}.")
        system = system.picked(list(range(len(inputs))), list(range(named, len(rows))))
        return system, [name for name in self.function.names if name not in kept]

    def _check_rates(self) -> None:
        """Refuse a loop signal that changes within a step, since to open the loop holds it over one."""
        function = self.function
        if len({block.period for block in function.running}) > 1:
            self.notes.append(
                f"The blocks' rates differ, so a step is {function.dt:g} s, with the inputs held over it."
            )
        for each in self.signals.loops:
            reading = [block for block in function.running if self.wires.seen(each.ref, each.reader) in block.refs()]
            if each.ref.block.period < function.ticks and any(block.period < function.ticks for block in reading):
                found = f"{each.name} changes faster than the {1 / function.dt:g} Hz at which all the rates line up"
                cure = "Name a signal that a block of that rate gives or reads."
                raise Invalid(f"{found}, so the loop has no frequency response there. {cure}", Where("`loop=`"))
            names = [block.name for block in self.loop_readers.get(each.ref, ()) if block in function.running]
            if len(names) > 1:
                signal = each.ref.block.name if len(each.ref.block.declared.outputs) == 1 else each.ref
                self.notes.append(f"The loop is cut for all of {_some(names)}. For one, write {signal}@{names[-1]}.")

    def _operating_point(self, at_rest: bool) -> np.ndarray:
        """The state to linearise about. The free inputs are left at their values there."""
        function = self.function
        goals = self.signals.goals
        if goals and not at_rest:
            found = f"{goals[0][0].name} can be held only at an equilibrium"
            raise Invalid(f"{found}. Set the initial state, or drop `equilibrium=False`.", Where("`hold=`"))
        free = self.wires.ports(self.signals.free, "added")
        function.connect(free, self.wires.after([each for each, _ in goals]))
        point = np.r_[function.initial, np.zeros(len(free))]
        if at_rest:
            point, unsettled = self._come_to_rest(point)
        else:
            unsettled = function.settle(point)
        if unsettled:
            self.notes.append(f"{_some(unsettled)} did not settle, so the result depends on when it is taken.")
        function.put(free, point[function.size :])
        return point[: function.size]

    def _come_to_rest(self, point: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """An equilibrium at which the bookkeeping has settled too, and the names of any that has not."""
        targets = np.array([value for _, value in self.signals.goals])
        unsettled = []
        for attempt in range(ROUNDS):
            rest = equilibrium(self.function, point, targets)
            if rest.worst is not None:
                raise self._no_equilibrium(rest.worst, rest.misses[rest.worst])
            if rest.ran:
                self.notes.append("No equilibrium was near the initial state. This one was reached by running.")
            unmoved = np.allclose(rest.point, point, rtol=1e-9, atol=1e-12)
            point = rest.point
            if attempt and (unsettled or unmoved):
                break
            unsettled = self.function.settle(point)
        return point, unsettled

    def _no_equilibrium(self, worst: int, miss: float) -> Invalid:
        function = self.function
        if worst < function.size:
            speed = miss * function.scale[worst] / function.dt
            found = f"{function.names[worst]} still changes by {speed:.3g} {function.units[worst] or 'units'} per s"
        else:
            found = f"{self.signals.goals[worst - function.size][0].name} stays {abs(miss):.3g} from its `hold=`"
        cure = "Hold a signal with `hold=` and free an input with `open=`, or start nearer to one"
        if self.signals.goals:
            cure = "Hold fewer signals, free more with `open=` or `input=`, or look for a limit that is in the way"
        return Invalid(f"found no equilibrium: {found}. {cure}. `equilibrium=False` takes the initial state.")

    def _read(self, x: np.ndarray, elements: list[OutputElement]) -> np.ndarray:
        self.function.connect([], elements)
        return self.function(x)[len(x) :]

    def _open(self, opened: list[SignalElement], x: np.ndarray) -> None:
        """Cut some signals, and feed each what it carried."""
        self.function.put(self.wires.ports(opened, "added"), self._read(x, self.wires.after(opened)))
        self.function.put(self.wires.ports(opened, "cut"), 1)

    def _loop(self, x: np.ndarray) -> System:
        """The loop gain, with the loops opened at x."""
        loops = self.signals.loops
        self._open(loops, x)
        back = self._system(x, loops, loops, self.wires.before(loops)).relevant()
        for each, direct, driven, seen in zip(loops, back.D, back.B.T, back.C, strict=True):
            if not direct.any() and not seen.any() and not driven.any():
                cure = "Name a signal that is in a loop, and see that nothing in it is at a limit."
                self.notes.append(f"Nothing comes back to {each.name}. {cure}")
        return replace(back, C=-back.C, D=-back.D, output=[each._replace(value=-each.value) for each in back.output])

    def _system(
        self, x: np.ndarray, inputs: list[SignalElement], outputs: list[SignalElement], elements: list[OutputElement]
    ) -> System:
        """The linear system at x from `inputs` to `outputs`, whose values are read at `elements`."""
        function = self.function
        n = len(x)
        added = self.wires.ports(inputs, "added")
        point = np.r_[x, self._read(x, added)]
        function.connect(added, elements)
        value = function(point)
        matrix, corners, jumps = slopes(function, point)
        causes = function.names + [each.name for each in inputs]
        effects = function.names + [each.name for each in outputs]
        if jumps.any():
            row, column = np.argwhere(jumps)[0]
            found = f"{effects[row]} jumps with {causes[column]} at the operating point, so it has no slope"
            raise Invalid(f"{found}. Move off the switch or step with `hold=` or a param.")
        if corners.any():
            where = _some([causes[column] for column in np.flatnonzero(corners.any(axis=0))])
            self.notes.append(f"The graph is at a corner, such as a limit, in {where}. The two slopes are averaged.")

        matrix[:n] *= function.scale[:, None]
        matrix[:, :n] /= function.scale
        return System(
            A=matrix[:n, :n],
            B=matrix[:n, n:],
            C=matrix[n:, :n],
            D=matrix[n:, n:],
            dt=function.dt,
            state=list(map(Quantity, function.names, function.units, (x * function.scale).tolist())),
            input=_quantities(inputs, point[n:]),
            output=_quantities(outputs, value[n:]),
            drift=(value[:n] - x) * function.scale,
        )


def _quantities(elements: list[SignalElement], values: np.ndarray) -> list[Quantity]:
    return [Quantity(each.name, each.unit, value) for each, value in zip(elements, values.tolist(), strict=True)]


def _some(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6:,} more" if len(names) > 6 else "")
