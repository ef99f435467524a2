"""Measures the HTML report against its targets. The exit status is 1 if one is missed."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from report import GRAPHS, best, command, missed, row

from blockrun.runtime import load
from blockrun.runtime.execute.realtime import BATCH
from blockrun.tools.page import RunReport

# Noise does not compress, and this much of it fills both of a report's budgets.
NOISE = """\
version: 1
rate: 1 kHz
blocks:
  logged: {type: noise, std: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]}
  other: {type: noise, std: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]}
log: [logged]
"""


def reports(folder: Path) -> None:
    cache, page, lift = folder / "cache", folder / "report.html", GRAPHS / "cbi_lift.yaml"
    plain, whole = best(lift, cache=cache), best(lift, "--report", page, cache=cache)
    row("cbi_lift: what --report adds to the run", whole - plain, "s", 2, f"{whole:.2f} s in all")
    row("cbi_lift: its report", page.stat().st_size / 1e6, "MB", 3)
    noise = folder / "noise.yaml"
    noise.write_text(NOISE)
    for graph in (GRAPHS / "motor_pid.yaml", noise):
        run = graph, "--report", page, "--duration"
        _, short, long = (command(*run, seconds, cache=cache) for seconds in (2, 360, 3600))
        row(
            f"{graph.stem}: the report of an hour at 1 kHz",
            page.stat().st_size / 1e6,
            "MB",
            15,
            f"{long.seconds:.1f} s",
        )
        note = f"{short.megabytes:.0f} MB for a tenth of it"
        row(f"{graph.stem}: peak memory for that", long.megabytes, "MB", 1.1 * short.megabytes, note)

    sink = RunReport(load(lift).plan, realtime=True)
    rows, times = np.random.default_rng(0).normal(size=(BATCH, sink.plan.width)), []
    for tick in range(0, 300_000, BATCH):
        started = time.thread_time()
        sink.write(tick, rows)
        times.append(1e6 * (time.thread_time() - started))
    row(f"cbi_lift: keeping {BATCH} ticks, median", float(np.median(times)), "us", note=f"at most {max(times):.0f} us")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        reports(Path(name))
    sys.exit(bool(missed))
