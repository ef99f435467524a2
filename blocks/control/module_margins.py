"""The check of an eMOSAIC design: each module's controller against every plant that it may meet."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...runtime import Block, Flag, Invalid, Names, Output, Param, Text, Texts
from ...runtime.authoring import ModuleSymmetric, zero_order_hold
from ...runtime.signal import added_states
from ..common import TICK_ROUNDING
from .module_loops import Filter, Link, Loop, System, close_loop, controller, linked, settled_filter
from .regulator import Regulator, Rest

# The changes that are tried as a cure, the least first: a factor of R, and a divisor of drift.
CURES = ((3, 1), (1, 3), (10, 1), (10, 3), (0.1, 1), (100, 1), (1, 10), (100, 10), (1e3, 1), (0.01, 1), (1e4, 100))
CURES += tuple((10.0**power, divisor) for power in range(4, 17) for divisor in (1, 10))
# A cure must leave at least this margin.
ROOMY = 0.2
# By default a loop must bear this many more ticks of delay, or this time in whole ticks if that is less.
SPARE_TICKS = 2
SPARE_TIME = 0.004  # s
MOST_TICKS = 50
MOST_WAITING = 500  # the values on their way to the plant, each of which is a state of the loop


class Case(NamedTuple):
    """The loop of one module's controller and one plant: that of the module `other`, or a draw of its own."""

    loop: Loop
    module: int
    other: int
    link: Link
    drawn: bool = False
    late: bool = False


class ModuleMargins(Block):
    """Refuses an eMOSAIC design that would be unstable, before it runs.

    margin = the least |1 + L| over frequency, with the loop L broken at each of the plant's inputs in turn

    Each module's settled `kalman` and `lqr` are closed round its own model, round the draws that `identify` gives
    for the uncertainty of its fit, and round each other module, as the weights may be wrong for a while.
    The command acts `latency` late, and is also tried `spare_delay` later, as a fit says little of frequencies
    that its data lacks. The filters' u may be as late as the plant's or not, so both are tried unless `u_from` says.
    A margin of 0.5 allows a gain from 2/3 to 2 times the model's, or 29 deg of lag. An unstable loop has none.
    It knows only the models: not limits, nor a resonance that they leave out.
    """

    y = Output(unit="1", doc="The least margin of all the loops. 0 with `against: none`.")
    against = Text(default="all", choices=("all", "own", "none"), doc="`own` leaves out the other modules.")
    min_margin = Param(default=0, min=0, max=1, doc="A design whose margin is not above this is refused.")
    spare_delay = Param(
        default=None, unit="s", min=0, doc="Delay to bear. Left out, 2 ticks or 4 ms if less. Rounded up."
    )
    latency = Param(default=0, unit="s", min=0, doc="The plant's delay that A and B leave out.")
    u_from = Text(default="either", choices=("either", "applied", "command"), doc="What the filters get as u.")
    A = Param("M", "n", "n", doc="Each module's state matrix.")
    B = Param("M", "n", "m", doc="Each module's input matrix.")
    C = Param("M", "c", "n", default=None, doc="Each module's output matrix, which serves where there is no H.")
    H = Param("p", "n", default=None, doc="The measurement matrix of all modules. With no H or C, the identity.")
    A_draws = Param("M", "s", "n", "n", default=None, doc="Other values of A that fit the data as well.")
    B_draws = Param("M", "s", "n", "m", default=None, doc="The B of each of them.")
    continuous = Flag(default=False, doc="Whether A and B give the state's rate.")
    process_noise = ModuleSymmetric("W", doc="As in `kalman`, for all modules, or by name for each.")
    sensor_noise = ModuleSymmetric("V", doc="Likewise.")
    Q = ModuleSymmetric("X", doc="As in `lqr`, for all modules, or by name for each.")
    R = ModuleSymmetric("U", definite=True, doc="Likewise.")
    drift = Param(default=0, unit="Hz", min=0, max=1e6, doc="As in `kalman`.")
    hold_bias = Flag(default=True, doc="As in `lqr`.")
    estimator = Text(default="kalman", doc="With `predictor`, the regulators act on y itself.")
    modules = Names("M", doc="The modules' names. `model:` takes a whole model file, and sets them.")
    state = Names("n", doc="Names for the elements of x.")
    used = Texts(default=(), doc="The modules to check. Left out, all.")

    def setup(self) -> None:
        self.margin = 0.0
        if self.against == "none":
            return
        design = Design(self)
        worst = design.worst_case()
        self.margin = worst.loop.margin
        if self.margin <= self.min_margin:
            raise Invalid(f"{design.cause(worst)}. {design.cure(worst)}")

    def output(self) -> None:
        self.y = self.margin


