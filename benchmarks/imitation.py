"""The speed of the motor primitives. run.py calls `measure`; run by itself, this does that alone."""

import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from from_tests import imitation_experiments as E
from minisom import MiniSom
from report import best, missed, row

UPDATES, TICKS, PACE, ROUNDS = 10_000, 20_000, 16, 5


def minisom_update() -> float:
    som, data = MiniSom(5, 5, 4, random_seed=7), np.random.default_rng(7).random((UPDATES, 4))
    started = time.perf_counter()
    for k, v in enumerate(data):
        som.update(v, som.winner(v), k, UPDATES)
    return (time.perf_counter() - started) / UPDATES


def our_update() -> float:
    """A whole tick of a rehearsing map, with its query and its outputs, over the presentations in it.

    The last rehearsal is so long that the radius stays wide, where a presentation costs most.
    """
    chance, builder = np.random.default_rng(7), E.bare_map(passes="$passes", pace=PACE, params={"passes": 1})
    with builder.build().start() as simulation:
        for ratio in np.repeat(E.NINE_RATIOS, 6):
            E.show(simulation, *E.estimates(ratio, chance), ticks=400)
        simulation.set(passes=10**9)
        E.show(simulation, *E.estimates(2, chance), ticks=400)
        started = time.perf_counter()
        E.show(simulation, *E.estimates(2, chance), ticks=TICKS)
        assert simulation["som.rehearsing"]
        return (time.perf_counter() - started) / (TICKS * PACE)


def measure(folder: Path) -> None:
    ours = theirs = math.inf
    for _ in range(ROUNDS):  # in turns, so that both meet the same disturbances
        ours, theirs = min(ours, our_update() * 1e6), min(theirs, minisom_update() * 1e6)
    row("a 5x5 map of 4 values: an update", ours, "us", theirs / 20, f"MiniSom {theirs:.3g}, {theirs / ours:.0f}x")
    row("imitation: 80 movements on the humanoid, compiled", best(E.IMITATION, cache=folder / "cache"), "s", 30)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))
    sys.exit(bool(missed))
