"""Finds how long a controller in float32 is good for, where a number grows as it runs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..comparison import Lifetime
from ..forms import BuiltForm, SimulatedForm
from ..interface import Export
from ..recorded import Recorded
from .measures import TOLERANCE, errors, movement, rms
from .words import BlockWords

PRECISION = 2**23  # a float has at least this many steps between a power of two and the next
AGES = [round(1.37 * 2**power) for power in range(14, 34)]  # in ticks. Round ones would be exact in a float
WINDOW = 200  # ticks
PARTS = 4
STEADY = 0.8  # the least growth in a part of the run, over the most


def clock_lifetimes(
    code: Export, built: BuiltForm, rows: Recorded, samples: np.ndarray, words: BlockWords
) -> Iterator[Lifetime]:
    """Start both forms ever later, until the commands or the outputs of a block that reads the time differ."""
    timed = [block for block in words.blocks if block.name in code.timed]
    if not timed:
        return
    simulated = SimulatedForm(code)
    simulated.reset()
    start = simulated.read()
    ticks, times = code.internals.clocks
    watched = np.concatenate([words.outputs(block) for block in timed])
    names = np.array([block.name for block in timed for _ in words.outputs(block)])
    scales = np.concatenate([movement(samples[:, watched]), movement(rows.outputs, code.outputs)])

    def spoilt(age: int) -> np.ndarray:
        start.view(np.int64)[ticks] = age
        start[times] = age * code.period
        replays = [form.replay(rows.inputs[:WINDOW], start, every=1) for form in (built, simulated)]
        found, expected = (np.hstack([each.samples[: len(each.outputs), watched], each.outputs]) for each in replays)
        return (rms(errors(found, expected)) > TOLERANCE * scales) | (len(found) < len(expected))

    anyway = spoilt(0)
    for age in AGES:
        if (lost := spoilt(age) & ~anyway).any():
            blamed = names[lost[: len(names)]].tolist() or code.timed
            # A brief error, such as that of an edge, shows in the window only long after it begins.
            good = min(age / 2, PRECISION) * code.period
            yield from (Lifetime(good, name, "reads the time") for name in dict.fromkeys(blamed))
            return


def growth_lifetimes(code: Export, samples: np.ndarray, every: int, words: BlockWords) -> Iterator[Lifetime]:
    """For each input or state that grows steadily to the end of the run, when a float would blur its steps."""
    ends = np.linspace(len(samples) // 2, len(samples) - 1, PARTS + 1).astype(int)
    if not np.diff(ends).all():
        return
    for block in words.blocks:
        values = samples[ends][:, words.kept(block)]
        steps = np.diff(values, axis=0) / (every * np.diff(ends)[:, None]) * np.sign(values[-1])
        step = steps.mean(axis=0)
        growing = (step > 1e-12 * np.abs(values[-1])) & (steps.min(axis=0) > STEADY * steps.max(axis=0))
        if growing.any():
            is_count = (values == values.round()).all(axis=0) & (step == 1)  # which is exact until it stops
            largest = np.where(is_count, 2 * PRECISION, 2 * TOLERANCE * PRECISION * step)
            more = ((largest - np.abs(values[-1]))[growing] / step[growing]).min()
            yield Lifetime((ends[-1] * every + max(more, 0)) * code.period, block.name, "keeps growing")
