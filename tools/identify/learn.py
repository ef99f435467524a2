"""The function `identify`: it divides the samples among modules, checks them, fits them and judges the fit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...runtime.errors import Invalid, count_of
from . import arguments
from .candidate import Candidate
from .conditions import Division, by_label, by_schedule, undivided
from .excitation import check_variety
from .glitches import without_glitches
from .latency import delayed, find_latency
from .mixture import discover
from .model import Model, Module
from .noise import at_least
from .samples import SHORTEST, Samples
from .validation import doubtful_poles, natural_horizon, overall_error, relative, show_pole

MOST_TRIED = 6
ERROR_FACTOR, ERROR_MARGIN = 1.25, 0.005  # the fewest modules are suggested whose error is within these of the least
MEMORY = 4  # typical horizons: process noise is kept large enough for a Kalman filter to forget within these
# Of the modules' disagreement, added to their process noise. With none, an idle filter drifts so far that it is slow
# to take over; with all of it, the filters are hard to tell apart.
SLACK = 0.1
POOR_FIT = 0.5


def identify(
    x: ArrayLike,
    u: ArrayLike,
    dt: float | str,
    *,
    labels: ArrayLike | None = None,
    schedule: ArrayLike | None = None,
    modules: int | Literal["auto"] | None = None,
    names: Sequence[str] | None = None,
    window: float | str | None = None,
    latency: float | str | None = None,
    state: Sequence[str] | None = None,
    input: Sequence[str] | None = None,
    known: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    gaps: Sequence[int] = (),
) -> Model:
    """Learn x[k+1] = A x[k] + B u[k] + c for each condition in the data. Raises `Invalid` if the data cannot tell.

    Parameters
    ----------
    x, u
        The measured state and the input, with a row for each sample, `dt` apart. A time is in seconds, or like "5 ms".
    labels
        Each sample's condition, as a text or a number.
    schedule
        A number per sample, whose range the modules divide.
    modules
        How many linear models to fit, or "auto". Without labels or a schedule, the conditions are found in the data.
    names, state, input
        What to call the modules, and the columns of x and of u.
    known
        The names of those inputs that a controller is told of but does not drive. Their columns of B become E.
    window
        Smooth with a Hann window of this length, in place of a filter chosen from the data.
    latency
        How long after its row an input acts. Left out, it is 0, and data that shows another draws a warning.
    units
        SI units, by the name of a state or input.
    gaps
        The rows that do not follow on from the row before.
    """
    dt = arguments.seconds("dt", dt)
    window = None if window is None else arguments.seconds("window", window)
    latency = None if latency is None else arguments.seconds("latency", latency)
    names = None if names is None else arguments.name_list("names", names)
    known = arguments.name_list("known", known)
    x, u, state, input = arguments.signals(x, u, state, input, gaps)
    arguments.check_choices(dt, window, modules, names, labels is not None, schedule is not None)
    arguments.check_not_held(x, state)
    driven = arguments.driven(input, known)
    x, glitches = without_glitches(x)
    if latency is not None:
        if latency < 0:
            raise Invalid(f"the latency must be 0 or more, but is {latency:g} s.")
        u = delayed(u, latency / dt, gaps)
    breaks = [*gaps, *(row for row in [*glitches, *(glitches + 1)] if 0 < row < len(x))]
    samples = Samples(x, u, breaks, state + input)
    check_variety(samples, samples.whole)
    # Predictions must reach far enough to test the slow modes, which are those that a controller most needs right.
    typical = natural_horizon(samples, 0.5)
    slow = natural_horizon(samples, 0.75)

    counts = range(1, MOST_TRIED + 1) if modules == "auto" else [modules]
    if labels is not None:
        divisions = [by_label(arguments.per_sample("labels", labels, len(x), texts=True))]
    elif schedule is not None:
        signal = arguments.per_sample("schedule", schedule, len(x))
        divisions = (by_schedule(signal, each) for each in counts)
    elif modules is None:
        divisions = [undivided(len(x))]
    else:
        found = discover(samples, max(typical, slow // 3, SHORTEST))
        divisions = islice(found, MOST_TRIED) if modules == "auto" else islice(found, modules - 1, modules)

    candidates, limit = _fit_each(samples, divisions, names, modules, window and window / dt, slow)
    horizon = min(each.horizon for each in candidates)
    scores = [each.scores(horizon, each.window) for each in candidates]
    errors = [overall_error(score) for score in scores]
    best = next(i for i, error in enumerate(errors) if error <= ERROR_FACTOR * min(errors) + ERROR_MARGIN)
    chosen = candidates[best]
    called = _names(chosen.division, names, None)
    learned, warnings = _describe(chosen, driven, called, scores[best], MEMORY * typical, dt)
    if len(glitches):
        found = f"the state leaps away and back in {count_of(len(glitches), 'sample')}"
        warnings.append(f"{found}, first after {glitches[0] * dt:g} s. The fit leaves such glitches out.")
    late = 1000 * dt * find_latency(chosen, gaps, slow) if latency is None else 0
    if late:
        found = f"the state answers the input about {late:g} ms late, which distorts the fit"
        cure = f"Add `latency={late / 1000:g}`, or else the state of a lag that is missing."
        warnings.append(f"{found}. {cure}")
    return Model(
        dt=dt,
        state=state,
        input=[name for name in input if name not in known],
        known=[name for name in input if name in known],
        units=arguments.known_units(units, state + input),
        modules=learned,
        window=chosen.window and chosen.window * dt,
        horizon=horizon * dt,
        responsibility=chosen.division.responsibility,
        errors={len(c.fits): error for c, error in zip(candidates, errors, strict=True)},
        limit=limit,
        warnings=warnings,
    )


def _fit_each(
    samples: Samples,
    divisions: Iterable[Division],
    names: Sequence[str] | None,
    modules: object,
    window: float | None,
    horizon: int,
) -> tuple[list[Candidate], str]:
    """The divisions that can be fitted, and a note of where the search ended if the data ran out."""
    candidates = list[Candidate]()
    refusals = list[Invalid]()
    for division in divisions:
        called = _names(division, None if modules == "auto" else names, modules)
        try:
            candidates.append(Candidate(samples, division, called, window, horizon))
        except Invalid as error:
            refusals.append(error)
            if candidates:  # before the first that fits, the fault may be that there are too few modules
                ended = f"The search ended at {count_of(len(called) - 1, 'module')}."
                return candidates, f"{ended} `modules={len(called)}` says why."
    if not candidates:
        raise refusals[0]
    return candidates, ""


def _describe(
    chosen: Candidate, driven: np.ndarray, names: list[str], scores: np.ndarray, memory: int, dt: float
) -> tuple[dict[str, Module], list[str]]:
    """The modules in the units of the data, and warnings about them."""
    samples = chosen.samples
    modules = {}
    warnings = []
    slack = SLACK * chosen.disagreement()
    for i, (name, fit) in enumerate(zip(names, chosen.fits, strict=True)):
        A, B, c = samples.in_units(fit.W)
        errors = relative(scores[i])
        poles = np.linalg.eigvals(A).astype(complex)
        modules[name] = module = Module(
            A=A,
            B=B[:, driven],
            E=B[:, ~driven],
            c=c,
            process_noise=samples.covariance_in_units(at_least(fit.Q + slack, fit.R / memory**2)),
            sensor_noise=samples.covariance_in_units(fit.R),
            samples=int(chosen.division.members[:, i].sum()),
            fit=float(1 - np.sqrt(errors.mean())),
            fit_by_state=1 - np.sqrt(errors),
            poles=poles[np.argsort(-np.abs(poles), kind="stable")],
            condition=chosen.division.conditions[i],
        )
        for pole in doubtful_poles(samples, chosen.steps[i], fit, chosen.window):
            found = f"the held-out data does not support the unstable pole at {show_pole(pole, dt)} 1/s"
            warnings.append(f"{name}: {found}. Record for longer, or excite the plant more at that speed.")
        if module.fit < POOR_FIT:
            cure = "The noise may be large, or a state, an input or a module may be missing."
            warnings.append(f"{name}: the held-out fit is only {module.fit:.0%}. {cure}")
    return modules, warnings


def _names(division: Division, given: Sequence[str] | None, modules: object) -> list[str]:
    """The modules' names: those given, or else the labels where they make distinct names, or else numbers."""
    total = len(division.conditions)
    if isinstance(modules, int) and modules != total:
        raise Invalid(f"`modules=` is {modules}, but the labels give {count_of(total, 'condition')}. Leave it out.")
    if given is not None:
        if len(given) != total:
            found = f"found {count_of(len(given), 'name')} for {count_of(total, 'module')}"
            raise Invalid(f"{found}. Give a name for each.")
        return list(given)
    labels = [condition.get("label") for condition in division.conditions]
    names = [arguments.valid_name(label)[:100] if isinstance(label, str) else "" for label in labels]
    return names if all(names) and len(set(names)) == total else [f"module_{i + 1}" for i in range(total)]
