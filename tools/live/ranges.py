"""How far a slider goes: its range in `tunable`, less any end from which the graph would not start."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from decimal import Decimal

LEAST_STEPS = 100


def slider_step(low: float, high: float) -> float:
    """The greatest power of ten that gives the range enough steps."""
    return float(f"1e{math.floor(math.log10((high - low) / LEAST_STEPS) + 1e-9)}")


async def farthest(end: float, present: float, step: float, starts: Callable[[float], Awaitable[bool]]) -> float:
    """The value between `present` and `end` that is nearest to `end`, and from which the graph `starts`.

    It tries round numbers, a digit at a time. Halving would miss the whole numbers that some params must be.
    """
    if await starts(end):
        return end
    bad = Decimal(repr(end))
    good = Decimal(repr(present))
    for size in (Decimal(repr(step)) * times for times in (100, 10, 1)):
        low, high = sorted((bad / size, good / size))
        between = (count * size for count in range(math.floor(low) + 1, math.ceil(high)))
        for value in sorted(between, reverse=end > present):
            if await starts(float(value)):
                good = value
                break
            bad = value
    return float(good)
