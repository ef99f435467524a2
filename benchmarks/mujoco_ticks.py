"""A tick of the `mujoco` block beside MuJoCo's own steps, taken in a loop in C, on the same model and motion."""

import math
import time
from pathlib import Path

import mujoco
import numpy as np
from report import row

from blockrun.runtime import Builder

ROBOTS = "package://example-robot-data/robots/"
FEET = [f"{leg}_foot" for leg in ("FL", "FR", "RL", "RR")]
SO101 = {"file": ROBOTS + "so_arm_description/urdf/so101.urdf"}
GO2 = {"file": ROBOTS + "go2_description/urdf/go2.urdf", "base": "free", "q0": [0, 0.9, -1.8] * 4}
G1 = {"file": ROBOTS + "g1_description/urdf/g1_29dof_rev_1_0.urdf", "base": "free"}
CASES = {
    "double pendulum": {"file": ROBOTS + "double_pendulum_description/urdf/double_pendulum.urdf", "q0": [0.5, 0]},
    "SO-101": SO101,
    "SO-101, servos' loops": SO101 | {"u": [0] * 6, "loop": [[0] * 4] * 6},
    "Go2": GO2,
    "Go2, IMU and contacts": GO2 | {"imu": "base", "contacts": FEET},
    "G1": G1,
    "G1, IMU": G1 | {"imu": "pelvis"},
}
TICKS, ROUNDS = 500, 25


def measure(_: Path) -> None:
    for name, params in CASES.items():
        for steps in (1, 5):
            ours, bare = _microseconds(params, steps)
            row(f"{name}: a tick of {steps}, over mj_step", ours / bare, "x", 1.1, f"{ours:.1f} and {bare:.1f} us")


def _microseconds(params: dict[str, object], steps: int) -> tuple[float, float]:
    """The best of runs that take turns. The robot is limp, so that no controller counts on either side."""
    builder = Builder(rate=500 / steps)
    builder.add("robot", "mujoco", max_step=0.002, **params)
    builder.log("robot.position.0")
    graph = builder.build()
    [plant] = graph.plan.blocks[0].objects
    model = plant.model
    data = mujoco.MjData(model)
    start = np.r_[plant.clock, plant.x, plant.memory]
    ticks = TICKS // steps
    ours = bare = math.inf
    with graph.start() as simulation:
        for _ in range(ROUNDS):
            simulation.reset()
            began = time.process_time()
            simulation.advance(ticks)
            ours = min(ours, time.process_time() - began)
            mujoco.mj_setState(model, data, start, mujoco.mjtState.mjSTATE_INTEGRATION)
            began = time.process_time()
            mujoco.mj_step(model, data, nstep=TICKS)
            bare = min(bare, time.process_time() - began)
        simulation.step()
        assert np.array_equal(simulation["robot.position"], data.qpos)
    return ours / ticks * 1e6, bare / ticks * 1e6
