"""One way to divide the samples among modules, fitted and ready to be scored."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ...runtime.errors import Invalid
from .conditions import Division
from .excitation import check_excitation, check_variety
from .noise import misfit
from .outcome import about
from .regression import fit_modules, refit
from .samples import Fit, Samples
from .spectrum import Spectrum, spectrum_of
from .validation import FOLDS, Fold, longest_horizon, overall_error, parts, prediction_errors

WINDOWS = (1 / 8, 1 / 4, 1 / 2, 1, 2)  # horizons
WHITE = 2  # the most misfit that chance explains
TIE = 1.03
MINOR = 0.1  # of the samples of the largest module


class Candidate:
    """The fitted modules of one division of the samples. Raises `Invalid` if some module's data will not do.

    `window` and `horizon` are numbers of steps.
    """

    def __init__(
        self, samples: Samples, division: Division, names: list[str], window: float | None, horizon: int
    ) -> None:
        self.samples = samples
        self.division = division
        self.names = names
        self.window = window
        self.steps = [samples.steps_of(members) for members in division.members.T]
        for name, steps in zip(names, self.steps, strict=True):
            with about(name, self.names):
                check_variety(samples, steps)
        spectra = [spectrum_of(samples.rows, steps) for steps in self.steps]
        self._training = [
            [(held, spectrum_of(samples.rows, steps & ~held)) for held in parts(steps, FOLDS)] for steps in self.steps
        ]
        self.fits = fit_modules(spectra, samples.n, window)
        # Weighting by noise is best while the noise is white. Filtered sensors or fast modes missing from the state
        # make it otherwise, and then a plain window may do better. The held-out error cannot be left to choose
        # alone: under feedback, the inputs ahead give process noise away to a biased model.
        self.white = all(each <= WHITE for each in map(misfit, spectra, self.fits))
        better = self._best_window(horizon) if window is None and not self.white else None
        if better:
            fits = fit_modules(spectra, samples.n, better)
            with suppress(Invalid):  # a window can also win by smoothing the input's effect away
                self._check(spectra, fits)
                self.window = better
                self.fits = fits
        if self.window == window:
            self._check(spectra, self.fits)
        self.horizon = min(horizon, self._longest_horizon(self.window))

    def scores(self, horizon: int, window: float | None) -> np.ndarray:
        """Each module's `prediction_errors`, with each part of its data held out in turn."""
        errors = [[prediction_errors(self.samples, fold, horizon) for fold in own] for own in self.folds(window)]
        return np.sum(errors, axis=1)

    def disagreement(self) -> np.ndarray:
        """The mean square of the error that each module makes in a step, on the data of the module most like it."""
        n = self.samples.n
        fits = self.fits
        moments = [z.T @ z / len(z) for z in (self.samples.rows[steps, n:] for steps in self.steps)]
        nearest = []
        for fit in fits:
            gaps = [(other.W - fit.W, moment) for other, moment in zip(fits, moments, strict=True) if other is not fit]
            nearest.append(min((gap @ moment @ gap.T for gap, moment in gaps), key=np.trace, default=np.zeros((n, n))))
        return np.mean(nearest, axis=0)

    def _check(self, spectra: list[Spectrum], fits: list[Fit]) -> None:
        for name, steps, spectrum, fit in zip(self.names, self.steps, spectra, fits, strict=True):
            with about(name, self.names):
                check_excitation(self.samples, steps, spectrum, fit)

    def _best_window(self, horizon: int) -> float | None:
        """The Hann window with the least held-out error, or None if weighting by noise does about as well."""
        windows = [None, *(share * horizon for share in WINDOWS if share * horizon >= 2)]
        horizon = min(horizon, max(map(self._longest_horizon, windows)))
        with np.errstate(over="ignore", invalid="ignore"):  # the worst of them may be wildly unstable
            errors = [overall_error(self.scores(horizon, each)) for each in windows]
        return next(each for each, error in zip(windows, errors, strict=True) if error <= TIE * min(errors))

    def _longest_horizon(self, window: float | None) -> int:
        """The longest horizon that the main modules allow. A minor one is scored over less if need be."""
        sizes = [steps.sum() for steps in self.steps]
        main = (own for own, size in zip(self.folds(window), sizes, strict=True) if size >= MINOR * max(sizes))
        return min(longest_horizon(fold) for own in main for fold in own)

    def folds(self, window: float | None) -> list[list[Fold]]:
        """For each module, each part of its data with the model of the others."""
        return [
            [Fold(held, refit(rest, fit, window).W) for held, rest in training]
            for fit, training in zip(self.fits, self._training, strict=True)
        ]
