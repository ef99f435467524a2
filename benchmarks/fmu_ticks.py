"""A tick of the `fmu` block beside a step of `fmpy.simulate_fmu`, on a unit in C that only integrates its input."""

import time
from collections.abc import Callable
from pathlib import Path

import fmpy
import numpy as np
from from_tests import fmus
from report import row

from blockrun.runtime import Builder

RATE, SHORT, LONG, ROUNDS = 1000, 1, 21, 5


def measure(folder: Path) -> None:
    for version in (2, 3):
        ours, theirs = _microseconds(fmus.write_integrator(folder / f"integrator{version}.fmu", version))
        row(f"FMI {version}: a tick over a step of FMPy", ours / theirs, "x", 0.5, f"{ours:.2f} and {theirs:.1f} us")


def _microseconds(file: Path) -> tuple[float, float]:
    """Each side gives the unit a ramp, and records both outputs at every step."""
    builder = Builder(rate=RATE)
    builder.add("unit", "fmu", builder.add("ramp", "ramp", slope=1), file=file)
    builder.log("unit.clock", "unit.y")
    graph = builder.build()
    ramp = np.array([(0, 0), (LONG, LONG)], [("time", float), ("u", float)])

    def ours(seconds: int) -> np.ndarray:
        return graph.run(seconds)["unit.y"]

    def theirs(seconds: int) -> np.ndarray:
        return fmpy.simulate_fmu(file, stop_time=seconds, output_interval=1 / RATE, input=ramp, validate=False)["y"]

    np.testing.assert_allclose(ours(SHORT), theirs(SHORT)[:-1], rtol=1e-9)
    return _for_each_step(ours), _for_each_step(theirs)


def _for_each_step(run: Callable[[int], object]) -> float:
    """The difference between the best long run and the best short one, which leaves out loading the unit."""

    def timed(seconds: int) -> float:
        began = time.process_time()
        run(seconds)
        return time.process_time() - began

    short, long = (min(timed(seconds) for _ in range(ROUNDS)) for seconds in (SHORT, LONG))
    return (long - short) / ((LONG - SHORT) * RATE) * 1e6
