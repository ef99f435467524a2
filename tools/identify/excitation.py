"""Refuses data from which the plant cannot be learned, and says which columns are at fault."""

from __future__ import annotations

import numpy as np

from ...runtime.errors import Invalid, count_of
from .regression import invert, precision
from .samples import Fit, Samples, stretches, window_starts
from .spectrum import Spectrum

LEAST_STEPS, STEPS_PER_UNKNOWN = 200, 20
EXACT = 1e-10  # a share of a column's variance that is only rounding
ABOVE_NOISE = 3  # in power
CLEARLY_DRIVEN = 100  # feedback can magnify noise, but seldom by so much
_ADD_SIGNAL = "Add a signal such as smooth_noise, prbs or multisine to"


def check_variety(samples: Samples, steps: np.ndarray, order: int | None = None) -> None:
    """Refuse what shows before any fit: too few samples, a constant column, or a combination of the others."""
    n = samples.n
    names = np.array(samples.names)
    usable = np.diff(stretches(steps)).sum()
    needed = max(LEAST_STEPS, STEPS_PER_UNKNOWN * ((order or n) + samples.m + 1))
    if usable < needed:
        found = f"there are {count_of(usable, 'step')} in unbroken stretches, but {needed} are needed"
        raise Invalid(f"{found}. Record for longer, or fit fewer modules.")
    z = samples.rows[steps, n:-1]
    constant = np.ptp(z, axis=0) < 1e-9
    if constant[n:].any():
        found = f"the input {_listed(names[n:][constant[n:]])} is constant, so its effect cannot be learned"
        raise Invalid(f"{found}. {_ADD_SIGNAL} it, or leave it out of `input=`.")
    if constant.any():
        raise Invalid(f"the state {_listed(names[constant])} is constant. Make it move, or leave it out of `state=`.")

    correlation = np.atleast_2d(np.corrcoef(z.T))
    values, vectors = np.linalg.eigh(correlation[:n, :n])
    if values[0] < EXACT:
        found = f"the states {_involved(names[:n], vectors[:, 0])} keep a fixed linear relation"
        raise Invalid(f"{found}. Leave one out of `state=`, or excite them separately.")
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < EXACT:
        inputs = _involved(names[n:], vectors[n:, 0])
        if np.abs(vectors[:n, 0]).max() > 1e-3:  # the states take part in the relation
            raise _only_feedback(inputs)
        raise Invalid(f"the inputs {inputs} keep a fixed linear relation. Give each its own signal, or leave one out.")


def check_feedback(samples: Samples, steps: np.ndarray) -> None:
    """Refuse an input that is only feedback with memory."""
    weak = [j for j in range(samples.m) if _follows_state(samples, steps, j)]
    if weak:
        raise _only_feedback(_listed(np.array(samples.names)[samples.n :][weak]))


