"""From a graph and some of its signals to a linear system and margins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ...runtime import Fault, Graph, GraphError, Invalid, Param, limits
from ...runtime.document import Node, measure
from ...runtime.errors import Problems, Where, count, located
from ...runtime.netlist import OutputRef, signal_of
from ...runtime.plan import Plan
from ...runtime.units import clash, expand, show
from .equilibrium import equilibrium
from .frame import Place, StepFunction
from .margins import Margins, margins, one_at_a_time
from .slopes import slopes
from .system import Quantity, System
from .wires import LinearPort, Spliced, channels, readers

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
    graph.refuse_devices("Linearise the sim rig.")
    problems = Problems()
    named = dict[str, list[LinearPort]]()
    plan = graph.plan.with_params({})
    held = list[tuple[LinearPort, float]]()
    seconds = 0.0
    for option, names in {"input": input, "open": open, "output": output, "state": state, "loop": loop}.items():
        with problems.at(Where(f"--{option}")):
            named[option] = channels(plan, f"--{option}", [names] if isinstance(names, str) else names)
    for name, value in hold.items():
        with problems.at(Where("--hold")):
            held += _held(plan, name, Node.of(value, Where(f"--hold {name}")))
    with problems.at(Where("--time")):
        if not 0 <= (seconds := measure(Node.of(time, Where("--time")), "s")) * plan.rate < limits.TICKS:
            raise Invalid(f"expected a time from 0 on that a run could reach, found {seconds:g} s. Correct it.")
    problems.raise_any()
    with problems.at(Where(plan.document.where.file)), np.errstate(all="ignore"):
        try:
            return _Analysis(plan, named, held, seconds).run(equilibrium)
        except Fault as fault:
            raise Invalid(f"the graph cannot run at or beside its operating point: {fault}") from None
    raise GraphError(problems)


def _held(plan: Plan, name: str, node: Node) -> list[tuple[LinearPort, float]]:
    parts = channels(plan, "--hold", [name])
    with located(node.where):
        data, units = Param().read(node)
        if np.size(data) not in (1, len(parts)):
            raise Invalid(f"{name} has {count(len(parts), 'value')}, but is given {np.size(data)}. Give one for each.")
        for part, unit in zip(parts, expand(units, len(parts)), strict=True):
            if unit and clash((unit,), (signal_of(part.ref).element_units[part.at],)):
                raise Invalid(f"found {show(unit)}, but {part.name} is in {part.unit or '1'}. Correct the unit.")
    return list(zip(parts, np.broadcast_to(np.ravel(data), len(parts)).tolist(), strict=True))


class _Analysis:
    def __init__(
        self, plan: Plan, named: dict[str, list[LinearPort]], held: list[tuple[LinearPort, float]], time: float
    ) -> None:
        self.inputs = named["input"] + named["open"]
        self.loops = named["loop"]
        self.state = named["state"]
        self.outputs = named["output"] or self.state
        _check_distinct(self.inputs, "--input")
        _check_distinct(self.loops, "--loop")
        if self.inputs and not self.outputs:
            raise Invalid("there are inputs but no outputs. Name some with --output or --state.", Where("--input"))
        # To add to a source is to replace it, and the input is then the whole signal and not a change of it.
        self.opened = [each for each in self.inputs if each.from_source or each in named["open"]]
        settable = {each.place for each in self.opened}
        self.fixed = [pair for pair in held if pair[0].place in settable or _is_setting(pair[0])]
        self.goals = [pair for pair in held if pair not in self.fixed]
        fixed = [each for each, _ in self.fixed]
        self.free = [each for each in self.inputs if self.goals and each.place not in {f.place for f in fixed}]
        self.cut = fixed + [each for each in self.opened if each in self.free]
        for each in (each for each in self.loops if each.place in settable | {f.place for f in fixed}):
            raise Invalid(f"{each.name} is cut already, so no loop passes it. Name another.", Where("--loop"))
        for each in (each for each in self.loops if each.from_source):
            raise Invalid(f"{each.name} comes from a source, so no loop passes it. Name another.", Where("--loop"))
        self.shared = {each.ref: readers(plan, each.ref) for each in self.loops if not each.reader}
        self.wires = wires = Spliced(plan, self.inputs + self.loops + fixed, self.cut)

        asked = self.outputs + self.state + self.loops
        wanted = [wires.after(each)[0] for each in asked + self.inputs + [each for each, _ in self.goals]]
        every = [OutputRef(block, port) for block in plan.blocks for port in block.signals]
        shown = wanted if asked else wanted + [wires.seen(ref, "") for ref in every]
        self.frame = StepFunction(wires.plan.running_only(shown, ()), time)
        self.notes: list[str] = []

    def run(self, at_rest: bool) -> Linearization:
        frame = self.frame
        self._check_rates()
        frame.put(self._ports(self.cut, "cut"), 1)
        frame.put(self._ports([each for each, _ in self.fixed], "added"), np.array([value for _, value in self.fixed]))
        x = self._operating_point(at_rest)
        self._open(self.opened, x)

        rows = self.state + self.outputs
        whole = self._system(x, self.inputs, rows, [self.wires.after(each) for each in rows])
        system = whole.relevant(named=len(self.state))
        kept = {each.name for each in system.state}
        if self.state:
            system = system.in_terms_of(list(range(len(self.state))))
            if more := [each.name for each in system.state[len(self.state) :]]:
                self.notes.append(f"The signals named leave out part of the state, so it also has {_some(more)}.")
        system = system.picked(list(range(len(self.inputs))), list(range(len(self.state), len(rows))))
        loop = self._loop(x) if self.loops else None
        found = {each.input[0].name: margins(each) for each in one_at_a_time(loop)} if loop else {}
        dropped = [name for name in frame.names if name not in kept]
        parts = (getattr(system, field.name) for field in fields(System))
        return Linearization(*parts, loop=loop, margins=found, dropped=dropped, notes=list(dict.fromkeys(self.notes)))

    def _ports(self, of: list[LinearPort], name: str) -> list[Place]:
        return [self.wires.port(each, name) for each in of]

    def _check_rates(self) -> None:
        """To open a loop holds its signal over a frame, which must change nothing."""
        frame = self.frame
        if len({block.period for block in frame.running}) > 1:
            self.notes.append(f"The blocks' rates differ, so a step is {frame.dt:g} s, with the inputs held over it.")
        for each in self.loops:
            reading = [block for block in frame.running if self.wires.after(each)[0] in block.refs()]
            if each.ref.block.period < frame.ticks and any(block.period < frame.ticks for block in reading):
                found = f"{each.name} changes faster than the {1 / frame.dt:g} Hz at which all the rates line up"
                cure = "Name a signal that a block of that rate gives or reads."
                raise Invalid(f"{found}, so the loop has no frequency response there. {cure}", Where("--loop"))
            if len(names := [block.name for block in self.shared.get(each.ref, ()) if block in frame.running]) > 1:
                signal = each.ref.block.name if len(each.ref.block.declared.outputs) == 1 else each.ref
                self.notes.append(f"The loop is cut for all of {_some(names)}. For one, write {signal}@{names[-1]}.")

    def _operating_point(self, at_rest: bool) -> np.ndarray:
        frame, n = self.frame, self.frame.size
        if self.goals and not at_rest:
            found = f"{self.goals[0][0].name} can be held only at an equilibrium"
            raise Invalid(f"{found}. Set the initial state, or drop --no-equilibrium.", Where("--hold"))
        frame.connect(self._ports(self.free, "added"), [self.wires.after(each) for each, _ in self.goals])
        point = np.r_[frame.initial, np.zeros(len(self.free))]
        targets = np.array([value for _, value in self.goals])
        restless = [] if at_rest else frame.settle(point)
        for attempt in range(ROUNDS if at_rest else 0):
            rest = equilibrium(frame, point, targets)
            if rest.worst is not None:
                raise self._no_equilibrium(rest.worst, rest.misses[rest.worst])
            if rest.ran:
                self.notes.append("No equilibrium was near the initial state. This one was reached by running.")
            if attempt and (restless or np.allclose(rest.point, point, rtol=1e-9, atol=1e-12)):
                point = rest.point
                break
            point = rest.point
            restless = frame.settle(rest.point)
        if restless:
            self.notes.append(f"{_some(restless)} did not settle, so the result depends on when it is taken.")
        frame.put(self._ports(self.free, "added"), point[n:])
        return point[:n]

    def _no_equilibrium(self, worst: int, miss: float) -> Invalid:
        frame = self.frame
        if worst < frame.size:
            speed = miss * frame.scale[worst] / frame.dt
            found = f"{frame.names[worst]} still changes by {speed:.3g} {frame.units[worst] or 'units'} per s"
        else:
            found = f"{self.goals[worst - frame.size][0].name} stays {abs(miss):.3g} from its --hold"
        cure = "Hold a signal with --hold and free an input with --open, or start nearer to one"
        if self.goals:
            cure = "Hold fewer signals, free more with --open or --input, or look for a limit that is in the way"
        return Invalid(f"found no equilibrium: {found}. {cure}. --no-equilibrium takes the initial state.")

    def _read(self, x: np.ndarray, places: list[Place]) -> np.ndarray:
        self.frame.connect([], places)
        return self.frame(x)[len(x) :]

    def _open(self, wires: list[LinearPort], x: np.ndarray) -> None:
        """Cut some channels, and feed each what it carried."""
        self.frame.put(self._ports(wires, "added"), self._read(x, [self.wires.after(each) for each in wires]))
        self.frame.put(self._ports(wires, "cut"), 1)

    def _loop(self, x: np.ndarray) -> System:
        self._open(self.loops, x)
        back = self._system(x, self.loops, self.loops, [self.wires.before(each) for each in self.loops]).relevant()
        for each, direct, driven, seen in zip(self.loops, back.D, back.B.T, back.C, strict=True):
            if not direct.any() and not seen.any() and not driven.any():
                cure = "Name a signal that is in a loop, and see that nothing in it is at a limit."
                self.notes.append(f"Nothing comes back to {each.name}. {cure}")
        return replace(back, C=-back.C, D=-back.D, output=[each._replace(value=-each.value) for each in back.output])

    def _system(
        self, x: np.ndarray, inputs: list[LinearPort], outputs: list[LinearPort], places: list[Place]
    ) -> System:
        frame = self.frame
        n = len(x)
        added = self._ports(inputs, "added")
        point = np.r_[x, self._read(x, added)]
        frame.connect(added, places)
        value = frame(point)
        (matrix, corners, jumps) = slopes(frame, point)
        causes, effects = (frame.names + [each.name for each in part] for part in (inputs, outputs))
        for row, column in np.argwhere(jumps):
            found = f"{effects[row]} jumps with {causes[column]} at the operating point, so it has no slope"
            raise Invalid(f"{found}. Move off the switch or step with --hold or --set.")
        if corners.any():
            where = _some([causes[column] for column in np.flatnonzero(corners.any(axis=0))])
            self.notes.append(f"The graph is at a corner, such as a limit, in {where}. The two slopes are averaged.")

        matrix[:n] *= frame.scale[:, None]
        matrix[:, :n] /= frame.scale

        def quantities(named: Iterable[tuple[str, str]], at: np.ndarray) -> list[Quantity]:
            return [Quantity(name, unit, value) for (name, unit), value in zip(named, at.tolist(), strict=True)]

        return System(
            *(matrix[:n, :n], matrix[:n, n:], matrix[n:, :n], matrix[n:, n:]),
            dt=frame.dt,
            state=quantities(zip(frame.names, frame.units, strict=True), x * frame.scale),
            input=quantities((each[:2] for each in inputs), point[n:]),
            output=quantities((each[:2] for each in outputs), value[n:]),
            drift=(value[:n] - x) * frame.scale,
        )


def _is_setting(channel: LinearPort) -> bool:
    """Whether to hold it is simply to set it. A block with an initial state is left to find its own way there."""
    return channel.from_source and "x0" not in channel.ref.block.declared.settings


def _check_distinct(named: list[LinearPort], option: str) -> None:
    seen = set[object]()
    for each in named:
        if each.place in seen:
            raise Invalid(f"{each.name} is named twice. Keep one.", Where(option))
        seen.add(each.place)


def _some(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6:,} more" if len(names) > 6 else "")
