"""Hands a block's derivative to the error control. Its compiled form is in engine/compiler/adaptive.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .workspace import SLOPE


def adapt_block(take_rate: Callable[[Any, float, int], None], block: Any, *arguments: Any) -> int:
    """Run `adapt` on a block's derivative."""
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
