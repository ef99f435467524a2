"""Chooses the stretches of a run that a self-test repeats, and how closely their commands must be met."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....runtime.plan import Plan
from ..forms import BuiltForm, Form, SimulatedForm
from ..interface import Export
from ..precision import errors, movement, moves
from ..recorded import Recorder, ticks_to_run

NUMBERS = 256  # in the rows of a stretch, unless that leaves too few
FEWEST_STEPS = 8
MOST_STEPS = 64
MADE_UP_STEPS = 1000
TRIALS = 4
MARGIN = 16  # a tolerance is this many times the effect of rounding every number anew in each step
LOOSEST = 0.01  # as a share of a command's size. Commands are compared until their tolerance would be more


class Stretch(NamedTuple):
    """Some steps from a `tick` on. `start` are the words before them, or None for those of `init`."""

    tick: int
    start: np.ndarray | None
    inputs: np.ndarray
    outputs: np.ndarray
    compared: int  # how many of the steps. The others only must not fail
    tolerance: np.ndarray  # of each output


class Stretches(NamedTuple):
    all: list[Stretch]
    made_up: bool  # the inputs are not those of a simulation


def choose_stretches(code: Export, plan: Plan) -> Stretches:
    """The first steps of a run, those in which the commands move most, and the last. None if every step fails."""
    simulated = SimulatedForm(code)
    inputs, outputs, made_up = _run(code, plan, simulated)
    if not len(outputs):
        return Stretches([], made_up)
    slowest = max(block.period for block in code.internals.controller.plan.blocks)
    fitting = NUMBERS // (inputs.shape[1] + outputs.shape[1])
    steps = min(max(fitting, FEWEST_STEPS, slowest + 1), MOST_STEPS, len(outputs))
    scales = movement(outputs, code.outputs)
    ticks = {0, _liveliest(outputs / scales, steps), len(outputs) - steps}
    form = BuiltForm(code) if code.float32 else simulated
    stretches = []
    for tick in sorted(ticks):
        start = _words_before(simulated, inputs, tick)
        rows = inputs[tick : tick + steps].astype(code.dtype).astype(float)
        stretches.append(_stretch(code, form, tick, start, rows, scales))
    return Stretches([each for each in stretches if len(each.outputs)], made_up)


def _run(code: Export, plan: Plan, form: Form) -> tuple[np.ndarray, np.ndarray, bool]:
    """The rows of the simulation. If that moves no command, or there is none, those of inputs that are made up."""
    width = sum(port.size for port in code.inputs)
    inputs = np.zeros((1, width))
    outputs = form.replay(inputs).outputs
    if not plan.devices:
        recorder = Recorder(plan, code)
        with recorder.simulation:
            recorded, _ = recorder.run(ticks_to_run(plan))
        if len(recorded.outputs):
            inputs, outputs = recorded
            if moves(outputs).any() or not width:
                return inputs, outputs, False
    turns = 1 + np.outer(np.arange(MADE_UP_STEPS), np.linspace(0.02, 0.05, width))
    is_flag = [port.stale for port in code.inputs for _ in port.elements]
    made_up = inputs[-1] + np.where(is_flag, 0, 0.1 * np.sin(turns)).round(4)
    answers = form.replay(made_up).outputs
    if len(answers) < min(FEWEST_STEPS, len(outputs)):  # they trip a check
        return inputs, outputs, bool(plan.devices)
    return made_up, answers, True


def _liveliest(outputs: np.ndarray, steps: int) -> int:
    """Where the most movement begins, after the first stretch if there is room."""
    if len(outputs) < 3 * steps:
        return 0
    travel = np.abs(np.diff(outputs, axis=0)).sum(axis=1).cumsum()
    gains = travel[steps - 1 :] - travel[: len(travel) - steps + 1]
    return steps + int(gains[steps - 1 :].argmax())


def _words_before(form: Form, inputs: np.ndarray, tick: int) -> np.ndarray | None:
    # The row after the last has the rig's answers to that one.
    return form.replay(inputs[: tick + 1], every=max(tick - 1, 1)).samples[min(tick - 1, 1)] if tick else None


def _stretch(
    code: Export, form: Form, tick: int, start: np.ndarray | None, inputs: np.ndarray, scales: np.ndarray
) -> Stretch:
    """A stretch, with commands as far as rounding matters little: a switch may be taken a step apart."""
    replay = form.replay(inputs, start, every=1)
    outputs = replay.outputs
    spread = np.zeros_like(outputs)
    for other in _rounded_otherwise(code, form, start, inputs, replay.samples):
        error = errors(other, outputs)
        spread[: len(error)] = np.maximum(spread[: len(error)], MARGIN * error)
    sizes = np.abs(outputs).max(axis=0, initial=0)
    is_loose = (spread > LOOSEST * np.maximum(scales, sizes)).any(axis=1)
    compared = int(np.append(is_loose, True).argmax())
    least = (1e-5 if code.float32 else 1e-9) * scales + MARGIN * float(np.finfo(code.dtype).eps) * sizes
    tolerance = np.array([float(f"{each:.1e}") for each in spread[:compared].max(axis=0, initial=0) + least])
    return Stretch(tick, start, inputs[: len(outputs)], outputs, compared, tolerance)


def _rounded_otherwise(
    code: Export, form: Form, start: np.ndarray | None, inputs: np.ndarray, samples: np.ndarray
) -> Iterator[np.ndarray]:
    """The commands in double precision, and with each number of the state and the inputs off in its last place."""
    internals = code.internals
    reals = np.setdiff1d(np.arange(internals.whole, len(internals.addresses)), internals.clocks[1])
    fractions = reals[_has_fractions(samples[:, reals])]
    generator = np.random.default_rng(0)

    def near_one(shape: tuple[int, ...]) -> np.ndarray:
        return 1 + 2 * float(np.finfo(code.dtype).eps) * generator.uniform(-1, 1, shape)

    def disturb(words: np.ndarray) -> np.ndarray:
        words[fractions] *= near_one(fractions.shape)
        return words

    yield SimulatedForm(code).replay(inputs, start).outputs
    for _ in range(TRIALS):
        nudged = np.where(_has_fractions(inputs), inputs * near_one(inputs.shape), inputs)
        yield form.replay(nudged, start, disturb=disturb).outputs


def _has_fractions(rows: np.ndarray) -> np.ndarray:
    """Which columns are no flags or counts, which are exact in any build."""
    return (rows != rows.round()).any(axis=0)
