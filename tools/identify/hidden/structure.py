"""Chooses the number of states and the input's delay, which all modules share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..latency import CHANCE, delayed
from ..samples import Samples
from ..validation import FOLDS, overall_error, parts
from .pieces import Pieces, pieces_of
from .predictor import Predictor, free_run
from .refinement import Refined, refine
from .subspace import Subspace, chain_poles, histories, remainder

MOST_HIDDEN = 12  # in a search
PATIENCE = 2  # orders that bring nothing, after which the search ends
SLIGHT = 0.005  # of the log-likelihood of a measured value: a long log of a real plant always gives another state this
LONGEST_DELAY = 64  # steps
ROUGH = 2.0  # of the log-likelihood: close enough to compare structures


class Log(NamedTuple):
    """The outputs and inputs in the scaled units of `Samples`, and how many steps the outputs take to change."""

    y: np.ndarray
    u: np.ndarray
    gaps: Sequence[int]
    memory: int

    @classmethod
    def of(cls, samples: Samples, memory: int) -> Log:
        n = samples.n
        gaps = list(np.flatnonzero(~samples.whole) + 1)
        return cls(samples.rows[:, n : 2 * n], samples.rows[:, 2 * n : -1], gaps, memory)

    def pieces(self, steps: np.ndarray, delay: int) -> Pieces:
        """The rows at some steps with the input delayed, less those whose input is from before the log or a gap."""
        known = steps.copy()
        for start in [0, *self.gaps]:
            known[start : start + delay] = False
        return pieces_of(self.y, delayed(self.u, delay, self.gaps), known)


class Structure(NamedTuple):
    """Each module's fit to its training data, at one order and delay."""

    order: int
    delay: int
    fits: list[Refined]
    cost: float  # the loss, and a price for each state


class Search:
    """Fits structures to the first three quarters of each module's steps. The last quarter is held out."""

    def __init__(self, log: Log, steps: Sequence[np.ndarray], order: int | None, find_delay: bool) -> None:
        p = log.y.shape[1]
        self.log = log
        self.steps = steps
        self.held = [parts(own, FOLDS)[-1] for own in steps]
        self.training = [own & ~held for own, held in zip(steps, self.held, strict=True)]
        self.orders = range(order, order + 1) if order else range(p, p + MOST_HIDDEN + 1)
        self.sizes = [int(own.sum()) for own in self.training]
        unknowns = 2 * p + log.u.shape[1] + 1  # that a state adds, whose price is Schwarz's (BIC)
        self.price = sum(max(unknowns / 2 * np.log(size), SLIGHT * size / 2) for size in self.sizes)
        self._data = dict[int, list[Pieces]]()
        self._subspaces = dict[int, list[Subspace]]()
        self.longest = min(LONGEST_DELAY, min(len(each.y) for each in self._pieces(0)) // 8) if find_delay else 0
        self.tried = dict[tuple[int, int], Structure]()
        earliest, self.longest = self._delays()
        self.best = self._best_order(earliest)
        while self.longest:
            before = self.best = self._best_delay(self.best)
            for order in sorted({before.order - 1, before.order - 2} & {*self.orders}, reverse=True):
                # States may have stood in for some of the delay.
                fewer = self._fit(order, (before.delay + self.longest + 1) // 2)
                if fewer.cost > before.cost + 10 * self.price:
                    break
                self.best = min(self.best, self._best_delay(fewer), key=self._rank)
            if self.best is before:
                break
        prompt = self._fit(self.best.order, 0, [fit.model for fit in self.best.fits])
        self.best = min(self.best, prompt, key=self._rank)
        held = (log.pieces(own, self.best.delay) for own in self.held)
        self.free_runs = [free_run(fit.model, own) for fit, own in zip(self.best.fits, held, strict=True)]
        self.error = overall_error(np.array([errors for errors, _ in self.free_runs]))

    def _pieces(self, delay: int) -> list[Pieces]:
        if delay not in self._data:
            self._data[delay] = [self.log.pieces(own, delay) for own in self.training]
        return self._data[delay]

    def _fit(self, order: int, delay: int, starts: Sequence[Predictor] = ()) -> Structure:
        if (order, delay) not in self.tried:
            data = self._pieces(delay)
            if not starts and delay not in self._subspaces:
                self._subspaces[delay] = [Subspace(own, self.log.memory, self.orders[-1]) for own in data]
            starts = starts or [each.start(order) for each in self._subspaces[delay]]
            tolerance = max(ROUGH, self.price / len(data) / 20)
            fits = [refine(start, own, tolerance) for start, own in zip(starts, data, strict=True)]
            losses = [fit.run.loss * size / own.size for fit, size, own in zip(fits, self.sizes, data, strict=True)]
            self.tried[order, delay] = Structure(order, delay, fits, sum(losses) + order * self.price)
        return self.tried[order, delay]

    def _rank(self, structure: Structure) -> float:
        """A delay has the price of a state."""
        return structure.cost + self.price * (structure.delay > 0)

    def _best_order(self, delay: int) -> Structure:
        best = self._fit(self.orders[0], delay)
        for order in self.orders[1:]:
            if order > best.order + PATIENCE:
                break
            best = min(best, self._fit(order, delay), key=self._rank)
        return best

    def _best_delay(self, best: Structure) -> Structure:
        """Walk to the delay that fits best at this order, in strides that double while they gain."""
        stride = 1
        while True:
            before = best
            for delay in (max(before.delay - stride, 0), min(before.delay + stride, self.longest)):
                best = min(best, self._fit(best.order, delay, [fit.model for fit in best.fits]), key=self._rank)
                if best is not before:
                    break
            if best is before and stride == 1:
                return best
            stride = 1 if best is before else 2 * stride

    def _delays(self) -> tuple[int, int]:
        """The shortest and the longest delay with which a regression on the past does about its best."""
        data = max(self._pieces(0), key=lambda each: each.size)
        p = data.y.shape[2]
        poles = chain_poles(min(self.log.memory, len(data.y) // 24))
        y = np.ascontiguousarray(data.y.T)
        inputs = histories(np.ascontiguousarray(data.u[..., :-1].T), poles)
        outputs = np.concatenate([y, data.inside.T, histories(y, poles)])[..., self.longest :]
        inside = data.inside.T[..., self.longest :]

        def loss(delay: int) -> float:
            rows = np.concatenate([outputs, inputs[..., self.longest - delay : len(data.y) - delay]]) * inside
            rows = rows.reshape(len(rows), -1)
            left = remainder(rows @ rows.T / data.size, np.arange(p), np.arange(p, len(rows)))
            return data.size / 2 * np.linalg.slogdet(left)[1]

        losses = dict[int, float]()
        delay = 0
        while delay <= self.longest:
            losses[delay] = loss(delay)
            if losses[delay] > min(losses.values()) + 10 * CHANCE:
                break
            delay += 1 + delay // 4
        good = [delay for delay, found in losses.items() if found <= min(losses.values()) + CHANCE]
        return good[0], min(good[-1] + good[-1] // 4, self.longest)
