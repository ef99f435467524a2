"""The tables of docs/primitives.md and docs/mocap.md. A pair of numbers is the median and the 95th percentile."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from from_tests import imitation_experiments as E
from from_tests import made_movements
from from_tests import real_clips as clips
from from_tests import retargeting as R

SEEDS = range(20)
Rows = Iterator[tuple[str, ...]]


def pair(values: np.ndarray, scale: float) -> str:
    return " / ".join(f"{float(f'{round(value, 3):.2g}'):g}" for value in np.percentile(values, [50, 95]) * scale)


def held_out() -> Rows:
    sloppy, no_map = {"jitter": 0.02}, {"maps": "unset"}
    default = {
        "Default": {},
        "Default, noise 0.05 rad": {"noise": 0.05},
        "Default, arbitrary phases": {"phase_spread": 2 * np.pi},
        "No map": no_map,
        "Default, each tempo off by up to 2 %": sloppy,
        "No map, each tempo off by up to 2 %": sloppy | no_map,
    }
    paper = {"The paper's": {}, "The paper's, with phase": {"in_phase": True}}
    yield "Settings", "Ratio error (%)", "Amplitude error (%)", "Path (mm)", "Recognised (%)"
    for name, found in (E.held_out(SEEDS, default) | E.held_out(SEEDS, paper, method="paper")).items():
        errors = pair(found["ratio"], 100), pair(found["amplitude"], 100), pair(found["path"], 1000)
        yield name, *errors, f"{100 * found['recognised'].mean():.1f}"


def nine_ratios() -> Rows:
    yield "Settings", "Ratio error (%)"
    for name, params in {"Default": {}, "The paper's": {"method": "paper"}}.items():
        yield name, pair(E.nine_ratios(SEEDS, **params), 100)


def humanoid() -> Rows:
    frequencies = (0.4, 0.7, 1, 1.5, 2)
    yield "RMS distance between the hands (mm)", *(f"{f:g} Hz" for f in frequencies)
    for kind in ("vertical_8", "horizontal_8"):
        yield kind, *(f"{1000 * E.hand_errors(kind, f, SEEDS).max():.1f}" for f in frequencies)


def real_clips() -> Rows:
    yield "Movement", "Cycles scored", "Named (%)", "Misnamed (%)"
    for stretch, shares in clips.scores().items():
        cycles = (stretch.end - stretch.split) / stretch.fps * stretch.frequency
        yield stretch.name, f"{cycles:.1f}", *(f"{100 * share:.0f}" for share in shares)


def generated() -> Rows:
    yield "Condition", "Taught: named (%)", "Misnamed (%)", "Untaught: named (%)"
    for condition, shares in made_movements.table(range(100, 110)).items():
        yield condition, *(f"{share:.1f}" for share in shares)


def retargeting() -> Rows:
    yield "Robot", "Recording", "Error", "Within reach (%)", "Error within reach"
    jacks = clips.SKELETONS[1]
    slowed = jacks._replace(name=f"{jacks.name}, at half speed", fps=jacks.fps / 2)
    for robot, clip in [*product(R.ROBOTS, clips.SKELETONS), ("Talos", slowed)]:
        score = R.score(R.ROBOTS[robot], clip)
        yield robot, clip.name, f"{score.error:.1f}", f"{100 * score.reachable:.0f}", f"{score.error_in_reach:.1f}"


def g1() -> Rows:
    yield "Recording", "Pitch (deg)", "With one module", "With PD alone", "Error (deg)", "Self-contact (s)"
    for clip in clips.SKELETONS:
        settings = {}, {"modules": "empty"}, {"reach": 0}
        worst = np.array([[R.imitate(clip, seed, **params) for seed in range(3)] for params in settings]).max(axis=1)
        yield clip.name, *(f"{pitch:.2f}" for pitch in worst[:, 0]), f"{worst[0, 1]:.1f}", f"{worst[0, 2] / 100:g}"


TABLES = [held_out, nine_ratios, humanoid, generated, *([real_clips, retargeting, g1] if clips.MOCAP.is_dir() else [])]
