"""The controller of graphs/go1_walk.yaml beside the same loop in NumPy and onnxruntime, on one recorded walk."""

import math
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from report import GRAPHS, row

from blockrun import Recording, load, read_recording
from blockrun.blocks.onnx.model import onnxruntime

FILES = Path(__file__).parents[2] / "shared" / "robots" / "go1"
PARAMS = {"robot": str(FILES / "scene_mjx_fullcollisions_flat_terrain.xml"), "policy": str(FILES / "go1_policy.onnx")}
DT, EVERY, G = 1 / 250, 5, 9.80665
HOME = np.tile([0.1, 0.9, -1.8, -0.1, 0.9, -1.8], 2)
GAINS = {"limp": (0, 0), "stand": (35, 0.5), "walk": (35, 0.5), "halt": (35, 0.5), "damp": (0, 2)}
SENSORS = ("imu", "operator", "legs.position", "legs.velocity")


def measure(folder: Path) -> None:
    if not FILES.exists():
        print("The Go1's controller is not measured, as ../shared/robots/go1 is absent.")
        return
    graph = yaml.safe_load((GRAPHS / "go1_walk.yaml").read_text(encoding="utf-8"))
    graph["params"] |= PARAMS
    graph["log"] += SENSORS
    load(_saved(graph, folder)).run(log=folder / "walk.mcap")
    walk = read_recording(folder / "walk.mcap")

    # The rig gives way to the recorded sensors, whose playing counts towards our time.
    def played(signal: str) -> dict[str, str]:
        return {"type": "recording", "file": "walk.mcap", "signal": signal}

    legs = {"type": "formula", "in": ["q", "dq"], "let": {"position": "q", "velocity": "dq"}, "y": 0}
    sources = dict(zip(("imu", "operator", "q", "dq"), map(played, SENSORS), strict=True))
    graph |= {"rigs": {"sim": {"blocks": sources | {"legs": legs}}}, "log": ["command"], "metrics": {}}
    controller = load(_saved(graph, folder))
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime().InferenceSession(PARAMS["policy"], options)
    error = np.abs(_numpy_loop(walk, session) - controller.run()["command"]).max()
    with controller.start() as simulation:
        start = simulation.snapshot()

        def run() -> None:
            simulation.restore(start)
            while simulation.tick < walk.ticks:
                simulation.advance(walk.ticks - simulation.tick)

        ours = _best(run, walk)
    theirs = _best(lambda: _numpy_loop(walk, session), walk)
    without = _best(lambda: _numpy_loop(walk, session, filters=False), walk)
    note = f"half of NumPy's {theirs:.3g}, which is {without:.3g} with no attitude filter"
    row("Go1: a tick of the controller", ours, "us", theirs / 2, note)
    row("Go1: largest difference from NumPy's targets", error, "rad", 1e-4)


def _saved(graph: dict[str, Any], folder: Path) -> Path:
    (folder / "go1.yaml").write_text(yaml.safe_dump(graph, sort_keys=False), encoding="utf-8")
    return folder / "go1.yaml"


def _best(run: Callable[[], object], walk: Recording) -> float:
    return min(timeit.repeat(run, timer=time.process_time, number=1, repeat=9)) / walk.ticks * 1e6


def _turned(q: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    angle = math.sqrt(rotation @ rotation)
    w = math.cos(angle / 2)
    x, y, z = (rotation * (math.sin(angle / 2) / angle if angle else 0.5)).tolist()
    return np.array([[w, -x, -y, -z], [x, w, z, -y], [y, -z, w, x], [z, y, -x, w]]) @ q


def _up(q: np.ndarray) -> np.ndarray:
    w, x, y, z = q.tolist()
    return np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])


class _Attitude:
    """Mahony's filter, started as the block `attitude` starts it."""

    def __init__(self) -> None:
        self.q = np.array([1.0, 0, 0, 0])
        self.bias = np.zeros(3)
        self.gyro = np.zeros(3)
        self.samples = 0
        self.share = 1 - math.exp(-DT / 2)

    def down(self, gyro: np.ndarray, force: np.ndarray) -> np.ndarray:
        if self.samples:
            q = _turned(self.q, ((self.gyro + gyro) / 2 - self.bias) * DT)
            x, y, z = _up(q).tolist()
            tilt = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]]) @ force / G
            q = _turned(q, max(self.share, 1 / (self.samples + 1)) * tilt)
            self.q = q / math.sqrt(q @ q)
            self.bias -= self.share / 20 * tilt
            self.samples += 1
        elif abs(np.linalg.norm(force) - G) <= G / 4:
            pitched = _turned(self.q, np.array([0, math.atan2(-force[0], math.hypot(*force[1:])), 0]))
            self.q = _turned(pitched, np.array([math.atan2(force[1], force[2]), 0, 0]))
            self.samples = 1
        self.gyro = gyro
        return -_up(self.q)


def _next_mode(mode: str, elapsed: float, level: float, stand: float, walk: float, rest: float) -> str:
    if mode == "limp":
        return "stand" if stand and level > 0.9063 and not rest else mode
    if mode == "damp":
        return "limp" if elapsed > 3 and level > 0.9063 and not stand else mode
    if level < 0.5 or rest:
        return "damp"
    if mode == "stand":
        return "walk" if walk and elapsed > 2 else mode
    return "walk" if walk else "stand" if mode == "halt" and elapsed > 1 else "halt"


def _numpy_loop(walk: Recording, session: Any, filters: bool = True) -> np.ndarray:
    """The joints' targets in each tick. Unless it `filters`, it is given the recorded direction of gravity."""
    attitude = _Attitude()
    targets = np.empty((walk.ticks, 12))
    mode, entered, steps = "limp", 0, 0
    action, target = np.zeros(12), HOME
    for tick, (imu, ask, q, dq, down) in enumerate(zip(*map(walk.get, (*SENSORS, "attitude.down")), strict=True)):
        if filters:
            down = attitude.down(imu[:3], imu[3:6])
        if (following := _next_mode(mode, (tick - entered) * DT, -down[2], *ask[3:].tolist())) != mode:
            mode, entered = following, tick
        if mode not in ("walk", "halt"):
            action, target, steps = np.zeros(12), HOME, 0
        else:
            if steps % EVERY == 0:
                parts = imu[6:], imu[:3], down, q - HOME, dq, action, ask[:3] * (mode == "walk")
                action = session.run(None, {"obs": np.concatenate(parts, dtype=np.float32)[None]})[0][0]
                target = HOME + 0.5 * action
            steps += 1
        targets[tick] = target
        _kp, _kd = GAINS[mode]
    return targets
