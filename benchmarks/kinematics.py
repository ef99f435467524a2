"""A tick of `kinematics` beside Pinocchio, and of `ik` beside mink, both called from Python."""

import time
import timeit
from collections.abc import Callable
from pathlib import Path

import mink
import mujoco
import numpy as np
import pinocchio as pin
from report import row

from blockrun import Builder, Graph
from blockrun.runtime.robots import Robot, read_robot

RATE, TICKS = 100, 500
LEVER, MAX_SPEED = 0.1, 3.0
# Each robot's file, and a frame of it.
ROBOTS = {
    "SO-101": ("so_arm_description/urdf/so101.urdf", "gripper_frame_link"),
    "UR5": ("ur_description/urdf/ur5_robot.urdf", "tool0"),
    "G1": ("g1_description/urdf/g1_29dof_rev_1_0.urdf", "left_wrist_yaw_link"),
}


def measure(folder: Path) -> None:
    for name, (file, frame) in ROBOTS.items():
        robot = read_robot(f"package://example-robot-data/robots/{file}")
        q = _motion(robot)
        ours, theirs = _kinematics(robot, frame, q, folder), _pinocchio(robot, frame, q)
        row(f"kinematics: {name}", ours, "us", theirs, "the target is Pinocchio's")
        poses = _poses(robot, frame, q)
        jumps = poses[::25].repeat(25, axis=0)
        for what, goals, judged in (("a moving goal", poses, slice(None)), ("jumps", jumps, slice(24, None, 25))):
            times, misses = [], []
            for solve in (_ik, _mink):
                microseconds, found = solve(robot, frame, q[0], goals, folder)
                times.append(microseconds)
                misses.append(np.linalg.norm((_poses(robot, frame, found) - goals)[judged, :3], axis=1).max())
            note = f"half of mink's {times[1]:.3g}; worst miss {misses[0]:.1e} m, mink's {misses[1]:.1e} m"
            row(f"ik: {name}, {what}", times[0], "us", times[1] / 2, note)


def _motion(robot: Robot) -> np.ndarray:
    """Joint positions for each tick: a sine of 0.4 rad on each, off the middle of its range."""
    low, high = np.clip([joint.range for joint in robot.joints], -np.pi, np.pi).T
    phases = np.outer(np.arange(TICKS) / RATE, np.linspace(1, 3, len(low)))
    return np.clip(0.65 * low + 0.35 * high + 0.4 * np.sin(phases), low, high)


def _poses(robot: Robot, frame: str, rows: np.ndarray) -> np.ndarray:
    """The frame's position and quaternion for each row of joint positions, by MuJoCo."""
    data = mujoco.MjData(robot.skeleton)
    poses = []
    for q in rows:
        data.qpos = q
        mujoco.mj_kinematics(robot.skeleton, data)
        poses.append([*data.body(frame).xpos, *data.body(frame).xquat])
    return np.array(poses)


def _best(run: Callable[[], object], repeat: int) -> float:
    return min(timeit.repeat(run, timer=time.process_time, number=1, repeat=repeat)) / TICKS * 1e6


def _tick(graph: Graph) -> float:
    with graph.start() as simulation:

        def run() -> None:
            simulation.reset()
            while simulation.tick < TICKS:
                simulation.advance(TICKS - simulation.tick)

        return _best(run, 20)


def _played(builder: Builder, name: str, rows: np.ndarray, folder: Path) -> str:
    file = folder / f"{name}.csv"
    header = ",".join(f"c{i}" for i in range(rows.shape[1]))
    np.savetxt(file, rows, delimiter=",", header=header, comments="")
    return builder.add(name, "csv_source", file=file, time="none")


def _kinematics(robot: Robot, frame: str, q: np.ndarray, folder: Path) -> float:
    builder = Builder(rate=RATE)
    builder.add("it", "kinematics", _played(builder, "q", q, folder), robot=robot.file, frame=frame)
    return _tick(builder.build())


def _pinocchio(robot: Robot, frame: str, rows: np.ndarray) -> float:
    model = pin.buildModelFromUrdf(str(robot.file))
    data, index = model.createData(), model.getFrameId(frame)
    positions, axes = list(rows), pin.LOCAL_WORLD_ALIGNED

    def run() -> None:
        for q in positions:
            pin.computeFrameJacobian(model, data, q, index, axes)  # which leaves the frame's pose in `data` too
            pin.computeGeneralizedGravity(model, data, q)

    return _best(run, 20)


def _ik(robot: Robot, frame: str, start: np.ndarray, goals: np.ndarray, folder: Path) -> tuple[float, np.ndarray]:
    builder = Builder(rate=RATE)
    names = [joint.name for joint in robot.joints]
    wires = {
        "goal": _played(builder, "goal", goals[:, :3], folder),
        "orientation": _played(builder, "orientation", goals[:, 3:], folder),
        "initial": builder.add("start", "constant", value=start.tolist(), names=names),
    }
    builder.log(builder.add("it", "ik", wires, robot=robot.file, frame=frame, lever=LEVER, max_speed=MAX_SPEED))
    graph = builder.build()
    result = graph.run(TICKS / RATE)
    found = np.tile(start, (TICKS, 1))
    for i, name in enumerate(names):
        if f"it.y.{name}" in result:
            found[:, i] = result[f"it.y.{name}"]
    return _tick(graph), found


def _mink(robot: Robot, frame: str, start: np.ndarray, goals: np.ndarray, _: Path) -> tuple[float, np.ndarray]:
    """One step a tick, as in mink's examples, under the same limits."""
    model = robot.skeleton
    configuration = mink.Configuration(model)
    task = mink.FrameTask(frame, "body", position_cost=1, orientation_cost=LEVER, lm_damping=1)
    speeds = {joint.name: min(joint.speed, MAX_SPEED) for joint in robot.joints}
    limits = [mink.ConfigurationLimit(model), mink.VelocityLimit(model, speeds)]
    targets = [mink.SE3(np.roll(goal, 4)) for goal in goals]
    found = np.zeros((TICKS, model.nq))

    def run() -> None:
        configuration.update(start)
        for k, target in enumerate(targets):
            task.set_target(target)
            velocity = mink.solve_ik(configuration, [task], 1 / RATE, "daqp", damping=1e-6, limits=limits)
            configuration.integrate_inplace(velocity, 1 / RATE)
            found[k] = configuration.q

    return _best(run, 3), found
