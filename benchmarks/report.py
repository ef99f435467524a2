"""Times whole commands, and prints figures beside their targets."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockrun.runtime import Graph, Simulation
from blockrun.runtime.execute.loop import run_to_end
from blockrun.runtime.execute.result import RowBuffer

BLOCKRUN = str(Path(sys.executable).with_name("blockrun"))
GRAPHS = Path(__file__).parent.parent / "graphs"

missed: list[str] = []


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


# A child starts with its parent's peak memory, so a small process stands between this one and the command.
_MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
seconds = time.perf_counter() - started
print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss / 1e3, usage.ru_utime + usage.ru_stime)
"""


def command(*arguments: object, cache: Path, expected: int = 0) -> Cost:
    return process(BLOCKRUN, *arguments, cache=cache, expected=expected)


def process(*arguments: object, cache: Path, expected: int = 0, before: Callable[[], None] | None = None) -> Cost:
    """The cost of any program. `before` is called in its process, before it starts."""
    words, environment = list(map(str, arguments)), os.environ | {"BLOCKRUN_CACHE": str(cache)}
    measuring = [sys.executable, "-S", "-c", _MEASURE, *words]
    status, *cost = subprocess.check_output(measuring, env=environment, preexec_fn=before).split()
    if int(status) != expected:
        raise SystemExit(f"{' '.join(words)} ended with status {int(status)}")
    return Cost(*map(float, cost))


def best(*arguments: object, cache: Path) -> float:
    return min(command(*arguments, cache=cache).seconds for _ in range(3))


def row(what: str, value: float, unit: str, most: float | None = None, note: str = "") -> None:
    verdict = "" if most is None else f"{'ok' if value <= most else 'MISSED'}, at most {most:.3g}"
    print(f"{what:<52}{value:>9.3g} {unit:<4}{verdict:<24}{note}", flush=True)
    if most is not None and not value <= most:
        missed.append(what)


def logged_run(simulation: Simulation, ticks: int) -> np.ndarray:
    """What `Graph.run` does once it has compiled."""
    simulation.reset()
    keeper = RowBuffer(simulation.plan, ticks)
    if fault := run_to_end(simulation, ticks, [keeper], ()).fault:
        raise fault
    return keeper.rows(ticks)


def best_tick(graph: Graph, tries: int = 40) -> float:
    """Microseconds a tick, with the log and the finite check, in the best of many runs of a few milliseconds."""
    with graph.start() as simulation:

        def seconds(ticks: int, number: int) -> float:
            return min(
                timeit.repeat(lambda: logged_run(simulation, ticks), timer=time.process_time, number=1, repeat=number)
            )

        ticks = 16
        while seconds(ticks, 3) < 0.003:
            ticks *= 2
        return seconds(ticks, tries) / ticks * 1e6
