"""Makes sure that a winner does not owe its place to the seeds that it was found with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .score import Score
from .space import Candidate

LEAST_SEEDS = 16  # of a check
STRIDE = 1.4  # each failed check passes over this many times more candidates than the last


class Winner(NamedTuple):
    """A candidate's score in the search, and on seeds that had no part in choosing it."""

    searched: Score
    checked: Score

    def forecast(self, other: Score) -> float:
        """The worst exposure that another candidate would have, if the new seeds did to it what they did to this."""
        with np.errstate(all="ignore"):
            exposure = other.exposure + self.checked.exposure - self.searched.exposure
        return float(np.fmax.reduce(exposure, axis=None, initial=-np.inf))


def confirm(ranked: list[Score], start: Candidate, run: Callable[[Candidate, range], Score]) -> Winner:
    """The best candidate that also holds on other seeds, or else the best. `ranked` all passed in the search.

    The best tends to sit right on a bound, where other noise breaks it. Some behind it lie further inside.
    """
    seeds = _following(ranked[0].seeds)
    tried = list[Winner]()
    for searched in _worth_checking(ranked, start, tried):
        checked = run(searched.candidate, seeds)
        # Nothing worse than the graph's own values is chosen while those hold.
        if checked.has_room or (checked.passed and searched.candidate == start):
            if not tried:
                return Winner(searched, checked)
            if not checked.has_room:  # then it is no safer than a better one that held too
                searched = next((each.searched for each in tried if each.checked.passed), searched)
            break
        tried.append(Winner(searched, checked))
    else:
        searched, checked = min(tried, key=lambda each: each.checked.rank[0])
        if not checked.passed:
            return Winner(searched, checked)
    return Winner(searched, run(searched.candidate, _following(seeds)))


def _following(seeds: range) -> range:
    return range(seeds.stop, seeds.stop + max(len(seeds), LEAST_SEEDS))


def _worth_checking(ranked: list[Score], start: Candidate, tried: list[Winner]) -> Iterator[Score]:
    """The best; then each that should have room, going by the latest that was `tried`; then the one with the most.

    One that failed wildly leaves no hope for any other, though it says little of those that are unlike it.
    So no step passes over more than half of those that still beat the start.
    """
    end = next((place for place, score in enumerate(ranked) if score.candidate == start), len(ranked))
    due = halfway = 0.0
    for place, score in enumerate(ranked):
        is_overdue = halfway <= place < end
        if not tried or score.candidate == start or is_overdue or (place >= due and tried[-1].forecast(score) < 0):
            yield score
            due = place + STRIDE ** (len(tried) - 1)
            halfway = (place + end) / 2
    safest = min(ranked, key=tried[-1].forecast)
    if all(safest is not each.searched for each in tried):
        yield safest
