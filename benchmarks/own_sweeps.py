"""blockrun's side of the sweeps in peers/many.py: each is one call of `sweep`, with one worker."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cases
import numpy as np
from peers import many

from blockrun import Graph, Sweep, load, sweep

CHECKED_SEEDS = 20


def noisy_bank() -> Graph:
    return cases.bank(3, "noisy_bank.yaml", noise=many.NOISE)


def build(workload: str) -> Callable[[], Sweep]:
    if workload == "bank":
        return partial(sweep, noisy_bank(), seeds=many.SEEDS, workers=1)
    if workload == "pendulum":
        return partial(sweep, load(cases.GRAPHS / "pendulum.yaml"), {"payload": many.PAYLOADS}, workers=1)
    return partial(sweep, load(Path(__file__).parents[1] / "graphs/motor_pid.yaml"), {"kp": many.GAINS}, workers=1)


def more(workload: str, _: str) -> dict[str, np.ndarray]:
    """The noise of the bank's first seeds."""
    if workload != "bank":
        return {}
    graph = noisy_bank()
    runs = (graph.run(seed=seed) for seed in range(CHECKED_SEEDS))
    return {"noise": np.array([run["seen"] - run["plant.y"] for run in runs])}


if __name__ == "__main__":
    many.main(build, more)
