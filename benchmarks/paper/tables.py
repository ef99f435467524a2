"""The tables of docs/emosaic.md, as Markdown."""

from collections.abc import Iterable, Iterator

import numpy as np
from from_tests import emosaic_experiments as E

SEEDS = 20
Rows = Iterator[Iterable[str]]


def table_1() -> Rows:
    yield "Mean squared CoM angle (rad²)", "Full state", "Angles only", "Full, noise 0.01", "Angles, noise 0.01"
    rows = {
        "The first module alone": {"modules": "standing"},
        "The middle module alone": {"modules": "halfway"},
        "Three, the paper's rule": {"rule": "paper"},
        "Three, the default rule": {},
        "Three, with the pattern as a known input": E.KNOWN,
        "One, with the pattern as a known input": E.KNOWN | {"modules": "halfway"},
    }
    cases = [noise | seen for noise in (E.QUIET, {}) for seen in ({}, E.ANGLES_ONLY)]
    for name, params in rows.items():
        yield name, *(f"{E.trials('twolink_squat', SEEDS, **params, **case)['com_square']:.1e}" for case in cases)


def rules() -> Rows:
    noises = (0.02, 0.1)
    yield "Rule", "Pendulum: cost", "delay (ms)", "chatter", *(f"Two-link, noise {n}: CoM², chatter" for n in noises)
    yield "told the truth", f"{E.told_cost(SEEDS):.5f}", "0", "1", "", ""
    for name, params in E.METHODS.items():
        lift = E.trials("pendulum_lift", SEEDS, E.noticing, **params)
        squats = [E.trials("twolink_squat", SEEDS, E.switching, noise=noise, **params) for noise in noises]
        delay = "never" if np.isnan(lift["delay"]) else f"{1000 * lift['delay']:.0f}"
        squat = (f"{each['com_square']:.1e}, {each['chatter']:.0f}" for each in squats)
        yield name, f"{lift['cost']:.5f}", delay, f"{lift['chatter']:.1f}", *squat


def humanoid() -> Rows:
    yield "Peak pitch (deg)", "Lift, 2.9 kg", "Squat, 0.5 Hz", "Squat, 1.5 Hz", "Heaviest (kg)", "Fastest (Hz)"
    heavy, bound = {"cbi": E.GRAPHS / "models/cbi_heavy.yaml"}, np.radians(2)
    payloads, frequencies = np.arange(1, 41), np.arange(1, 17) / 4
    controllers = {
        "eMOSAIC": ({}, {}),
        "eMOSAIC, the paper's rule": ({"rule": "paper"}, {"rule": "paper"}),
        "The first module alone": ({"modules": "empty"}, {"modules": "standing"}),
        "PD alone": ({"reach": 0}, {"reach": 0}),
    }
    for name, (lift, squat) in controllers.items():
        tasks = [("cbi_lift", lift), *(("cbi_squat", squat | {"frequency": f}) for f in (0.5, 1.5))]
        peaks = (f"{np.degrees(E.trials(task, SEEDS, **params)['peak_pitch']):.2f}" for task, params in tasks)
        heaviest = E.limit("cbi_lift", "payload", payloads, SEEDS, bound, **heavy, **lift)
        yield (
            name,
            *peaks,
            f"{heaviest:g}",
            f"{E.limit('cbi_squat', 'frequency', frequencies, SEEDS, bound, **squat):g}",
        )


def markdown(rows: Rows) -> str:
    header, *body = map(list, rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


TABLES = [table_1, rules, humanoid]
