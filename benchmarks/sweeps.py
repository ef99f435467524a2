"""Times sweeps: two cores against one, 100,000 short runs, and their memory."""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from report import GRAPHS, command, missed, row

from blockrun.runtime import load
from blockrun.tools.sweep import sweep

MOTOR, LIFT = GRAPHS / "motor_pid.yaml", GRAPHS / "cbi_lift.yaml"
RUNS = 100_000
# A motor that has had 2 s keeps its bounds at all of these.
KP, KI = (29, 31), (145, 155)


def cores(cache: Path) -> None:
    """Whole commands of about 20 s on one core."""
    command("sweep", LIFT, "--seeds", 1000, cache=cache)
    pace = sweep(load(LIFT), seeds=160, workers=1).seconds / 160
    seeds = round(20 / pace)
    one, two = (command("sweep", LIFT, "--seeds", seeds, "--workers", count, cache=cache).seconds for count in (1, 2))
    note = f"{one / two:.2f}x: {seeds:,} runs of the lift graph in {one:.1f} s and {two:.1f} s"
    row("sweep on two cores, as a share of its time on one", two / one, "", 1 / 1.8, note)


def short_runs(cache: Path) -> None:
    grid = [f"--over=kp={KP[0]}:{KP[1]}:{RUNS // 100}", f"--over=ki={KI[0]}:{KI[1]}:100"]
    ways = {
        "seeds": (["--seeds", RUNS], {"seeds": RUNS}),
        "params": (grid, {"over": {"kp": np.linspace(*KP, RUNS // 100), "ki": np.linspace(*KI, 100)}}),
    }
    for name, (options, arguments) in ways.items():
        line = "sweep", MOTOR, *options, "--workers", 1, "-o", cache / "runs.csv"
        _, cost = (command(*line, cache=cache) for _ in range(2))  # the first compiles
        row(f"{RUNS:,} short runs by {name}, command line", cost.cpu_seconds, "s", None, f"{cost.megabytes:.0f} MB")
        started = time.process_time()
        sweep(load(MOTOR), **arguments, workers=1)
        row(f"{RUNS:,} short runs by {name}, Python", time.process_time() - started, "s")
    for name, arguments in {"seeds": {"seeds": 1000}, "params": {"over": {"kp": np.linspace(*KP, 1000)}}}.items():
        started = time.process_time()
        sweep(load(MOTOR), **arguments, workers=1, measure=lambda _: {})
        row(f"a short run alone, with a measure, by {name}", time.process_time() - started, "ms")


def memory(cache: Path) -> None:
    for name, option in {"seeds": "--seeds=", "params": f"--over=kp={KP[0]}:{KP[1]}:"}.items():
        _, few, many = (  # the first compiles
            command("sweep", MOTOR, f"{option}{runs}", "--workers", 1, cache=cache).megabytes
            for runs in (10_000, 1000, 10_000)
        )
        row(f"peak memory, ten times the runs by {name}", many / few, "x", 1.1, f"{few:.0f} MB and {many:.0f} MB")


def sweeps(folder: Path) -> None:
    cache = folder / "sweeps"
    command("sweep", MOTOR, cache=cache)
    memory(cache)
    cores(cache)
    short_runs(cache)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["BLOCKRUN_CACHE"] = str(Path(name, "sweeps"))
        sweeps(Path(name))
    sys.exit(bool(missed))
