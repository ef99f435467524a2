"""Finds the conditions in data without labels, by refining responsibilities and models in turn until they settle.

It works on short smoothed frames, in which a difference between modules stands above the sensor noise. The conditions
form a Markov chain that seldom switches. Modules are added one at a time, each by splitting an earlier one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from .conditions import Division, undivided
from .noise import LEAST_PROCESS_NOISE
from .samples import SHORTEST, Samples, smoothed, window_starts

SWITCH = 1e-3  # the prior odds of a change from one frame to the next
TAILS = 4  # Student's degrees of freedom: a frame that spans a change fits no module, and must not pull at one
TRIAL_ROUNDS, MOST_ROUNDS = 4, 60
MOST_SHORT_FRAMES = 20_000
SURE = 0.9
PIECE, OVERLAP = 120, 30  # frames


class Mixture(NamedTuple):
    """Which module explains each frame, and how well."""

    responsibility: np.ndarray  # a row per frame
    trust: np.ndarray  # in the same shape: small where a frame is an outlier
    errors: np.ndarray  # by module, whitened
    log_likelihood: float


class _Search:
    """The best mixture so far, on frames of one length."""

    def __init__(self, samples: Samples, length: int) -> None:
        starts = window_starts(samples.whole, length, length // 2)
        self.n = samples.n
        self.centres = starts + length / 2
        self.frames = np.asfortranarray(smoothed(samples.rows, starts, length))  # the work goes by columns
        self.refined = partial(settle, partial(_round, self.frames, self.n), 1e-4 * len(starts))
        self.mixture = self.refined(np.ones((len(starts), 1)), TRIAL_ROUNDS)

    def add_module(self, *hints: np.ndarray) -> None:
        """Split a module in the way that fits best. `hints` are more responsibilities to start from."""
        starts = chain(_splits(self.frames, self.n, self.mixture), hints)
        trials = (self.refined(start, TRIAL_ROUNDS) for start in starts)
        best = max(trials, key=lambda trial: trial.log_likelihood)
        self.mixture = self.refined(best.responsibility * best.trust, MOST_ROUNDS)

    def responsibility_at(self, steps: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(steps, self.centres, own) for own in self.mixture.responsibility.T])


def discover(samples: Samples, frame: int) -> Iterator[Division]:
    """The division into one module, then two, and so on. `frame` is a number of steps."""
    total = len(samples.rows) + 1
    yield undivided(total)
    # Long frames show small differences. But where changes come often, only short ones find the way to them.
    search = _Search(samples, frame)
    short = max(frame // 4, SHORTEST, 2 * total // MOST_SHORT_FRAMES)
    short_search = _Search(samples, short) if short < 0.75 * frame else None
    while True:
        if short_search:
            short_search.add_module()
            search.add_module(short_search.responsibility_at(search.centres))
        else:
            search.add_module()
        yield divide(search.responsibility_at(np.arange(total)), frame // 2)


def settle(one_round: Callable[[np.ndarray], Mixture], tolerance: float, weights: np.ndarray, rounds: int) -> Mixture:
    """Repeat a round until the log-likelihood moves by less than `tolerance`, or for `rounds` at most."""
    mixture = one_round(weights)
    for _ in range(rounds - 1):
        before = mixture
        mixture = one_round(mixture.responsibility * mixture.trust)
        if abs(mixture.log_likelihood - before.log_likelihood) < tolerance:
            break
    return mixture


def _round(frames: np.ndarray, n: int, weights: np.ndarray) -> Mixture:
    """One round of expectation-maximisation: fit each module to its weighted frames, then weigh the frames again."""
    change = frames.T[:n]
    z = frames.T[n:]
    errors = np.empty((weights.shape[1], *change.shape))
    spread = LEAST_PROCESS_NOISE * np.eye(n)
    for module, weight in enumerate(np.ascontiguousarray(weights.T)):
        moments = (z * weight) @ frames
        error = np.subtract(change, np.linalg.lstsq(moments[:, n:], moments[:, :n])[0].T @ z, out=errors[module])
        spread += (error * weight) @ error.T / weights.sum()
    # One spread for all, or a module would take the noisy frames of every condition.
    root = np.linalg.cholesky(spread)
    errors = (np.linalg.inv(root) @ errors).mT
    squares = np.einsum("mfi,mfi->mf", errors, errors).T
    log_density = -(TAILS + n) / 2 * np.log1p(squares / TAILS) - np.log(root.diagonal()).sum()
    responsibility, log_likelihood = forward_backward(log_density)
    return Mixture(responsibility, (TAILS + n) / (TAILS + squares), errors, log_likelihood)


def forward_backward(log_density: np.ndarray) -> tuple[np.ndarray, float]:
    """The responsibilities and the log-likelihood. Overlapping pieces go side by side, so NumPy does the long loop."""
    frames, modules = log_density.shape
    best = log_density.max(axis=1, keepdims=True)
    padded = np.pad(np.exp(log_density - best), ((OVERLAP, OVERLAP + PIECE), (0, 0)), constant_values=1)
    density = padded[np.arange(PIECE + 2 * OVERLAP)[:, None] + np.arange(0, frames, PIECE)]
    priors = np.empty((2, *density.shape))
    prior = np.full((2, *density.shape[1:]), 1 / modules)
    ones = np.ones((modules, 1))
    for i, both_ways in enumerate(np.stack([density, density[::-1]], axis=1)):
        priors[:, i] = prior
        prior = prior * both_ways
        prior = prior * ((1 - SWITCH) / (prior @ ones)) + SWITCH / modules
    forward, backward = (
        part[OVERLAP:-OVERLAP].swapaxes(0, 1).reshape(-1, modules)[:frames]
        for part in (priors[0] * density, priors[1, ::-1])
    )
    posterior = forward * backward
    return posterior / (posterior @ ones), float(np.log(forward @ ones).sum() + best.sum())


def _splits(frames: np.ndarray, n: int, mixture: Mixture) -> Iterator[np.ndarray]:
    """Starting responsibilities with one more module: a few ways to halve each of the two that fit worst."""
    responsibility = mixture.responsibility
    misfit = np.einsum("fm,mfi,mfi->m", responsibility, mixture.errors, mixture.errors)
    for module in np.argsort(-misfit)[:2]:
        weight = responsibility[:, module]
        z = frames[:, n:]
        errors = mixture.errors[module]
        values, vectors = np.linalg.eigh((z.T * weight) @ z)
        # Which way each frame would pull the model. Frames of one condition keep pulling the same way.
        pulls = (errors[:, :, None] * (z @ vectors / np.sqrt(abs(values) + 1e-12))[:, None]).reshape(len(z), -1)
        for feature in (pulls, errors, z[:, :n], np.arange(len(z))[:, None]):
            side = lasting_side(feature, weight)
            split = np.column_stack([responsibility, weight * side])
            split[:, module] *= ~side
            yield split


def lasting_side(features: np.ndarray, weight: np.ndarray, span: int = 7) -> np.ndarray:
    """Where each frame lies along the direction in which the features vary most over `span` frames."""
    centred = (features - weight @ features / (weight.sum() + 1e-12)) * weight[:, None]
    sums = np.pad(centred, ((span // 2 + 1, span // 2), (0, 0))).cumsum(axis=0)
    lasting = sums[span:] - sums[:-span]
    return lasting @ np.linalg.eigh(lasting.T @ lasting)[1][:, -1] > 0


def divide(responsibility: np.ndarray, margin: int) -> Division:
    """The division with modules in order of first appearance, each fitted only where it is sure `margin` around."""
    total = len(responsibility)
    doubts = np.pad(responsibility <= SURE, ((margin + 1, margin), (0, 0))).cumsum(axis=0)
    members = doubts[-total:] == doubts[:total]
    order = np.argsort(np.where(members.any(axis=0), members.argmax(axis=0), total), kind="stable")
    return Division(responsibility[:, order], members[:, order], [{} for _ in order])
