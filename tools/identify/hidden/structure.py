"""Chooses the number of states and the input's delay, which all modules share."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ....runtime.errors import Invalid, count_of
from ..latency import CHANCE, delayed
from ..samples import Samples
from ..validation import FOLDS, overall_error, parts
from .pieces import Pieces, flat, pieces_of
from .predictor import Prediction, Predictor, free_run, predict
from .refinement import Refined, refine
from .subspace import Subspace, by_balance, by_past, chain_poles, histories, remainder

MOST_HIDDEN = 12  # in a search
PATIENCE = 2  # orders that bring nothing, after which the search ends
SLIGHT = 0.005  # of the errors' variance: on a long log of a real plant, another state always gains this much
LONGEST_DELAY = 64  # steps
_cost = attrgetter("cost")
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
        gaps = (np.flatnonzero(~samples.whole) + 1).tolist()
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
        self.sizes = [int(own.sum()) for own in self.training]
        unknowns = 2 * p + log.u.shape[1] + 1  # that a state adds, whose price is Schwarz's (BIC)
        self.price = sum(max(unknowns / 2 * np.log(size), SLIGHT * size * p / 2) for size in self.sizes)
        self._data = dict[int, list[Pieces]]()
        self._subspaces = dict[int, list[Subspace]]()
        shortest = min(len(each.y) for each in self._pieces(0))
        most = max(p * shortest // 4, p)
        if order and order > most:
            found = (
                f"the data comes in stretches of about {shortest} steps, which tell {count_of(most, 'state')} at most"
            )
            raise Invalid(f"{found}. Record longer stretches, or lower `order=`.")
        self.orders = range(order, order + 1) if order else range(p, min(p + MOST_HIDDEN, most) + 1)
        self.longest = min(LONGEST_DELAY, shortest // 8) if find_delay else 0
        self.tried = dict[tuple[int, int], Structure]()
        self.rivals = np.full(len(steps), np.inf)  # by module, the least costs that are known to be within reach
        earliest, self.longest = self._delays()
        self._scout(earliest)
        self.best = self._best_order(earliest)
        while self.longest:
            before = self.best
            self.best = self._traded(self._best_delay(before))
            if self.best is before:
                break
        prompt = self._fit(self.best.order, 0, [fit.model for fit in self.best.fits])
        self.best = min(self.best, prompt, key=_cost)
        # The geometric mean of the prediction errors' variances, with the structure's price in it.
        self.variance = float(np.exp(2 * self.best.cost / (p * sum(self.sizes))))
        held = (log.pieces(own, self.best.delay) for own in self.held)
        self.free_runs = [free_run(fit.model, own) for fit, own in zip(self.best.fits, held, strict=True)]
        self.error = overall_error(np.array([errors for errors, _ in self.free_runs]))

    def _pieces(self, delay: int) -> list[Pieces]:
        if delay not in self._data:
            self._data[delay] = [self.log.pieces(own, delay) for own in self.training]
        return self._data[delay]

    def _starts(self, order: int, delay: int) -> list[Predictor]:
        data = self._pieces(delay)
        if delay not in self._subspaces:
            self._subspaces[delay] = [by_past(own, self.log.memory, self.orders[-1]) for own in data]
        return [
            each.start(order).forgetting(len(own.y)) for each, own in zip(self._subspaces[delay], data, strict=True)
        ]

    def _prices(self, order: int, delay: int) -> np.ndarray:
        """By module, what a structure costs besides its loss. A delay has the price of a state."""
        data = self._pieces(delay)
        values = np.array([own.size * own.y.shape[2] for own in data])
        spent = order * np.array([len(own.lengths) for own in data])  # on the first state of each piece
        return (order + (delay > 0)) * self.price / len(data) - values * np.log(1 - np.minimum(spent / values, 0.9))

    def _costs(self, order: int, delay: int, runs: Sequence[Prediction]) -> np.ndarray:
        losses = np.array([run.loss / own.size for run, own in zip(runs, self._pieces(delay), strict=True)])
        return losses * self.sizes + self._prices(order, delay)

    def _fit(self, order: int, delay: int, starts: Sequence[Predictor] = ()) -> Structure:
        if (order, delay) not in self.tried:
            data = self._pieces(delay)
            tolerance = max(ROUGH, self.price / len(data) / 20)
            rivals = (self.rivals - self._prices(order, delay)) / self.sizes * [own.size for own in data]
            triples = zip(starts or self._starts(order, delay), data, rivals, strict=True)
            fits = [refine(start, own, tolerance, rival) for start, own, rival in triples]
            costs = self._costs(order, delay, [fit.run for fit in fits])
            self.rivals = min(self.rivals, costs, key=sum)
            self.tried[order, delay] = Structure(order, delay, fits, costs.sum())
        return self.tried[order, delay]

    def _scout(self, delay: int) -> None:
        """Take the best of a few subspace starts as the rival, so that little time goes on orders that are too low."""
        for order in self.orders[2::3]:
            runs = list(map(predict, self._starts(order, delay), self._pieces(delay)))
            costs = self._costs(order, delay, runs)
            if self.rivals.sum() < costs.sum() < self.rivals.sum() + 6 * self.price:
                return
            self.rivals = min(self.rivals, costs, key=sum)

    def _best_order(self, delay: int) -> Structure:
        best = self._fit(self.orders[0], delay)
        for order in self.orders[1:]:
            if order > best.order + PATIENCE and best.cost < self.rivals.sum() + self.price:
                break
            best = min(best, self._fit(order, delay), key=_cost)
        return self._pruned(best)

    def _pruned(self, best: Structure) -> Structure:
        """Drop one or two states for as long as that pays. A lower order may have failed only by its start."""
        data = self._pieces(best.delay)
        lower = [order for order in (best.order - 1, best.order - 2) if order in self.orders]
        subspaces = [by_balance(fit.model, fit.run, own) for fit, own in zip(best.fits, data, strict=True) if lower]
        for order in lower:
            self.tried.pop((order, best.delay), None)
            fewer = self._fit(order, best.delay, [each.start(order) for each in subspaces])
            if fewer.cost < best.cost:
                return self._pruned(fewer)
        return best

    def _best_delay(self, best: Structure) -> Structure:
        """Walk to the delay that fits best at this order, in strides that double while they gain."""
        stride = 1
        while True:
            before = best
            for delay in (max(before.delay - stride, 0), min(before.delay + stride, self.longest)):
                best = min(best, self._fit(best.order, delay, [fit.model for fit in best.fits]), key=_cost)
                if best is not before:
                    break
            if best is before and stride == 1:
                return best
            stride = 1 if best is before else 2 * stride

    def _traded(self, best: Structure) -> Structure:
        """Trade one or two states for more delay if that pays, as they may have stood in for it."""
        for dropped in (1, 2):
            if best.order - dropped not in self.orders:
                break
            # A state can stand for one step exactly, or for several roughly.
            gains = (0, dropped, 2 * dropped, (self.longest - best.delay + 1) // 2)
            delays = sorted({min(best.delay + gain, self.longest) for gain in gains})
            fewer = min((self._fit(best.order - dropped, delay) for delay in delays), key=_cost)
            if fewer.cost > best.cost + 10 * self.price:
                break
            fewer = self._best_delay(fewer)
            if fewer.cost < best.cost:
                return fewer
        return best

    def _delays(self) -> tuple[int, int]:
        """The shortest and the longest delay with which a regression on the past does about its best."""
        if not self.longest:
            return 0, 0
        data = max(self._pieces(0), key=lambda each: each.size)
        poles = chain_poles(min(self.log.memory, len(data.y) // 24))
        inside = data.inside[self.longest :]
        inputs = histories(data.u[..., :-1], poles)
        own = flat(np.concatenate([data.y, data.inside, histories(data.y, poles)], axis=2)[self.longest :] * inside)
        moments = own.T @ own

        def loss(delay: int) -> float:
            rows = flat(inputs[self.longest - delay : len(inputs) - delay] * inside)
            mixed = own.T @ rows
            gram = np.block([[moments, mixed], [mixed.T, rows.T @ rows]]) / data.size
            left = remainder(gram, *np.split(np.arange(len(gram)), [data.y.shape[2]]))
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
