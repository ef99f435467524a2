"""From a graph and some of its signals to a linear system and margins."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...runtime import Fault, Invalid, Latency
from ...runtime.document import Node
from ...runtime.errors import Where
from ...runtime.netlist import OutputRef, has_beside
from ...runtime.plan import Plan, return_path
from ..printing import show_some
from .equilibrium import equilibrium
from .jacobian import clear_conserved, jacobian_at
from .loop_rates import LoopRate, loop_rate
from .machines import MOST_RUN_TICKS, machine_states, time_to_run
from .margins import Margins, margins, one_at_a_time
from .periodic import periodic_margins
from .selection import Selection
from .splicing import OutputElement, SignalElement, SplicedPlan, readers
from .step_function import StepFunction
from .system import Quantity, System

ROUNDS = 8  # of settling the bookkeeping and finding the equilibrium, each of which can move the other
MOST_SAMPLES = 500  # of a loop's signal, in the period of a slower block in that loop


@dataclass(frozen=True, eq=False, repr=False)
class Linearization(System):
    """A `System`, with what else was found.

    Attributes
    ----------
    loop
        The loop gain L at the `loop` signals, where the closed loop is inv(I + L) L; None if there are none, or if
        one changes faster than a block in its loop.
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


class Analysis:
    """One linearisation: it splices the plan, finds the operating point, and takes the slopes there."""

    def __init__(self, plan: Plan, signals: Selection, time: float | None, compiled: bool) -> None:
        self.signals = signals
        self.notes: list[str] = []
        self.unlooped: list[str] = []  # the loop signals to which nothing comes back
        self.loop_readers = {each.ref: readers(plan, each.ref) for each in signals.loops if not each.reader}
        fixed = [each for each, _ in signals.fixed]
        spliced = signals.inputs + signals.loops + fixed
        states = machine_states(plan, spliced)
        self.wires = SplicedPlan(plan, spliced + [each.flag for each in states], signals.cut)
        asked = signals.outputs + signals.state + signals.loops
        goals = [each for each, _ in signals.goals]
        needed = [self.wires.seen(each.ref, each.reader) for each in asked + signals.inputs + goals]
        if not asked:
            needed += [self.wires.seen(OutputRef(block, port), "") for block in plan.blocks for port in block.signals]
        running = self.wires.plan.running_only(needed, ())
        self._refuse_continuous_loops(running)
        self._refuse_cut_anti_windup(running)
        self.states = [each for each in states if self.wires.seen(each.flag.ref, "").block not in running.idle]
        self.flags = [each.flag for each in self.states]
        self.mode = ""  # the states in which the machines are held, in words
        if self.states:
            time = time_to_run(plan, self.flags[0].ref.block.name, time)
        self.function = StepFunction(running, time or 0.0, compiled)
        self._rates: dict[tuple[SignalElement, ...], LoopRate] = {}

    def retune(self, overrides: dict[str, Node]) -> bool:
        """Start again with other params. Returns False if they need a new plan, and this must then be dropped."""
        self.notes = []
        self.unlooped = []
        return self.function.retune(overrides)

    def _refuse_continuous_loops(self, plan: Plan) -> None:
        """Refuse a loop signal inside a continuous system. To open it would hold it over a tick, and add a lag."""
        for system in plan.systems:
            for each in self.signals.loops:
                if self.wires.splices[each.ref, each.reader] in system.members:
                    found = f"{each.name} is a continuous signal inside {system.block.name}, so it has no samples"
                    cure = "Name the command that enters the system, or what a controller reads, as signal@block."
                    raise Invalid(f"{found} to open the loop at. {cure}", Where("`loop=`"))

    def _refuse_cut_anti_windup(self, plan: Plan) -> None:
        """Refuse a loop that is opened between a block's command and its reading of what was applied.

        The block would take the cut for saturation, and the margins would be those of its anti-windup as well.
        """
        for block in plan.blocks:
            fields = block.declared.of_kind(Latency).values()
            for field in (each for each in fields if each.port in block.wires and block not in plan.idle):
                path = return_path(block, field)
                for each in self.signals.loops:
                    if self.wires.splices[each.ref, each.reader] in path:
                        found = f"{each.name} comes back as {block.name}.{field.port}"
                        cure = f"Name the wire into the plant, as signal@block, or what {block.name} measures."
                        raise Invalid(f"{found}, so a cut there opens its anti-windup. {cure}", Where("`loop=`"))

    def run(self, at_rest: bool) -> Linearization:
        self._note_rates_and_readers()
        x = self._open_at_operating_point(at_rest)
        system, dropped = self._from_inputs_to_outputs(x)
        loop, found = self._loops(x) if self.signals.loops else (None, {})
        cure = "Name a signal that is in a loop, and see that nothing in it is at a limit."
        self.notes += [f"Nothing comes back to {name}. {cure}" for name in self.unlooped]
        notes = list(dict.fromkeys(self.notes))
        return Linearization(**vars(system), loop=loop, margins=found, dropped=dropped, notes=notes)

    def margins_only(self) -> dict[str, Margins]:
        return self._loops(self._open_at_operating_point(at_rest=True))[1]

    def _open_at_operating_point(self, at_rest: bool) -> np.ndarray:
        """Find the operating point, cut the opened signals there, and return its state."""
        signals = self.signals
        self.function.put(self.wires.ports(signals.cut, "cut"), 1)
        for each, value in signals.fixed:
            self.function.put(self.wires.ports([each], "added"), value)
        if self.states:
            self._hold_machines()
        x = self._operating_point(at_rest)
        self._open(signals.opened, x)
        return x

    def _hold_machines(self) -> None:
        """Start from where a run gets to, and keep each machine in the state that it has there."""
        function = self.function
        flags = function.run_up(self.wires.after(self.flags))
        function.put(self.wires.ports(self.flags, "added"), flags)
        function.put(self.wires.ports(self.flags, "cut"), 1)
        active = [state.words for state, flag in zip(self.states, flags, strict=True) if flag]
        self.mode = f"with {show_some(active)}, as at {function.time:g} s of a run without noise"
        self.notes.append(f"This is {self.mode}. For another state, give another `time=`.")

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
                self.notes.append(f"The signals named leave out part of the state, so it also has {show_some(more)}.")
        system = system.picked(list(range(len(inputs))), list(range(named, len(rows))))
        return system, [name for name in self.function.names if name not in kept]

    def _note_rates_and_readers(self) -> None:
        function = self.function
        if len({block.period for block in function.running}) > 1:
            self.notes.append(
                f"The blocks' rates differ, so a step is {function.dt:g} s, with the inputs held over it."
            )
        for ref in dict.fromkeys(each.ref for each in self.signals.cut + self.signals.opened + self.signals.loops):
            beside = {OutputRef(ref.block, port) for port in ref.block.declared.outputs if has_beside(ref, port)}
            for block in function.running:
                if read := beside.intersection(block.refs()):
                    found = f"{block.name} still reads {read.pop()}, which acts within each tick, beside {ref}"
                    self.notes.append(f"{found}. For the plant alone, feed it from a `constant`.")
        for each in self.signals.loops:
            names = [block.name for block in self.loop_readers.get(each.ref, ()) if block in function.running]
            if len(names) > 1:
                signal = each.ref.block.name if len(each.ref.block.declared.outputs) == 1 else each.ref
                self.notes.append(
                    f"The loop is cut for all of {show_some(names)}. For one, write {signal}@{names[-1]}."
                )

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
            point, unsettled = self._rest_from_either_start(point)
        else:
            unsettled = function.settle(point)
        if unsettled:
            self.notes.append(f"{show_some(unsettled)} did not settle, so the result depends on when it is taken.")
        function.put(free, point[function.size :])
        return point[: function.size]

    def _rest_from_either_start(self, point: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Seek rest from the initial state, and else from that of a run, in which a servo starts where its joint is."""
        function = self.function
        try:
            return self._come_to_rest(point)
        except Invalid:
            if self.states or function.time * function.plan.rate > MOST_RUN_TICKS:
                raise
            with suppress(Fault, Invalid):
                stepped = function(point)[: function.size]
                function.run_up([])
                if not np.allclose(function.initial, stepped):
                    return self._come_to_rest(np.r_[function.initial, point[function.size :]])
            raise

    def _come_to_rest(self, point: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """An equilibrium at which the bookkeeping has settled too, and the names of any that has not."""
        targets = np.array([value for _, value in self.signals.goals])
        unsettled = []
        for attempt in range(ROUNDS):
            rest = equilibrium(self.function, point, targets)
            if rest.worst is not None:
                raise self._no_equilibrium(rest.worst, rest.residuals[rest.worst])
            if rest.ran:
                self.notes.append("No equilibrium was near the initial state. This one was reached by running.")
            if attempt and (unsettled or np.allclose(rest.point, point, rtol=1e-9, atol=1e-12)):
                return rest.point, unsettled
            point = rest.point
            before = self.function(point)
            unsettled = self.function.settle(point)
            if np.array_equal(self.function(point), before):
                break
        return point, unsettled

    def _no_equilibrium(self, worst: int, residual: float) -> Invalid:
        function = self.function
        if worst < function.size:
            speed = residual * function.scale[worst] / function.dt
            found = f"{function.names[worst]} still changes by {speed:.3g} {function.units[worst] or 'units'} per s"
        else:
            found = f"{self.signals.goals[worst - function.size][0].name} stays {abs(residual):.3g} from its `hold=`"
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

    def _loops(self, x: np.ndarray) -> tuple[System | None, dict[str, Margins]]:
        """The loop gain, if the loops have one, and the margins of each. The step becomes that of the loops' blocks."""
        loops = self.signals.loops
        if self._set_rate_for(loops).samples == 1:
            loop = self._loop_gain(x, loops)
            return loop, {each.input[0].name: margins(self._note_if_open(each)) for each in one_at_a_time(loop)}
        return None, {each.name: self._margins_alone(x, each) for each in loops}

    def _set_rate_for(self, loops: list[SignalElement]) -> LoopRate:
        """Make the function's step that of the blocks in these loops, and return their rate."""
        key = tuple(loops)
        if key not in self._rates:
            cut = self.signals.cut + self.signals.opened + self.flags
            self._rates[key] = loop_rate(self.wires, loops, cut, self.function.period)
        rate = self._rates[key]
        self.function.ticks = rate.ticks
        if rate.ticks < self.function.period:
            names = show_some([each.name for each in loops])
            self.notes.append(f"The loop at {names} is analysed at its own rate, {1 / self.function.dt:g} Hz.")
        return rate

    def _margins_alone(self, x: np.ndarray, signal: SignalElement) -> Margins:
        samples = self._set_rate_for([signal]).samples
        if samples == 1:
            return margins(self._note_if_open(self._loop_gain(x, [signal])))
        found = f"{signal.name} changes {samples:,} times in the {self.function.dt:g} s in which its loop repeats"
        cure = "Open the slower loop with `open=`, or name a slower signal"
        if samples > MOST_SAMPLES:
            raise Invalid(f"{found}, and the limit is {MOST_SAMPLES}. {cure}.", Where("`loop=`"))
        self.notes.append(f"{found}, so it has gain and phase margins but no frequency response. {cure}, to get one.")
        closed = self._system(x, [signal], [signal], self.wires.before([signal]), samples).relevant()
        return periodic_margins(self._note_if_open(closed))

    def _note_if_open(self, loop: System) -> System:
        """Add a single loop to `unlooped` if nothing comes back in it, and return it."""
        if not loop.state and not loop.D.any():
            self.unlooped.append(loop.input[0].name)
        return loop

    def _loop_gain(self, x: np.ndarray, loops: list[SignalElement]) -> System:
        """The loop gain at x. The loops are opened for it, and closed again."""
        added = self.wires.ports(loops, "added")
        before = self._read(x, added)
        self._open(loops, x)
        back = self._system(x, loops, loops, self.wires.before(loops)).relevant()
        self.function.put(self.wires.ports(loops, "cut"), 0)
        self.function.put(added, before)
        return replace(back, C=-back.C, D=-back.D, output=[each._replace(value=-each.value) for each in back.output])

    def _system(
        self,
        x: np.ndarray,
        inputs: list[SignalElement],
        outputs: list[SignalElement],
        elements: list[OutputElement],
        samples: int = 1,
    ) -> System:
        """The linear system at x from `inputs` to `outputs`, whose values are read at `elements`.

        Each of them comes `samples` times in a step.
        """
        function = self.function
        n = len(x)
        added = self.wires.ports(inputs, "added")
        point = np.r_[x, np.tile(self._read(x, added), samples)]
        function.connect(added, elements, samples)
        inputs = inputs * samples
        outputs = outputs * samples
        value = function(point)
        jacobian = jacobian_at(function, point)
        matrix, corners, jumps, _ = jacobian
        causes = function.names + [each.name for each in inputs]
        effects = function.names + [each.name for each in outputs]
        if jumps.any():
            row, column = np.argwhere(jumps)[0]
            found = f"{effects[row]} jumps with {causes[column]} at the operating point, so it has no slope"
            raise Invalid(f"{found}. Move off the switch or step with `hold=` or a param.")
        if corners.any():
            where = show_some([causes[column] for column in np.flatnonzero(corners.any(axis=0))])
            self.notes.append(f"The graph is at a corner, such as a limit, in {where}. The two slopes are averaged.")

        clear_conserved(jacobian, x)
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
