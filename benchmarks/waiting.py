"""Times what comes before a graph's ticks: whole commands, and `Graph.run` of one tick."""

import shutil
import time
import timeit
from pathlib import Path

import cases
from report import GRAPHS, best, command, row

from blockrun.runtime import load

# The most milliseconds for a run of one tick. spring.yaml has a user's block, which each run looks at again.
ONE_TICK = {"motor_pid": 0.28, "cbi_lift": 0.84, "dc_motor": 4, "spring": None}


def measure(folder: Path) -> None:
    _commands(folder)
    for name, most in ONE_TICK.items():
        _one_tick(name, most)


def _commands(folder: Path) -> None:
    cache, lift = folder / "empty cache", shutil.copytree(GRAPHS, folder / "graphs") / "cbi_lift.yaml"
    row("blockrun --help", best("--help", cache=cache), "s", 0.3)
    row("cbi_lift: first run, empty cache", command(lift, cache=cache).seconds, "s", 4)
    row("cbi_lift: later runs", best(lift, cache=cache), "s", 0.4)
    before = set(cache.iterdir())
    row("cbi_lift: with a new parameter value", command(lift, "--set", "payload_at=2", cache=cache).seconds, "s", 2)
    row("cbi_lift: files compiled for that value", len(set(cache.iterdir()) - before), "", 0)
    lift.write_text(lift.read_text().replace("\nblocks:\n", "\nblocks:\n  extra: {type: gain, k: 2, in: weights}\n"))
    row("cbi_lift: after adding a block", command(lift, cache=cache).seconds, "s", 4)
    lift.write_text(lift.read_text().replace("k: 2, in: weights}", "k: 2, in: command}"))
    row("cbi_lift: after rewiring that block", command(lift, cache=cache).seconds, "s", 4)
    for blocks, most in ((1000, 5), (10_000, 30)):
        for name, text in (("chain", cases.chain(blocks // 5)), ("tangle", cases.tangle(blocks))):
            path = folder / f"{name}-{blocks}.yaml"
            path.write_text(text)
            row(f"{blocks:,} blocks, {name}: first run", command(path, cache=folder / path.stem).seconds, "s", most)


def _one_tick(name: str, most: float | None) -> None:
    def milliseconds(runs: int) -> list[float]:
        graph = load(GRAPHS / f"{name}.yaml")
        times = timeit.repeat(lambda: graph.run(1 / graph.plan.rate), timer=time.process_time, number=1, repeat=runs)
        return [1000 * each for each in times]

    milliseconds(1)  # which compiles
    first, *later = milliseconds(200)
    row(f"{name}: graph.run() of one tick", min(later), "ms", most, f"the first after a load {first:.2g} ms")
