"""Times each command and Python call on a small input and on large ones, to show what a user waits for."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import cases
import numpy as np
import yaml
from report import BLOCKRUN, GRAPHS, Cost, command, row

from blockrun.runtime import Builder, load
from blockrun.runtime.replay import read_recording

T = TypeVar("T")

BLOCKS, WIDTH, STATES, SIDE = 2000, 2000, 100, 100
LONG = "10min"  # at 1 kHz

# The first ones make what the later ones read.
COMMANDS = """
motor_pid.yaml --log small.mcap
motor_pid.yaml --log small.csv --plot out.png
motor_pid.yaml --report out.html
motor_pid.yaml --profile
motor_pid.yaml --duration {long} --log long.mcap
motor_pid.yaml --duration {long} --log long.csv
motor_pid.yaml --duration {long} --log out.mat
motor_pid.yaml --duration {long} --plot out.png --report out.html
blocks.yaml --log blocks.mcap
blocks.yaml --report out.html
blocks.yaml --profile
wide.yaml --log wide.mcap
wide.yaml --log wide.csv
wide.yaml --plot out.png --report out.html
check motor_pid.yaml
check blocks.yaml
check states.yaml
check imitation_mocap.yaml --set maps=maps.yaml
draw motor_pid.yaml
draw motor_pid.yaml -o out.svg
draw blocks.yaml
draw blocks.yaml -o out.svg
report small.mcap -o out.html
report long.mcap -o out.html
report blocks.mcap -o out.html
report wide.mcap -o out.html
replay small.mcap
replay long.mcap
replay blocks.mcap
replay wide.mcap
linearize motor_pid.yaml --loop drive@volts
linearize states.yaml --loop u
linearize chain.yaml --open held0 --output held100
identify small.npz --state x --input u
identify long.npz --state x --input u
identify long.npz --state x --input u --modules auto
identify states.npz --state x --input u
train models/figure8.bvh -o new.yaml
train long.bvh -o new.yaml
directions arm.yaml --rig feetech --emulate --lock-step --yes
blocks
schema
examples copied
"""


def measure(folder: Path) -> None:
    with chdir(shutil.copytree(GRAPHS, folder / "survey")):
        write_inputs()
        for line in COMMANDS.format(long=LONG).strip().splitlines():
            _timed(line, folder)
        _devices(folder)
        for name in ("motor_pid", "blocks", "wide"):
            _calls(name)
        for blocks in (10, BLOCKS):
            _call(f"Builder, {blocks:,} blocks", partial(_build, blocks))
        for name in ("small", "long", "wide"):
            _call(f"read_recording, {name}", partial(read_recording, f"{name}.mcap"))


def write_inputs() -> None:
    """The large inputs, beside copies of the examples."""
    chance = np.random.default_rng(0)
    Path("blocks.yaml").write_text(cases.tangle(BLOCKS))
    Path("chain.yaml").write_text(cases.chain(100))
    noise = {"type": "noise", "std": [1] * WIDTH}
    _write_graph("wide.yaml", {"noise": noise, "smooth": {"type": "low_pass", "in": "noise", "cutoff": 5}}, "smooth")
    A, B = _plant(STATES)
    plant = {"type": "state_space", "in": "u", "A": A.tolist(), "B": B.tolist(), "C": B.T.tolist()}
    _write_graph("states.yaml", {"plant": plant, "u": {"type": "gain", "in": "plant", "k": -0.001}}, "plant")

    for name, samples, states in (("small", 2000, 2), ("long", 300_000, 4), ("states", 10_000, 30)):
        A, B = _plant(states)
        u = chance.normal(size=(samples, 1))
        x = np.zeros((samples, states))
        for k in range(1, samples):
            x[k] = A @ x[k - 1] + B @ u[k - 1]
        np.savez(f"{name}.npz", t=np.arange(samples) / 1000, x=x + chance.normal(0, 0.01, x.shape), u=u)

    top, frames = Path("models/figure8.bvh").read_text().split("Frame Time: 0.033333333\n")
    top = top.replace("Frames: 840", f"Frames: {840 * 60}")
    Path("long.bvh").write_text(f"{top}Frame Time: 0.033333333\n{frames * 60}")
    maps = yaml.safe_load(Path("maps/arms.yaml").read_text())
    for each in (learned for learned in maps["learned"].values() if "units" in learned):
        each |= {"size": [SIDE, SIDE], "units": chance.random((SIDE**2, len(each["units"][0]))).tolist()}
    Path("maps.yaml").write_text(json.dumps(maps))


def _plant(states: int) -> tuple[np.ndarray, np.ndarray]:
    chance = np.random.default_rng(states)
    return 0.95 * np.linalg.qr(chance.normal(size=(states, states)))[0], chance.normal(size=(states, 1))


def _write_graph(name: str, blocks: dict[str, object], logged: str) -> None:
    Path(name).write_text(json.dumps({"version": 1, "rate": 1000, "duration": 2, "blocks": blocks, "log": [logged]}))


def _timed(line: str, folder: Path, shown: str = "") -> None:
    """Time a command. One that had to compile is run again."""
    words, cache = shlex.split(line), folder / "cache"
    outputs = [Path(name) for option, name in pairwise(words) if option in ("--log", "-o")]

    def run() -> Cost:
        for path in outputs:
            path.unlink(missing_ok=True)
        return command(*words, cache=cache)

    before = set(cache.rglob("*"))
    cost = run()
    if set(cache.rglob("*")) != before:
        cost = run()
    row((shown or line)[:51], cost.cpu_seconds, "s", note=f"{cost.seconds:.2f} s by the clock; {cost.megabytes:.0f} MB")


def _devices(folder: Path) -> None:
    words = [BLOCKRUN, "emulate", "arm.yaml", "--rig", "feetech", "--json"]
    environment = os.environ | {"BLOCKRUN_CACHE": str(folder / "cache")}
    started = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=environment) as emulator:
        assert emulator.stdout
        try:
            (port,) = json.loads(emulator.stdout.readline())["ports"].values()
            row("emulate arm.yaml, until it serves, by the clock", time.perf_counter() - started, "s")
            _timed(f"scan {port} --protocol feetech --speed 1000000", folder, "scan, at one speed")
            _timed(f"release arm.yaml --rig feetech --set port={port} --yes", folder, "release arm.yaml")
        finally:
            emulator.terminate()


def _calls(name: str) -> None:
    graph = _call(f"load, {name}", partial(load, f"{name}.yaml"))
    result = graph.run()
    _call(f"to_pandas, {name}", result.to_pandas)
    with _call(f"start, {name}", graph.start) as simulation:
        _call(f"step, {name}", simulation.step)
        _call(f"read a signal, {name}", partial(simulation.__getitem__, next(iter(result))))
        snapshot = _call(f"snapshot, {name}", simulation.snapshot)
        _call(f"restore, {name}", partial(simulation.restore, snapshot))
        _call(f"reset, {name}", simulation.reset)


def _build(blocks: int) -> None:
    builder = Builder(rate=100)
    last = builder.add("wave", "sine", frequency=1)
    for i in range(1, blocks):
        last = builder.add(f"gain{i}", "gain", last, k=1)
    builder.build()


def _call(what: str, call: Callable[[], T]) -> T:
    """Time a call for the second time, when its modules are imported."""
    call()
    started = time.process_time()
    result = call()
    row(what, 1e3 * (time.process_time() - started), "ms")
    return result


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))
