"""Checks on parameters that several blocks share."""

from __future__ import annotations

import math

from ..runtime import Invalid, limits


def check_range(low: float, high: float, initial: float | None = None) -> None:
    if low > high or low == math.inf or high == -math.inf:
        raise Invalid(f"nothing lies between a min of {low:g} and a max of {high:g}. Correct them.", param="min")
    if initial is not None and not low <= initial <= high:
        raise Invalid(
            f"initial is {initial:g}, outside the limits {low:g} to {high:g}. Give one inside.", param="initial"
        )


def whole_ticks(time: float, dt: float, param: str) -> int:
    """A delay in ticks. One that falls between ticks is refused, since rounding would misstate it."""
    ticks = time / dt
    if ticks > limits.DELAY_TICKS:
        raise Invalid(f"a {param} of {time:g} s is more than {limits.DELAY_TICKS:,} ticks. Shorten it.", param=param)
    if abs(ticks - round(ticks)) > 1e-6:
        valid = f"{math.floor(ticks) * dt:g} s or {math.ceil(ticks) * dt:g} s"
        raise Invalid(f"a {param} of {time:g} s is not a whole number of ticks. Use {valid}.", param=param)
    return round(ticks)
