"""Decides whether float32 spoils a controller."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from ....runtime import GraphError
from ....runtime.errors import Problem
from ....runtime.netlist import Instance
from ....runtime.plan import Plan
from ...printing import show_demand, show_score
from ..comparison import Comparison, Difference, Lifetime, show_time
from ..forms import BuiltForm, SimulatedForm
from ..interface import Export
from ..recorded import MOST_TICKS, Recorded, ticks_to_run
from .blame import blame, stride
from .lifetimes import clock_lifetimes, growth_lifetimes
from .loop import Loop, Run, run_simulation
from .measures import TOLERANCE, columns_of, errors, forgiving_errors, lasting, movement, moves, rms
from .words import BlockWords

NUDGE = TOLERANCE / 10  # as a share of a command's movement, a noise that does no harm
MARGIN = 3  # a difference counts if it is this many times what that noise makes
FOREVER = 3600  # s, the least that a graph which runs for ever must be good for
CHAOTIC = 0.25  # a loop that scatters by more can hide anything


def untested(code: Export, why: str = "the rig has devices, and nothing simulates them") -> Comparison:
    out_of_range = BlockWords(code.internals).out_of_range()
    return Comparison(cut_short=why, out_of_range=tuple(block.name for block in out_of_range))


def compare(code: Export, plan: Plan) -> Comparison:
    """Run a plan with its export in float32. Raises `GraphError`, which names the block, if that is spoilt."""
    built = BuiltForm(code)
    expected = run_simulation(code, plan, ticks_to_run(plan))
    if not len(expected.rows.outputs):
        return untested(code, "the simulation fails in its first tick")
    with np.errstate(all="ignore"):
        return _Trial(code, plan, built, expected).comparison()


class _Trial:
    def __init__(self, code: Export, plan: Plan, built: BuiltForm, expected: Run) -> None:
        self._code = code
        self._plan = plan
        self._built = built
        self._expected = expected
        self._rows = expected.rows
        self._ticks = len(expected.rows.outputs)
        self._words = BlockWords(code.internals)
        self._loop = Loop(code, plan)
        self._periods = {block.period for block in self._words.blocks}
        self._ports = code.outputs + code.inputs
        self._scales = movement(_joined(self._rows), self._ports)

    def comparison(self) -> Comparison:
        code = self._code
        found = self._loop.run_built(self._built, self._ticks)
        if symptom := next(self._symptoms(found), None):
            block, cure = blame(code, self._built, self._rows, self._words)
            _refuse(block, f"{symptom}. {cure}")

        every = stride(self._ticks)
        samples = SimulatedForm(code).replay(self._rows.inputs, every=every).samples
        lifetimes = [*clock_lifetimes(code, self._built, self._rows, samples, self._words)]
        lifetimes += growth_lifetimes(code, samples, every, self._words)
        self._refuse_short_lives(lifetimes)

        kept = [each.name for each in self._loop.measured if each.holds(found.values[each.name])]
        measured = {each.name for each in self._loop.measured}
        differences = dict(self._differences(found.rows.outputs))
        return Comparison(
            seconds=self._ticks * code.period,
            cut_short=self._why_cut_short(),
            differences=differences,
            excused=tuple(name for name, each in differences.items() if each.share > TOLERANCE),
            bounds=tuple(kept),
            unchecked_bounds=tuple(each.name for each in self._loop.bounded if each.name not in measured),
            unexcited=tuple(dict.fromkeys(self._unexcited(samples))),
            lifetimes=tuple(sorted(lifetimes)),
            out_of_range=tuple(block.name for block in self._words.out_of_range()),
        )

    def _refuse_short_lives(self, lifetimes: list[Lifetime]) -> None:
        """Refuse the first block that would not last for the part of the graph's duration that was not run."""
        ticks = self._plan.ticks or 0
        duration = FOREVER if ticks == np.inf else ticks * self._code.period
        for seconds, name, cause in lifetimes:
            if self._ticks < ticks and not self._expected.fault and seconds < duration:
                block = next(block for block in self._words.blocks if block.name == name)
                found = f"it {cause}, and is good for about {show_time(seconds)}, less than the graph's duration"
                _refuse(block, f"{found}. Make that number wrap, or shorten `duration`")

    def _symptoms(self, found: Run) -> Iterator[str]:
        """What is wrong with a run in float32."""
        if found.fault:
            at = len(found.rows.outputs) * self._code.period
            yield f"the run then stops at {at:g} s ({str(found.fault).splitlines()[0].rstrip('.')})"
        for metric in self._loop.measured:
            value = found.values[metric.name]
            if metric.holds(self._expected.values[metric.name]) and not metric.holds(value):
                yield f"{metric.name} is then {show_score(metric, value)}, and {show_demand(metric, value)}"
        shares = self._shares(found.rows)
        if shares.max() > TOLERANCE and (spoilt := (shares > TOLERANCE) & self._is_no_scatter(shares)).any():
            column = spoilt.argmax()
            name = [port.signal + element for port in self._ports for element in port.elements][column]
            error = rms(errors(_joined(found.rows), _joined(self._rows)))[column]
            share = f"{100 * error / self._scales[column]:.3g} % of its movement"
            yield f"{name} then differs from the simulation by {share}, where {100 * TOLERANCE:g} % is allowed"

    def _is_no_scatter(self, shares: np.ndarray) -> np.ndarray:
        """Which differences are beyond those that any small change makes, as by tipping an encoder's count."""
        replayed = self._built.replay(self._rows.inputs)
        width = self._rows.outputs.shape[1]
        error = forgiving_errors(replayed.outputs, self._rows.outputs, self._periods)
        replay_share = (lasting(error) / self._scales[:width]).max()
        noise = np.random.default_rng(0).normal(0, NUDGE * self._scales[:width], (self._ticks, width))
        nudged = self._loop.run_nudged(noise)
        scatter = np.full(len(shares), np.inf) if nudged.fault else MARGIN * self._shares(nudged.rows)
        is_replay_spoilt = bool(replayed.fault) or replay_share > TOLERANCE
        return (shares > scatter) | (scatter > CHAOTIC) & is_replay_spoilt

    def _shares(self, rows: Recorded) -> np.ndarray:
        return lasting(forgiving_errors(_joined(rows), _joined(self._rows), self._periods)) / self._scales

    def _differences(self, outputs: np.ndarray) -> Iterator[tuple[str, Difference]]:
        error = errors(outputs, self._rows.outputs)
        shares = rms(error) / self._scales[: error.shape[1]]
        for port, columns in columns_of(self._code.outputs).items():
            largest = error[:, columns].max(axis=0)
            unit = port.units[largest.argmax()]
            yield port.signal, Difference(float(largest.max()), float(shares[columns].max()), unit)

    def _unexcited(self, samples: np.ndarray) -> Iterator[str]:
        moving = moves(_joined(self._rows))
        for port, columns in columns_of(self._ports).items():
            if not port.stale and not moving[columns].any():
                yield port.signal
        for block in self._words.blocks:
            own = samples[:, self._words.outputs(block)]
            if own.size and any(block.refs()) and not np.ptp(own, axis=0).any():
                yield block.name

    def _why_cut_short(self) -> str:
        if self._expected.fault:
            return "which then stops with a fault"
        if self._ticks == self._plan.ticks:
            return ""
        return f"{MOST_TICKS:,} ticks, which is the most that an export runs"


def _joined(rows: Recorded) -> np.ndarray:
    return np.hstack([rows.outputs, rows.inputs])


def _refuse(block: Instance, found: str) -> NoReturn:
    message = f"float32 would spoil {block.name}: {found}. Or export in double precision."
    raise GraphError([Problem(block.where, message)])
