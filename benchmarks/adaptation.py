"""Compares a PID, one fixed filter with a disturbance state, and eMOSAIC, each tuned to the same command noise."""

import contextlib
import io
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from report import GRAPHS, row

from blockrun import Graph, load, sweep, tune
from blockrun.graphs.learn.relearn import command

PARTS = Path(__file__).parent / "graphs/adaptation"
SEEDS = 5  # of the comparison, none of which a search uses
SEARCH_SEED = 100

Ranges = dict[str, tuple[Any, float, float]]  # for each param: where the search starts, and its least and most


class Plant(NamedTuple):
    """A robot whose load comes at 1 s and goes at 3 s, with what each controller may vary."""

    models: Path | None  # None: learned here
    loads: list[float]  # only the first has a module, and only the first two are tuned on
    limit: float
    noise: float  # the most that the command may move in a tick at rest, RMS
    seeds: int  # in a search. On one, a controller that rings or switches at rest can be quiet by luck
    searches: int  # for each controller, of which the best counts
    candidates: int
    pid: dict[str, Any]
    pid_ranges: Ranges
    lqg: dict[str, Any]
    lqg_ranges: Ranges


def one_joint(kp: float, kd: float, process_noise: list[float]) -> tuple[dict, Ranges, dict, Ranges]:
    """The controllers of a plant with one angle, round gains and a filter that are of the right size."""
    pid = {"angles": [[-1, 0]], "rates": [[0, -1]], "kp": "$kp", "ki": "$ki", "kd": "$kd", "cutoff": "$cutoff"}
    gains = {"kp": kp, "ki": 3 * kp, "kd": kd}
    pid_ranges = {name: (gain, gain / 30, gain * 300) for name, gain in gains.items()} | {"cutoff": (30, 0.3, 250)}
    lqg = {"Q": ["$angle", "$rate"], "R": 1, "drift": "$drift", "process_noise": ["$on_angle", "$on_rate"]}
    sizes = {"angle": kp**2, "rate": kd**2 / 10, "on_angle": process_noise[0], "on_rate": process_noise[1]}
    lqg_ranges = {name: (size, size / 1e4, size * 1e4) for name, size in sizes.items()} | {"drift": (1, 0.03, 100)}
    return pid, pid_ranges, lqg, lqg_ranges


G1_ERRORS = np.array([[1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, -1]])  # ankles and hips on the pitch, the waist on itself
PLANTS = {
    "arm": Plant(None, [1.5, 1, 0.5, 2.5], 15, 0.1, 8, 3, 800, *one_joint(50, 3, [1e-10, 1e-5])),
    "pendulum": Plant(
        GRAPHS / "models/pendulum.yaml", [5, 3.5, 2, 8], 1.5, 0.02, 8, 3, 800, *one_joint(5, 1, [1e-9, 5e-7])
    ),
    "g1": Plant(
        GRAPHS / "models/g1_lift.yaml",
        [3, 2, 1, 5],
        0.2,
        0.0006,
        1,
        1,
        320,
        {"angles": np.kron([1, 0], G1_ERRORS).tolist(), "rates": np.kron([0, 1], G1_ERRORS).tolist()}
        | {"kp": "$kp", "ki": "$ki", "kd": "$kd", "cutoff": "$cutoff"},
        {
            "kp": ([1, 1, 1], 0.05, 20),
            "ki": ([3, 100, 10], 0.1, 3000),
            "kd": ([0.02] * 3, 0.001, 1),
            "cutoff": (20, 2, 250),
        },
        {"Q": ["$angles.0", 0, 0, "$angles.1", "$rates.0", 0, 0, "$rates.1"], "R": "$R", "drift": "$drift"},
        {"angles": ([10, 1], 0.1, 1e3), "rates": ([0.03, 0.003], 1e-5, 1), "R": ([10, 1, 1], 0.1, 100)}
        | {"drift": (0.5, 0.05, 20)},
    ),
}


