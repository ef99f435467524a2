"""Times the sweeps of peers/many.py in blockrun and in JAX, on one core, and checks that both give the same numbers."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from environments import Unavailable, python_with
from report import process, row
from rivals import HERE, MOST_ERROR, ON_ONE_CORE, ROUNDS

JAX = ("jax==0.12.2",)
WORKLOADS = ("motor_pid", "bank", "pendulum")


class Side(NamedTuple):
    """What one process saved, and its whole cost."""

    saved: dict[str, np.ndarray]
    cpu_seconds: float
    megabytes: float


def compare(folder: Path, environments: Path) -> None:
    try:
        python = python_with(JAX, (3, 13), environments, "jax")
    except Unavailable as reason:
        print(f"JAX is left out: {reason}", flush=True)
        return
    for workload in WORKLOADS:
        _compare(workload, python, folder / f"many {workload}")


def _compare(workload: str, python: str, folder: Path) -> None:
    folder.mkdir()
    commands = {"blockrun": (sys.executable, HERE / "own_sweeps.py"), "jax": (python, "-B", HERE / "peers/peer_jax.py")}

    def run(name: str, *options: str) -> Side:
        file = folder / f"{name}.npz"
        cost = process(*commands[name], workload, file, *options, cache=folder / "cache", before=ON_ONE_CORE)
        with np.load(file) as saved:
            return Side(dict(saved), cost.cpu_seconds, cost.megabytes)

    cold = float(run("blockrun").saved["first"])
    ours, theirs = (run(name, "--more").saved for name in commands)
    _check(workload, ours, theirs)
    rounds = [[run(name) for name in commands] for _ in range(ROUNDS)]  # in turns, so both meet the same disturbances
    first, jax_first = np.min([[side.saved["first"] for side in sides] for sides in rounds], axis=0)
    (whole, memory), (jax_whole, jax_memory) = np.min([[side[1:] for side in sides] for sides in rounds], axis=0)

    def beside(what: str, seconds: float, jax_seconds: float, most: float | None = None) -> None:
        row(f"{workload}: {what}", seconds, "s", most, f"JAX takes {jax_seconds:.3g} s: {jax_seconds / seconds:.2g}x")

    beside("the first call, with JAX's compile", first, jax_first, jax_first / 2)
    beside("a later call, without it", float(ours["again"]), float(theirs["again"]))
    beside("the first call, with an empty cache", cold, jax_first)
    beside("the whole process", whole, jax_whole)
    row(f"{workload}: peak memory", memory, "MB", None, f"JAX takes {jax_memory:.0f} MB")


def _check(workload: str, ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray]) -> None:
    """Every metric of every run. With noise, those runs that have the same noise, and the mean of all."""
    for name in (name for name in ours if name.startswith("metric")):
        mine, other = ours[name].ravel(), theirs[name]
        if "same noise" in theirs:
            deviation = np.hypot(mine.std(), other.std()) / len(mine) ** 0.5
            row(f"{workload}, {name}: the means differ by", abs(mine.mean() - other.mean()) / deviation, "sd", 4)
            other = theirs["same noise"]
            mine = mine[: len(other)]
        errors = np.where(np.isnan(mine) & np.isnan(other), 0, abs(mine - other))
        row(f"{workload}, {name}: error against JAX", errors.max() / np.nanmax(abs(other)), "", MOST_ERROR)
