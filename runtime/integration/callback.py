"""Hands a block's derivative to the error control. A tick has its own form of this, in engine/numba_adaptive.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .workspace import SLOPE


def adapt_block(take_rate: Callable[[Any, float, int], None], block: Any, *arguments: Any) -> int:
    """`adapt`, for a block's derivative."""
    # As globals these would go into the cache key of every plant's kernel, which uses neither.
    import random

    from .adaptive import adapt

    numpys = np.random.get_state()
    pythons = random.getstate()
    take_rate(block, block.t, SLOPE)
    if random.getstate() == pythons and all(map(np.array_equal, np.random.get_state(), numpys)):
        return adapt(lambda t, row: take_rate(block, t, row), *arguments)

    def with_held_draws(t: float, row: int) -> None:
        """Draws hold over the tick, as a Gaussian's do, or no step would be accurate. Only Python code can draw."""
        np.random.set_state(numpys)
        random.setstate(pythons)
        take_rate(block, t, row)

    return adapt(with_held_draws, *arguments)
