"""The search: a survey of the whole space, then CMA-ES from the best place, and again while candidates are left."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from .score import Score
from .space import Candidate, Dimension, Space

POPULATION = 16  # a batch then fills the vector lanes
FIRST_STEP = 0.2  # the standard deviation with which a descent starts, in the unit cube
LAST_ROUNDS = 4
MOST_REFINEMENTS = 3
CANDIDATES_PER_DIMENSION = 160
LEAST_CANDIDATES = 800  # a descent into a corner between bounds takes some 45 generations


class Search:
    """Looks for the best candidate. `scores` holds all that have been run, so the best is known at any moment.

    The optimiser is told only the order of each generation. So the units of the metrics do not matter, and a
    candidate that passes is always ahead of one that does not.
    """

    def __init__(
        self, space: Space, run: Callable[[list[Candidate]], list[Score]], budget: int | None, seed: int
    ) -> None:
        self.space = space
        self.budget = budget or max(CANDIDATES_PER_DIMENSION * len(space.dimensions), LEAST_CANDIDATES)
        self.spent = 0
        self.scores: dict[Candidate, Score] = {}
        self.best: Score | None = None
        self._scales = space  # on which the optimiser moves
        self._run = run
        self._random = np.random.default_rng(seed)

    def explore(self) -> None:
        """Spend the budget, and as much again each time that the best lies too near 0 for the scale of a range."""
        allowed = self.budget
        self._spend_budget()
        for _ in range(MOST_REFINEMENTS):
            self._try_beside_zero()
            assert self.best
            if not (finer := self._scales.finer_at(self.best.candidate)):
                break
            self._scales = finer
            self.budget = self.spent + allowed
            self._descend(self.best)

    def _try_beside_zero(self) -> None:
        """Where the best has a 0, see whether something very small does better."""
        best = self.best
        assert best
        scales = enumerate(self._scales.dimensions)
        zeros = [(at, each) for at, each in scales if not best.candidate[at] and each.is_coarse_at(0)]
        if beside := [_with(best.candidate, at, value) for at, each in zeros for value in each.below_its_step()]:
            self.score([score.candidate for score in self._run(beside) if score.rank < best.rank])

    def _spend_budget(self) -> None:
        """Survey and descend in turn. A candidate that comes up again is counted, but not run again."""
        dimensions = len(self.space.dimensions)
        while (left := self.budget - self.spent) > 0:
            # Small budgets keep most for the descent.
            size = POPULATION * max(min(dimensions + 1, left // (4 * POPULATION)), 1)
            is_first = not self.spent
            found = self._spend(self._spread(size))
            assert self.best
            self._descend(self.best if is_first else min(found, key=self.order))

    def finish(self) -> list[Dimension]:
        """Improve the best by one value at a time. Returns the dimensions that have no effect, which are put back."""
        idle = list[Dimension]()
        for _ in range(LAST_ROUNDS):
            centre = self.best
            idle = self._vary_singly()
            if self.best is centre:
                break
        return idle

    def score(self, candidates: Sequence[Candidate]) -> list[Score]:
        """Run those that are new, as one batch."""
        if new := [candidate for candidate in dict.fromkeys(candidates) if candidate not in self.scores]:
            scores = self._run(new)
            self.scores |= {score.candidate: score for score in scores}
            allowed = [score for score in scores if self.space.allows(score.candidate)]
            self.best = min([self.best, *allowed] if self.best else allowed, key=self.order, default=None)
        return [self.scores[candidate] for candidate in candidates]

    def ranked(self) -> list[Score]:
        """All that lie within the ranges, best first."""
        return sorted((each for each in self.scores.values() if self.space.allows(each.candidate)), key=self.order)

    def order(self, score: Score) -> tuple[float, ...]:
        """The key to sort by. Of two that do equally well, the one that changes the graph less is better."""
        return (*score.rank, self.space.change(score.candidate))

    def _guiding_order(self, score: Score) -> tuple[float, ...]:
        """The order, except that runs which fail alike lead towards the best, and not back to the start."""
        if not score.faults or not self.best or self.best.faults:
            return self.order(score)
        return (*score.rank, math.dist(*(self._scales.place_of(each.candidate) for each in (score, self.best))))

    def _vary_singly(self) -> list[Dimension]:
        """Try the best with each value in turn at its alternatives, and then with those that had no effect put back."""
        best = self.best
        assert best
        variants = [
            [_with(best.candidate, at, value) for value in dimension.alternatives(best.candidate[at])]
            for at, dimension in enumerate(self.space.dimensions)
        ]
        self.score([candidate for each in variants for candidate in each])
        restored = best.candidate
        idle = list[Dimension]()
        for at, dimension in enumerate(self.space.dimensions):
            others = [self.scores[candidate] for candidate in variants[at]]
            if not best.faults and all(np.array_equal(each.values, best.values, equal_nan=True) for each in others):
                idle.append(dimension)
                restored = _with(restored, at, dimension.start)
        self.score([restored])
        return idle

    def _spread(self, count: int) -> np.ndarray:
        """Places all over the cube, as a Latin hypercube."""
        shape = count, len(self.space.dimensions)
        return (self._random.random(shape).argsort(axis=0) + self._random.random(shape)) / count

    def _spend(self, places: np.ndarray) -> list[Score]:
        self.spent += len(places)
        return self.score([self._scales.candidate_at(place) for place in places])

    def _descend(self, start: Score) -> None:
        """Follow one valley, until the budget is spent or several generations in a row bring nothing."""
        from cmaes import CMA  # slow to import, so bad input does not wait for it

        place = self._scales.place_of(start.candidate)
        cube = np.tile([0.0, 1.0], (len(place), 1))
        seed = int(self._random.integers(2**32))
        optimiser = CMA(place, FIRST_STEP, cube, n_max_resampling=10, seed=seed, population_size=POPULATION)
        record = (np.inf, np.inf)
        stalled = 0
        while self.spent < self.budget and stalled < 5 + 2 * len(place):
            places = np.array([optimiser.ask() for _ in range(POPULATION)])
            scores = self._spend(places)
            best_first = sorted(range(POPULATION), key=lambda index: self._guiding_order(scores[index]))
            optimiser.tell([(places[index], position) for position, index in enumerate(best_first)])
            # Not the leader, who may be lucky: while a descent closes in, its better half keeps improving.
            ended = [index for index in best_first if not scores[index].faults] or best_first
            middle = scores[ended[(len(ended) - 1) // 2]].rank
            stalled = 0 if middle < record else stalled + 1
            record = min(record, middle)


def _with(candidate: Candidate, at: int, value: float) -> Candidate:
    return (*candidate[:at], value, *candidate[at + 1 :])