def check_frequencies(samples: Samples, steps: np.ndarray, driven: np.ndarray, order: int, span: int) -> None:
    """Refuse a driven input of too few sines for this order. It is compared with itself over `span` steps."""
    needed = max(order + -(-order // samples.n), 3)  # a sine counts as two
    rng = np.random.default_rng(0)
    lags = rng.permutation(max(span, 2 * needed))[: 2 * needed]
    starts = rng.permutation(window_starts(steps, lags.max() + 1, 1))[:1000]
    for j in np.flatnonzero(driven & (len(starts) > 10 * needed)):
        values = np.linalg.eigvalsh(np.cov(samples.rows[starts[:, None] + lags, 2 * samples.n + j].T))
        if values[-needed] < EXACT * values[-1]:
            found = f"the input {samples.names[samples.n + j]} has too few frequencies to show the plant's dynamics"
            raise Invalid(f"{found}. {_ADD_SIGNAL} it.")


def check_excitation(samples: Samples, steps: np.ndarray, spectrum: Spectrum, fit: Fit) -> None:
    """Refuse what shows once the noise is known: mere feedback, a state lost in noise, or an input with no effect."""
    n = samples.n
    names = np.array(samples.names)
    drive = _drive(spectrum, fit)
    weak = [j for j in range(samples.m) if drive[j] < CLEARLY_DRIVEN and _follows_state(samples, steps, j)]
    if weak:
        raise _only_feedback(_listed(names[n:][weak]))

    strength, direction = _weakest_direction(spectrum, fit)
    if strength < ABOVE_NOISE:
        involved = _involved(names[:n], direction)
        what = f"a combination of {involved}" if " and " in involved else involved
        ratio = max(strength, 0) ** 0.5
        size = f"is only {ratio:.2g} times its sensor noise, where {ABOVE_NOISE**0.5:.2g} is the least"
        found = f"apart from what moves in step with the input, {what} {size}"
        cure = f"Drive {_listed(names[n:])} harder or over more frequencies, or leave a state out of `state=`."
        raise Invalid(f"the data does not excite the plant: {found}. {cure}")

    covariance = invert(fit.information).reshape(*fit.W.shape, *fit.W.shape)
    for j in range(n, n + samples.m):
        effect = fit.W[:, j]
        if effect @ np.linalg.solve(covariance[:, j, :, j], effect) < 2 * n + 15:  # chi-squared, at about 1 in 10,000
            found = f"the input {names[j]} has no effect that stands out from the noise and from feedback"
            raise Invalid(f"{found}. {_ADD_SIGNAL} it, make that larger, or leave it out of `input=`.")


def _drive(spectrum: Spectrum, fit: Fit) -> np.ndarray:
    """Per input, the power of its effect over that of the noise, at the frequencies where this is greatest."""
    n = len(fit.W)
    B = fit.W[:, n:-1]
    power = np.real(spectrum.moments).diagonal(axis1=1, axis2=2)[:, 2 * n : -1]
    effect = np.einsum("ij,bik,kj->bj", B, precision(spectrum, fit), B).real * power
    return (effect.cumsum(axis=0) / np.maximum(spectrum.counts.cumsum(), 10)[:, None]).max(axis=0)


def _follows_state(samples: Samples, steps: np.ndarray, j: int) -> bool:
    """Whether the states foretell input j far better than the inputs' past does, as under a controller with memory."""
    n = samples.n
    lags = min(n + 2, 10)
    # At random, since a regular stride could miss every change of a signal that is held.
    starts = np.random.default_rng(0).permutation(window_starts(steps, lags + 1, 1))[:4000]
    z = samples.rows[starts[:, None] + np.arange(lags + 1), n:]
    if len(z) < 3 * (lags + 1) * (n + samples.m):
        return False
    past = np.column_stack([z[:, :-1, n:-1].reshape(len(z), -1), z[:, 0, -1]])
    target = z[:, -1, n + j]
    both = np.hstack([past, z[:, :, :n].reshape(len(z), -1)])
    without, with_states = (np.var(target - known @ np.linalg.lstsq(known, target)[0]) for known in (past, both))
    return bool(with_states < 1e-6 * without)


def _weakest_direction(spectrum: Spectrum, fit: Fit) -> tuple[float, np.ndarray]:
    """The least ratio of signal to sensor noise in any direction of the state, under the best low-pass filter."""
    n = len(fit.W)
    counts = spectrum.counts.cumsum()
    enough = counts >= min(2 * fit.W.shape[1], counts[-1])
    moments = np.real(spectrum.moments[:, n:, n:]).cumsum(axis=0)[enough] / counts[enough, None, None]
    own = moments[:, :n, :n] - moments[:, :n, n:] @ np.linalg.pinv(moments[:, n:, n:]) @ moments[:, n:, :n]
    whiten = np.linalg.inv(np.linalg.cholesky(fit.R))
    values, vectors = np.linalg.eigh(whiten @ own @ whiten.T)
    best = values[:, 0].argmax()
    return values[best, 0], whiten.T @ vectors[best, :, 0] * np.sqrt(fit.R.diagonal())


def _only_feedback(inputs: str) -> Invalid:
    found = f"the input {inputs} is only feedback of the state, so the plant cannot be told from its controller"
    return Invalid(f"{found}. {_ADD_SIGNAL} the command, or make it larger, and record the sum.")


def _involved(names: np.ndarray, direction: np.ndarray) -> str:
    return _listed(names[np.abs(direction) >= 0.1 * np.abs(direction).max()])


def _listed(names: np.ndarray) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), str(names[-1])]))