def learn_arm(folder: Path) -> Path:
    log, models = folder / "arm.npz", folder / "arm_models.yaml"
    with contextlib.redirect_stdout(io.StringIO()):
        command(PARTS / "arm_shaken.yaml", "--log", log)
        command("identify", log, "--state=arm.y", "--input=u", "--labels=load", "--names=empty,loaded", "-o", models)
    return models


def trial(name: str, controller: dict[str, Any], ranges: Ranges, folder: Path) -> Graph:
    """The graph of one controller on one plant."""
    plant = PLANTS[name]
    at_rest = {"empty": (0.5, 1), "loaded": (2.5, 3)}
    graph = {
        "rate": 500,
        "duration": 4,
        "params": {"load": plant.loads[0]} | {param: start for param, (start, *_) in ranges.items()},
        "tunable": {param: bounds for param, (_, *bounds) in ranges.items()},
        "blocks": {
            "control": controller,
            "u": {"type": "saturation", "in": "control", "min": -plant.limit, "max": plant.limit},
            "last": {"type": "delay", "in": "u"},
            "move": {"type": "sum", "signs": "+-", "in": ["u", "last"]},
            "load": {"type": "step", "at": 1, "until": 3, "after": "$load"},
            "robot": {"type": str(PARTS / f"{name}.yaml"), "in": ["u", "load"]},
        },
        "log": [],
        "metrics": {"error": {"mean_abs": "robot.error", "from": 1}}
        | {key: {"rms": "move", "from": a, "to": b, "below": plant.noise} for key, (a, b) in at_rest.items()},
    }
    path = folder / "trial.yaml"
    path.write_text(yaml.safe_dump(graph))
    return load(path)


def controllers(plant: Plant, models: Path) -> dict[str, tuple[dict[str, Any], Ranges]]:
    """A fixed filter is eMOSAIC with one module. Like the PID, both are held to no margin."""
    emosaic = {"type": str(GRAPHS / "subgraphs/emosaic.yaml"), "in": ["robot.y", "u"], "models": str(models)}
    emosaic |= plant.lqg | {"against": "none"}
    return {
        "PID": ({"type": str(PARTS / "pid.yaml"), "in": "robot.y"} | plant.pid, plant.pid_ranges),
        "one filter, empty": (emosaic | {"modules": "empty"}, plant.lqg_ranges),
        "one filter, loaded": (emosaic | {"modules": "loaded"}, plant.lqg_ranges),
        "eMOSAIC": (emosaic, plant.lqg_ranges),
    }


def tuned_errors(name: str, title: str, graph: Graph) -> np.ndarray:
    """Tune on the first two loads, and give the mean error under each load, in degrees."""
    plant = PLANTS[name]
    cases = {"load": plant.loads[:2]}
    search = partial(tune, graph, "error", over=cases, seeds=plant.seeds, candidates=plant.candidates, workers=1)
    searches = [search(seed=SEARCH_SEED + i) for i in range(plant.searches)]
    tuning = min(searches, key=lambda each: (not each.passed, each.after.objective))
    runs = sweep(tuning.graph, {"load": plant.loads}, seeds=SEEDS, workers=1)
    errors = np.degrees(runs["error"].mean(axis=1))
    noises = np.maximum(runs["empty"], runs["loaded"]).mean(axis=1) / plant.noise
    for kg, error, noise in zip(plant.loads, errors, noises, strict=True):
        row(f"{name}, {kg:g} kg: {title}", error, "deg", note=f"{noise:.2f} of the allowed noise")
    print(f"  {tuning.params}" + ("" if tuning.passed else " break a bound"))
    return errors


def compare(name: str, folder: Path) -> None:
    plant = PLANTS[name]
    rivals = controllers(plant, plant.models or learn_arm(folder))
    errors = {title: tuned_errors(name, title, trial(name, *rival, folder)) for title, rival in rivals.items()}
    ratios = errors.pop("eMOSAIC") / np.min(list(errors.values()), axis=0)
    for kg, ratio in zip(plant.loads[2:], ratios[2:], strict=True):
        row(f"{name}, {kg:g} kg: eMOSAIC over the best other", ratio, "×", 1.1, "the goal is 0.5")


def measure(folder: Path) -> None:
    for name in PLANTS:
        compare(name, folder)
