"""What a fit gives, whether or not its state is measured, and the choice among numbers of modules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from ...runtime.errors import Invalid, count_of
from .conditions import Division
from .model import Estimate

ERROR_MARGIN = 0.005
Fitted = TypeVar("Fitted")


class Outcome(NamedTuple):
    """The chosen modules and the evidence on them. Each list has an entry per module, and times are in steps."""

    division: Division
    estimates: list[Estimate]
    scores: list[np.ndarray]  # held-out squared errors `horizon` ahead, over those of a guess
    horizon: int
    free_runs: list[tuple[np.ndarray, int]]
    doubtful: list[list[complex]]  # unstable poles that the data does not support
    errors: dict[int, float]  # by number of modules
    limit: str
    delay: int  # that the data shows
    window: float | None = None
    white: bool = True  # whether the errors are as the model's noise would make them


def fit_each(
    divisions: Iterable[tuple[Division, list[str]]],
    fit: Callable[[Division, list[str]], Fitted],
    enough: Callable[[list[Fitted]], bool] = lambda _: False,
) -> tuple[list[Fitted], str]:
    """The divisions that can be fitted, until there are `enough`, and a note if the data ran out before that."""
    fitted = list[Fitted]()
    refusals = list[Invalid]()
    for division, names in divisions:
        try:
            fitted.append(fit(division, names))
        except Invalid as error:
            refusals.append(error)
            if fitted:  # before the first that fits, the fault may be that there are too few modules
                ended = f"The search ended at {count_of(len(names) - 1, 'module')}."
                return fitted, f"{ended} `modules={len(names)}` says why."
        if enough(fitted):
            break
    if not fitted:
        raise (
            refusals[0]
            if refusals
            else Invalid("the log does not show so many conditions. Record for longer, or fit fewer modules.")
        )
    return fitted, ""


def fewest(errors: Sequence[float], factor: float) -> int:
    """The index of the first error that is within a factor of the least, and a small margin."""
    return next(i for i, error in enumerate(errors) if error <= factor * min(errors) + ERROR_MARGIN)


@contextmanager
def about(name: str, names: Sequence[str]) -> Iterator[None]:
    """Name the module in an error, if there are several."""
    try:
        yield
    except Invalid as error:
        raise Invalid(f"for {name}, {error}" if len(names) > 1 else str(error)) from None
