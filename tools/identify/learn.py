"""The function `identify`: it divides the samples among modules, checks them, fits them and judges the fit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...runtime.errors import Invalid, count_of
from . import arguments
from .conditions import Division, by_label, by_schedule, undivided
from .excitation import check_variety
from .glitches import without_glitches
from .hidden import discovery
from .hidden.fitting import fit_hidden
from .hidden.modules import with_delay
from .hidden.structure import Log
from .latency import delayed
from .marginal import with_marginal_poles
from .measured import fit_measured
from .mixture import discover
from .model import Model, Module
from .outcome import Outcome
from .samples import SHORTEST, Samples
from .validation import natural_horizon, relative, show_pole

MOST_TRIED = 6
MEMORY = 4  # typical horizons: process noise is kept large enough for a Kalman filter to forget within these
POOR_FIT, POOR_FREE_RUN = 0.75, 0.5
MOST_DRIFT = 0.3  # of the outputs' spread
MOST_PAST_INPUTS = 32  # states that hold a delay


def identify(
    x: ArrayLike,
    u: ArrayLike,
    dt: float | str,
    *,
    order: int | Literal["auto"] | None = None,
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
    order
        How many states there are, or "auto", if x holds only some. The others and the input's delay are then found.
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
        How long after its row an input acts. Left out with no `order`, it is 0, and data that shows another warns.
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
    arguments.check_order(order, len(state), len(input), window)
    arguments.check_not_held(x, state)
    driven = arguments.driven(input, known)
    units = arguments.known_units(units, state + input)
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
    log = Log.of(samples, slow)

    counts = range(1, MOST_TRIED + 1) if modules == "auto" else [modules]
    if labels is not None:
        divisions = [by_label(arguments.per_sample("labels", labels, len(x), texts=True))]
    elif schedule is not None:
        signal = arguments.per_sample("schedule", schedule, len(x))
        divisions = (by_schedule(signal, each) for each in counts)
    elif modules is None:
        divisions = [undivided(len(x))]
    else:
        frame = max(typical, slow // 3, SHORTEST)
        found = discovery.discover(log, samples.whole) if order else discover(samples, frame)
        divisions = islice(found, MOST_TRIED) if modules == "auto" else islice(found, modules - 1, modules)

    named = ((each, _names(each, None if modules == "auto" else names, modules)) for each in divisions)
    if order is None:
        span = window and window / dt
        outcome = fit_measured(samples, named, span, slow, MEMORY * typical, gaps if latency is None else None)
    else:
        fixed = None if order == "auto" else order
        outcome = fit_hidden(samples, log, driven, named, fixed, latency is None, MEMORY * typical)
    outcome = with_marginal_poles(outcome, slow)
    held = outcome.delay if order and outcome.delay * len(input) <= MOST_PAST_INPUTS else 0
    learned = dict(zip(_names(outcome.division, names, None), _modules(outcome, driven, held, dt), strict=True))
    warnings = list(_doubts(outcome, learned, order, dt))
    if len(glitches):
        found = f"the state leaps away and back in {count_of(len(glitches), 'sample')}"
        warnings.append(f"{found}, first after {glitches[0] * dt:g} s. The fit leaves such glitches out.")
    if outcome.delay > held:
        late = 1000 * dt * outcome.delay
        found = f"the state answers the input about {late:g} ms late"
        distorts = f"which distorts the fit. Add `latency={late / 1000:g}`, or else the state of a lag that is missing"
        left_out = "which is too long to hold as states. The model leaves it out: delay its input by as much"
        warnings.append(f"{found}, {left_out if order else distorts}.")
    past = {f"{name}_past_{k + 1}": name for k in range(held) for name in input}
    hidden = [f"hidden_{i + 1}" for i in range(len(outcome.estimates[0].A) - len(state))]
    arguments.check_free([*hidden, *past], state + input)
    return Model(
        dt=dt,
        state=[*state, *hidden, *past],
        input=[name for name in input if name not in known],
        known=[name for name in input if name in known],
        units=units | {name: units[source] for name, source in past.items() if source in units},
        modules=learned,
        window=outcome.window and outcome.window * dt,
        horizon=outcome.horizon * dt,
        latency=held * dt,
        latency_left_out=latency or ((outcome.delay - held) * dt if order else 0.0),
        responsibility=outcome.division.responsibility,
        errors=outcome.errors,
        limit=outcome.limit,
        warnings=warnings,
    )


def _modules(outcome: Outcome, driven: np.ndarray, delay: int, dt: float) -> Iterator[Module]:
    for i, estimate in enumerate(outcome.estimates):
        poles = np.linalg.eigvals(estimate.A).astype(complex)
        estimate = with_delay(estimate, delay)
        errors = relative(outcome.scores[i])
        free_errors, length = outcome.free_runs[i]
        yield Module(
            A=estimate.A,
            B=estimate.B[:, driven],
            E=estimate.B[:, ~driven],
            c=estimate.c,
            C=np.eye(len(errors), len(estimate.A)),
            process_noise=estimate.process_noise,
            sensor_noise=estimate.sensor_noise,
            x_std=estimate.x_std,
            u_std=estimate.u_std[driven],
            A_draws=estimate.A_draws,
            B_draws=estimate.B_draws[..., driven],
            samples=int(outcome.division.members[:, i].sum()),
            fit=float(1 - np.sqrt(errors.mean())),
            fit_by_state=1 - np.sqrt(errors),
            free_run_fit=float(1 - np.sqrt(relative(free_errors).mean())),
            free_run=length * dt,
            poles=poles[np.argsort(-np.abs(poles), kind="stable")],
            condition=outcome.division.conditions[i],
        )


def _doubts(outcome: Outcome, modules: dict[str, Module], order: object, dt: float) -> Iterator[str]:
    """Warnings about modules that predict poorly, or that are unstable without good evidence."""
    more_states = 'If a state is not measured, add `order="auto"`.'
    for (name, module), doubtful, (errors, _) in zip(modules.items(), outcome.doubtful, outcome.free_runs, strict=True):
        for pole in doubtful:
            found = f"the held-out data does not support the unstable pole at {show_pole(pole, dt)} 1/s"
            yield f"{name}: {found}. Record for longer, or excite the plant more at that speed."
        if not doubtful and not outcome.white and abs(module.poles[0]) > 1 + 1e-9:
            found = f"the unstable pole at {show_pole(module.poles[0], dt)} 1/s may be false"
            yield f"{name}: {found}, as the model's errors are not mere noise. {more_states}"
        cure = "The noise may be large, the plant nonlinear, or a state, an input or a module missing."
        cure += "" if order else f" {more_states}"
        if not order and module.fit < POOR_FIT:
            yield f"{name}: the held-out fit is only {module.fit:.0%}. {cure}"
        elif module.free_run_fit < POOR_FREE_RUN or _drift(module, errors) > MOST_DRIFT:
            yield f"{name}: the held-out fit is only {module.free_run_fit:.0%} in a free run. {cure}"


def _drift(module: Module, errors: np.ndarray) -> float:
    """The relative error of a free run, less the sensor noise that even the true model would show."""
    noise = module.sensor_noise.diagonal() / (module.C @ module.x_std) ** 2
    return float(np.sqrt(np.maximum(relative(errors) - noise, 0).mean()))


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
