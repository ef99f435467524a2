"""The experiments of the eMOSAIC paper, and those that go beyond it. Each gives numbers, for figures and for tests."""

import contextlib
import io
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from blockrun.graphs.learn.relearn import learn
from blockrun.runtime import Graph, Result, load
from blockrun.tools.sweep import Sweep, sweep

GRAPHS = Path(__file__).parents[2] / "graphs"
METHODS: dict[str, dict[str, Any]] = {
    "original MOSAIC": {"estimator": "predictor", "rule": "paper", "continuity": 0},
    "eMOSAIC, flat prior": {"rule": "paper", "continuity": 0},
    "eMOSAIC, temporal continuity": {"rule": "paper"},
    "default (Markov)": {},
    "IMM": {"mixing": True},
}
QUIET = {"noise": 0, "assumed_noise": 0.001}  # the filters' likelihood needs some noise to assume
ANGLES_ONLY = {"H": np.eye(2, 4)}
KNOWN = {"models": GRAPHS / "models/twolink_known.yaml"}
HEEL, TOE = -0.08, 0.17


def graph(name: str, **params: Any) -> Graph:
    return load(GRAPHS / f"{name}.yaml", **params)


def weights_of(run: Result) -> np.ndarray:
    return run["weights" if "weights" in list(run) else "emosaic.weights"]


def switching(run: Result) -> dict[str, float | None]:
    """`chatter` is the total movement of the weights, in which one clean change of module counts 1.

    It leaves out the first half second, in which the paper's rule is unsettled by the filters' start.
    """
    return {"chatter": np.abs(np.diff(weights_of(run)[run.t >= 0.5], axis=0)).sum() / 2}


def noticing(run: Result) -> dict[str, float | None]:
    """`delay` is the time from the payload until the second module's weight passes 0.9."""
    late = (weights_of(run)[:, -1] > 0.9) & (run.t >= 3)
    return switching(run) | {"delay": run.t[late.argmax()] - 3 if late.any() else None}


def standing(run: Result) -> dict[str, float | None]:
    """The foot is flat while the centre of pressure stays short of both its ends."""
    pressure = run["robot.pressure"]
    return {"flat": pressure.min() > HEEL + 1e-9 and pressure.max() < TOE - 1e-9}


def leaning(run: Result) -> dict[str, float | None]:
    return {"com": np.abs(run["robot.x.com"]).mean()}


def trials(name: str, seeds: int, measure: Any = None, **params: Any) -> dict[str, float]:
    """The mean of every figure. A failed run, or one with no value, makes its mean NaN."""
    runs = sweep(graph(name, **params), seeds=seeds, measure=measure)
    return {key: float(runs[key].mean()) for key in runs}


def told_cost(seeds: int) -> float:
    """The pendulum's mean cost under a controller that is told of the payload."""
    return float(sweep(load(Path(__file__).with_name("told.yaml")), seeds=seeds)["cost"].mean())


def cost_by_noise(name: str, noises: Sequence[float], seeds: int, method: str) -> np.ndarray:
    """Fig. 5(a) and 8(a): a row of costs for no noise, then one for each noise given."""
    noisy = sweep(graph(name, **METHODS[method]), {"noise": noises}, seeds=seeds)["cost"]
    return np.vstack([np.full(seeds, graph(name, **QUIET, **METHODS[method]).run().metrics["cost"]), noisy])


@contextlib.contextmanager
def twolink_models(phases: Sequence[float], scale: float = 1) -> Iterator[Path]:
    """A model file with a module learned in each posture, on a robot with its masses and lengths scaled."""
    with tempfile.TemporaryDirectory() as folder:
        path, recordings = (
            Path(folder, "models.yaml"),
            [{"phase": phase, "scale": scale, "noise": 1e-5} for phase in phases],
        )
        with contextlib.redirect_stdout(io.StringIO()):
            learn("twolink", recordings, "--state robot.y --input add --labels cpg.phase", path)
        yield path


def by_module_count(count: int) -> dict[str, float]:
    """Fig. 4, without noise. One module stands half-way down."""
    with twolink_models(np.linspace(0, np.pi, count) if count > 1 else [np.pi / 2]) as models:
        squat = graph("twolink_squat", models=models, rule="paper", **QUIET)
    runs, errors = [squat.run() for _ in range(5)], []
    with squat.start() as simulation:
        for _ in range(runs[0].ticks):
            simulation.step()
            errors.append(simulation["emosaic.weights"] @ simulation["emosaic.estimators.innovation"])
    seconds = min(run.seconds for run in runs)
    return {"error": np.square(errors).sum(axis=1).mean(), "cost": runs[0].metrics["cost"], "seconds": seconds}


def by_modelling_error(scale: float, seeds: int) -> dict[str, Sweep]:
    """Fig. 7. Both controllers are made for the scaled robot, and run on the true one."""
    with twolink_models([0, np.pi / 2, np.pi], scale) as models:
        graphs = {
            "eMOSAIC": graph("twolink_squat", models=models, rule="paper", disturbance=0.5),
            "feedback linearisation": graph("twolink_linearised", scale=scale, disturbance=0.5),
        }
        return {name: sweep(each, seeds=seeds, measure=leaning) for name, each in graphs.items()}


def limit(name: str, param: str, values: Sequence[float], seeds: int, most_pitch: float, **params: Any) -> float:
    """The last of the values up to which the CB-i keeps its foot flat and its pitch in bounds, in every seed."""
    runs = sweep(graph(name, **params), {param: values}, seeds=seeds, measure=standing)
    held = ((runs["peak_pitch"] < most_pitch) & (runs["flat"] == 1)).all(axis=1)
    return [0, *values][np.append(held, False).argmin()]