class Design:
    """The modules of a `module_margins` block, and the loops that they make."""

    def __init__(self, block: ModuleMargins) -> None:
        self.block = block
        count, n, m = block.B.shape
        self.names = block.modules or [str(i) for i in range(count)]
        self.used = [i for i, name in enumerate(self.names) if name in block.used or not block.used]
        if not self.used or set(block.used) - set(self.names):
            raise Invalid(f"the modules are {', '.join(self.names)}. Choose among them.", param="used")
        if (block.A_draws is None) != (block.B_draws is None):
            raise Invalid("A_draws and B_draws go together. Give both, or neither.")
        H = next(matrix for matrix in (block.H, block.C, np.eye(n)) if matrix is not None)
        self.H = np.broadcast_to(H, (count, *H.shape[-2:]))
        sizes = {"process_noise": n, "sensor_noise": H.shape[-2], "Q": n, "R": m}
        self.matrices = {
            name: ModuleSymmetric.for_each(name, getattr(block, name), count, sizes[name]) for name in sizes
        }
        self.plants = {i: self.plant(i, block.A[i], block.B[i]) for i in self.used}
        spare = min(SPARE_TICKS * block.dt, SPARE_TIME) if block.spare_delay is None else block.spare_delay
        self.spare_ticks = math.ceil(min(spare / block.dt, MOST_TICKS + 1) - TICK_ROUNDING)
        if self.spare_ticks > MOST_TICKS:
            raise Invalid(f"spare_delay is over {MOST_TICKS} ticks. Put the delay in the models.", param="spare_delay")
        self.latency_ticks = round(block.latency / block.dt, 9)
        if self.latency_ticks * m > MOST_WAITING:
            found = f"the latency is over {MOST_WAITING // m} ticks, which is too many to check"
            raise Invalid(f"{found}. Use a lower rate.", param="latency")
        seen = {"either": (False, True), "applied": (True,), "command": (False,)}[block.u_from]
        delays = (self.latency_ticks, self.latency_ticks + self.spare_ticks)
        self.links = sorted({Link(ticks, each and ticks > 0) for ticks in delays for each in seen})
        self.draws = {
            i: [self.plant(i, A, B) for A, B in zip(block.A_draws[i], block.B_draws[i], strict=True)]
            for i in self.used
            if block.A_draws is not None
        }

    def plant(self, module: int, A: np.ndarray, B: np.ndarray) -> System:
        if self.block.continuous:
            A, B = zero_order_hold(A, B, self.block.dt)
        return System.of(A, B, self.H[module])

    def controller(self, module: int, R_factor: float, drift: float) -> System:
        plant = self.plants[module]
        own: Mapping[str, np.ndarray] = {name: each[module] for name, each in self.matrices.items()}
        A, B, Q, R = plant.A, plant.B, own["Q"], R_factor * own["R"]
        identity = np.eye(len(A))
        regulator = Regulator(A, B, Q, R, np.zeros_like(B), [f"x.{i}" for i in range(len(A))])
        rest = Rest(A, B, Q, R, len(added_states(self.block.state or ())))
        u_per_w, _ = rest.response(regulator, identity, self.block.hold_bias)
        if self.block.estimator == "predictor":
            estimator = Filter(A, plant.C, np.linalg.pinv(plant.C), identity[:, :0])
        else:
            per_tick = 2 * math.pi * drift * self.block.dt
            estimator = settled_filter(A, plant.C, own["process_noise"], own["sensor_noise"], per_tick)
        if not np.isfinite(u_per_w).all():
            raise Invalid(f"no finite command holds the module {self.names[module]} still. Check its B.", param="B")
        return controller(estimator, B, regulator.K, u_per_w)

    def cases(self, R_factor: float, drift: float) -> Iterator[Case]:
        for i in self.used:
            own = self.controller(i, R_factor, drift)
            for link in self.links:
                control = linked(own, link)
                late = link.ticks > self.latency_ticks
                for j in self.used if self.block.against == "all" else [i]:
                    yield Case(close_loop(self.plants[j], control), i, j, link, late=late)
                for plant in () if late else self.draws.get(i, ()):
                    yield Case(close_loop(plant, control), i, i, link, drawn=True)

    def worst_case(self) -> Case:
        """The loop with the least margin; of those that are unstable, the one that assumes least."""
        cases = self.cases(1, self.block.drift)
        return min(cases, key=lambda case: (case.loop.margin, case.late, case.drawn, case.other != case.module))

    def roomy_margin(self, R_factor: float, drift: float) -> float:
        """The margin of a changed design, or 0 as soon as it proves to be no cure."""
        least = math.inf
        try:
            for case in self.cases(R_factor, drift):
                least = min(least, case.loop.margin)
                if least <= max(self.block.min_margin, ROOMY):
                    return 0
        except Invalid:  # so extreme an R may have no regulator
            return 0
        return least

    def passes_with_command(self) -> bool:
        """Whether the design passes if the filters get the command with no delay."""
        cases = (case for case in self.cases(1, self.block.drift) if not case.link.seen)
        return all(case.loop.margin > self.block.min_margin for case in cases)

    def cause(self, case: Case) -> str:
        subject = f"the controller of the module {self.names[case.module]}"
        plant = "its own model" if case.other == case.module else f"the plant of {self.names[case.other]}"
        if case.drawn:
            plant = "a model that fits its data as well as its own"
        delays = [f"its latency of {1000 * self.block.latency:g} ms"] * (self.latency_ticks > 0)
        delays += [f"{1000 * self.spare_ticks * self.block.dt:g} ms more delay"] * case.late
        if delays:
            plant += f" with {' and '.join(delays)}{', if u is the late command' * case.link.seen}"
        if case.loop.margin > 0:
            found = f"a margin of {case.loop.margin:.2g} on {plant}"
            return f"{subject} has {found}, but min_margin is {self.block.min_margin:g}"
        rate = cmath.log(case.loop.pole) / self.block.dt
        motion = f"an oscillation of {abs(rate.imag) / (2 * math.pi):.3g} Hz" if rate.imag else "an error"
        return f"{subject} is unstable on {plant}: {motion} doubles every {math.log(2) / rate.real:.2g} s"

    def cure(self, case: Case) -> str:
        """A change of R or drift that passes, and what else would help."""
        otherwise = "learn from a longer log, with more excitation of every input"
        if case.link.seen and self.block.u_from == "either" and self.passes_with_command():
            otherwise = "wire u to the command itself, and give `u_from: command`"
        elif self.latency_ticks and not case.late and not case.drawn and case.other == case.module:
            otherwise = "learn models that hold the delay, with `blockrun identify --order auto` and no latency"
        elif case.late:
            otherwise = "if you have measured that the plant is never so late, lower `spare_delay`"
        elif case.other != case.module:
            otherwise = "if the weights can be trusted to tell the modules apart at once, give `against: own`"
        elif not case.drawn:
            otherwise = "lower min_margin"
        drift = self.block.drift
        for factor, divisor in CURES:
            if margin := self.roomy_margin(factor, drift / divisor):
                R = ", ".join(f"{factor * each:.3g}" for each in self.matrices["R"][case.module].diagonal())
                changes = [f"multiply R by {factor:g}, to [{R}]"] * (factor != 1)
                changes += [f"lower drift to {drift / divisor:.3g} Hz"] * (divisor > 1 and drift > 0)
                return f"For a margin of {margin:.2g}, {' and '.join(changes)}. Or {otherwise}."
        return f"No other R or drift that was tried is enough. Change Q, or {otherwise}."
