"""Identifies the same logs with blockrun and with SIPPY's N4SID, and compares their times and free runs."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from environments import Unavailable, python_with
from report import GRAPHS, row
from scipy.signal import cont2discrete, lfilter, tf2ss

from blockrun.runtime import load
from blockrun.tools.identify import identify

SIPPY = ("sippy-unipi==1.0.1",)
STEPS = 20_000  # in the log, and as many again to judge by
DT = 0.002
TIE = 0.001  # of the fit


def logs() -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    """Each log's name, outputs, inputs and order. That of the G1 is the one that blockrun finds."""
    rng = np.random.default_rng(0)
    white = rng.standard_normal((2 * STEPS, 2))
    steps = np.repeat(np.sign(white[: STEPS // 10]), 20, axis=0)
    smooth = np.asarray(lfilter([1], np.poly([0.95, 0.95]), white, axis=0))
    stiffness = 400 * np.array([[2, -1, 0], [-1, 2, -1], [0, -1, 1]])
    A = np.block([[np.zeros((3, 3)), np.eye(3)], [-stiffness, -np.eye(3) - 0.002 * stiffness]])
    masses = A, 400 * np.eye(6)[:, [3, 5]], np.eye(6)[:3], np.zeros((3, 2))
    plants = {
        "servo": (tf2ss([2e5], np.polymul([1, 200], [1, 25, 1000])), steps[:, :1], 0.01),
        "flexible": (tf2ss([36000], np.polymul([1, 1, 40], [1, 3, 900])), smooth[:, :1], 0.01),
        "masses": (masses, white, 0.05),
    }
    for name, (plant, u, noise) in plants.items():
        A, B, C = map(np.asarray, cont2discrete(plant, DT)[:3])  # pyright: ignore[reportIndexIssue]
        y = _states(A, u @ B.T) @ C.T
        yield name, y + noise * y.std(axis=0) * rng.standard_normal(y.shape), u, len(A)
    run = load(GRAPHS / "learn/g1.yaml").run(duration=2 * STEPS * DT)
    yield "G1", run["robot.y"], run["add"], 11


def _states(A: np.ndarray, pushes: np.ndarray) -> np.ndarray:
    x = np.zeros((len(pushes) + 1, len(A)))
    for k, push in enumerate(pushes):
        x[k + 1] = A @ x[k] + push
    return x[:-1]


def fit(A: np.ndarray, pushes: np.ndarray, C: np.ndarray, y: np.ndarray) -> float:
    """Of a free run through the whole log, on the half that neither tool has seen."""
    with np.errstate(all="ignore"):
        errors = (y - _states(A, pushes) @ C.T)[STEPS:]
        return float(np.fmax(1 - np.sqrt(np.mean((errors**2).mean(axis=0) / y[STEPS:].var(axis=0))), -1))


def compare(folder: Path, environments: Path) -> None:
    try:
        python = python_with(SIPPY, (3, 11), environments, "sippy")
    except Unavailable as reason:
        print(f"SIPPY is left out: {reason}")
        return
    for name, y, u, order in logs():
        home = folder / name
        home.mkdir()
        np.savez(home / "log.npz", y=y[:STEPS], u=u[:STEPS], order=order)
        lines = subprocess.check_output([python, "-B", Path(__file__).parent / "peers/peer_sippy.py", home], text=True)
        for theirs in map(json.loads, lines.splitlines()):
            options = {"order": "auto"} if theirs["way"] == "auto" else {"order": order, "latency": 0}
            started = time.process_time()
            (ours,) = identify(y[:STEPS], u[:STEPS], DT, **options).modules.values()
            seconds = time.process_time() - started
            A, B, C = (np.array(theirs[key]) for key in "ABC")
            their_fit = fit(A, (u - u[:STEPS].mean(axis=0)) @ B.T, C, y - y[:STEPS].mean(axis=0))
            our_fit = fit(ours.A, u @ ours.B.T + ours.c, ours.C, y)
            what = f"identify, {name}, order {theirs['way']}"
            orders = f"order {len(ours.poles)}; SIPPY {100 - 100 * their_fit:.3g} %, order {len(A)}; {order} is given"
            row(f"{what}: free-run error", 100 - 100 * our_fit, "%", 100 * (1 - their_fit + TIE), orders)
            row(f"{what}: time", seconds, "s", theirs["seconds"] / 2, f"SIPPY {theirs['seconds']:.3g} s")
