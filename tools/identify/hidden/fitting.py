"""Fits and judges modules of which only some states are measured."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..conditions import Division
from ..excitation import check_feedback, check_frequencies, check_variety
from ..outcome import Outcome, about, fewest, fit_each
from ..samples import Samples
from .modules import doubtful_poles, estimates
from .structure import Log, Search

ERROR_FACTOR, VARIANCE_FACTOR = 1.1, 1.02


def fit_hidden(
    samples: Samples,
    log: Log,
    driven: np.ndarray,
    divisions: Iterable[tuple[Division, list[str]]],
    order: int | None,
    find_delay: bool,
    memory: int,
) -> Outcome:
    """The best of the divisions, at the given order or the best one. Modules are added until one brings nothing."""

    def fit(division: Division, names: list[str]) -> tuple[Division, Search]:
        steps = [samples.steps_of(members) for members in division.members.T]
        for name, own in zip(names, steps, strict=True):
            with about(name, names):
                check_variety(samples, own, order)
                check_feedback(samples, own)
        search = Search(log, steps, order, find_delay)
        for name, own in zip(names, steps, strict=True):
            with about(name, names):
                check_frequencies(samples, own, driven, search.best.order, 4 * log.memory)
        return division, search

    def best_of(fitted: list[tuple[Division, Search]]) -> int:
        # A free run alone can miss a condition: the held-out part may hold just one, which its first state absorbs.
        variances = np.array([search.variance for _, search in fitted])
        by_prediction = fewest(list(variances / variances.min()), VARIANCE_FACTOR)
        return max(fewest([search.error for _, search in fitted], ERROR_FACTOR), by_prediction)

    fitted, limit = fit_each(divisions, fit, lambda fitted: len(fitted) > 1 and best_of(fitted) < len(fitted) - 1)
    division, chosen = fitted[best_of(fitted)]
    found = estimates(chosen, samples, driven, memory)
    return Outcome(
        division=division,
        estimates=found,
        scores=[errors for errors, _ in chosen.free_runs],
        horizon=min(length for _, length in chosen.free_runs),
        free_runs=chosen.free_runs,
        doubtful=[doubtful_poles(each, own.sum()) for each, own in zip(found, chosen.steps, strict=True)],
        errors={len(search.steps): search.error for _, search in fitted},
        limit=limit,
        delay=chosen.best.delay,
    )
