"""Integrates a block over one tick: in its usual Runge-Kutta steps, and under error control once one of them fails."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .explicit import NODES, begin_stage, finish, is_smooth_enough
from .workspace import ALLOWANCE, RELATIVE_FLOOR, RESULT, SLOPE, STAGES, TOLERANCE, X, copy_row, faded

# take_rate(block, t, row) is a `Derivative` of the block.
TakeRate = Callable[[Any, float, int], None]


def begin_tick(work: np.ndarray, x: np.ndarray, allowance: np.ndarray, tolerance: float, least_size: float) -> None:
    """Put the state into X, and renew the `allowance`, which is the tolerance times each state's recent size."""
    for i in range(len(x)):
        allowance[i] = faded(allowance[i], tolerance * (abs(x[i]) + least_size))
        work[X, i] = x[i]
        work[ALLOWANCE, i] = allowance[i]
        work[TOLERANCE, i] = tolerance + RELATIVE_FLOOR


def take_steps(take_rate: TakeRate, block: Any, work: np.ndarray, jumps: np.ndarray, matrix: np.ndarray) -> int:
    """Move X on by the block's `dt`, in its `substeps`. Gives a state that could not be followed, or else -1."""
    h = block.dt / block.substeps
    for step in range(block.substeps):
        begin_stage(work, 0, h)
        for stage in range(len(NODES)):
            take_rate(block, block.t + h * (step + NODES[stage]), STAGES + stage)
            if stage + 1 < len(NODES):  # in this turn of the loop, while the rate is still in registers
                begin_stage(work, stage + 1, h)
        if not (finish(work, h) or is_smooth_enough(work, h)):
            rest = block.t + h * step, h, block.substeps - step, block.max_steps
            return adapt_block(take_rate, block, work, jumps, matrix, *rest)
        copy_row(work, X, RESULT)
    return -1


def adapt_block(take_rate: TakeRate, block: Any, *arguments: Any) -> int:
    """Run `adapt` on a block's derivative. Its compiled form is in engine/compiler/adaptive.py."""
    # As globals these would go into the cache key of every plant's kernel, which uses neither.
    import random

    from .adaptive import adapt

    numpy_state = np.random.get_state()
    python_state = random.getstate()
    take_rate(block, block.t, SLOPE)
    if random.getstate() == python_state and all(map(np.array_equal, np.random.get_state(), numpy_state)):
        return adapt(lambda t, row: take_rate(block, t, row), *arguments)

    def with_held_draws(t: float, row: int) -> None:
        """Take the rate with the same random draws each time, or no step would be accurate. Only Python can draw."""
        np.random.set_state(numpy_state)
        random.setstate(python_state)
        take_rate(block, t, row)

    return adapt(with_held_draws, *arguments)
