"""Retargeting of real recordings, judged by MuJoCo's own kinematics and contacts."""

from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.optimize import least_squares

from blockrun.blocks.mocap.arms import find_body
from blockrun.blocks.mocap.bvh import BvhFile
from blockrun.blocks.mocap.shoulders import trunk_axes, unit
from blockrun.blocks.mocap.skeleton import Clip
from blockrun.runtime import Builder, load
from blockrun.runtime.robots import read_robot, read_scene

from .real_clips import MOCAP, ROOT, Stretch

IMITATE = ROOT / "graphs" / "g1_imitate.yaml"
FIGURE_8 = ROOT / "graphs" / "models" / "figure8.bvh"
SETTLED = 50  # ticks, in which the arms go from their first pose to the person's


class Arms(NamedTuple):
    """A robot of example-robot-data, and the links at a shoulder, an elbow and a wrist."""

    path: str
    links: str

    @property
    def file(self) -> str:
        return f"package://example-robot-data/robots/{self.path}"

    def of(self, side: str) -> list[str]:
        return self.links.format(side=side, S=side[0].upper()).split()


ROBOTS = {
    "G1": Arms(
        "g1_description/urdf/g1_29dof_rev_1_0.urdf",
        "{side}_shoulder_roll_link {side}_elbow_link {side}_wrist_yaw_link",
    ),
    "Talos": Arms("talos_data/robots/talos_reduced.urdf", "arm_{side}_2_link arm_{side}_4_link arm_{side}_7_link"),
}


def person(clip: Stretch) -> np.ndarray:
    """The vectors along the four limbs at each tick, from the positions of the skeleton's joints."""
    file = BvhFile(MOCAP / clip.file)
    body = find_body(file.joints, None)
    times, values = file.read(body.columns(), clip.fps)
    motion = Clip(dict(zip(body.columns(), values.T, strict=True)), len(times))
    joints = [(arm.shoulder, arm.elbow, arm.elbow.children[0]) for arm in (body.left, body.right)]
    points = np.array([[motion.pose(joint, body.trunk)[0] for joint in arm] for arm in joints])
    limbs = np.diff(points, axis=1).reshape(4, -1, 3) @ trunk_axes(body, motion).T
    t = np.arange(0, times[-1], 0.01)
    return np.array([[np.interp(t, times, axis) for axis in limb.T] for limb in limbs]).transpose(2, 0, 1)


def judge(arms: Arms, joints: list[str], poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vectors along the robot's four limbs in each pose, and whether MuJoCo finds a contact in it."""
    model = read_scene(arms.file).spec.compile()
    data = mujoco.MjData(model)
    limbs, touching = [], []
    for pose in poses:
        for joint, position in zip(joints, pose, strict=True):
            data.joint(joint).qpos = position
        mujoco.mj_fwdPosition(model, data)
        points = [[data.body(link).xpos for link in arms.of(side)] for side in ("left", "right")]
        limbs.append(np.diff(points, axis=1).reshape(4, 3))
        touching.append(data.ncon > 0)
    return np.array(limbs), np.array(touching)


def degrees_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), np.vecdot(a, b)))


def retarget(arms: Arms, clip: Stretch, **params: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each limb's error in degrees at each tick of a whole recording, and whether the robot then touches itself."""
    joints = [joint for joint in read_robot(arms.file).joints if not joint.mimic]
    first = [np.clip(0, *joint.range) for joint in joints]
    builder = Builder(rate=100)
    builder.add("person", "mocap", file=MOCAP / clip.file, fps=clip.fps, channels="arms")
    builder.add("first", "constant", value=first, names=[joint.name for joint in joints])
    sides = {side: arms.of(side) for side in ("left", "right")}
    builder.add("arms", "retarget", ["person", "first"], robot=arms.file, **sides, **params)
    builder.log("arms")
    graph = builder.build()
    shown = person(clip)
    run = graph.run(len(shown) / 100)
    moved = next(block for block in graph.plan.blocks if block.name == "arms").signals["y"].axis_names(0)
    made, touching = judge(arms, list(moved), run["arms"])
    return degrees_between(shown, made), touching


def worst_limb(errors: np.ndarray) -> float:
    """The largest of the limbs' RMS errors, once the arms have joined the person's."""
    return float(np.mean(errors[SETTLED:] ** 2, axis=0).max() ** 0.5)


def imitate(clip: Stretch, seed: int = 0, **params: Any) -> tuple[float, float, int]:
    """The standing G1's peak pitch and worst limb in degrees, and the hundredths of a second that it touches itself."""
    shown = person(clip)
    run = load(IMITATE, file=MOCAP / clip.file, fps=clip.fps, **params).run(len(shown) / 100, seed=seed)
    joints = [joint.name for joint in read_robot(ROBOTS["G1"].file).joints]
    made, touching = judge(ROBOTS["G1"], joints, run["robot.position"][::5])
    return float(np.degrees(run.metrics["peak_pitch"])), worst_limb(degrees_between(shown, made)), int(touching.sum())


def gap(arms: Arms, pose: dict[str, float], links: set[str]) -> float:
    """The distance between two links, by their visual shapes if they have no others."""
    model = read_scene(arms.file, outlines=True).spec
    for geom in model.geoms:
        geom.contype = 1
    model = model.compile()
    data = mujoco.MjData(model)
    for joint, position in pose.items():
        data.joint(joint).qpos = position
    mujoco.mj_kinematics(model, data)
    ones, others = (np.flatnonzero(model.geom_bodyid == model.body(link).id) for link in links)
    return min(mujoco.mj_geomDistance(model, data, a, b, 1, None) for a in ones for b in others)


def flail(seed: int, folder: Path) -> float:
    """The G1's peak pitch in 10 s of wide swings at up to 2.5 Hz, or of jumps from pose to pose."""
    rng = np.random.default_rng(seed)
    t = np.arange(601)[:, None] / 60
    frequency = rng.uniform(0.3, 2.5)
    low, high = np.radians([[-20, -80, -80, 0], [170, 170, 80, 140]])

    def arm() -> np.ndarray:
        if seed % 3 == 0:
            return np.repeat(rng.uniform(low, high, (60, 4)), rng.integers(15, 70), axis=0)[: len(t)]
        a, b = rng.uniform(low, high, (2, 4))
        return (a + b) / 2 + (a - b) / 1.5 * np.sin(2 * np.pi * frequency * t + rng.uniform(0, 7, 4))

    left = arm()
    right = [left, arm(), np.roll(left, int(30 / frequency), axis=0), left][seed % 4]
    joint = "JOINT {}\n{{\nOFFSET {}\nCHANNELS {}\n"
    text = "HIERARCHY\nROOT Hips\n{\nOFFSET 0 0 0\nCHANNELS 1 Zposition\n" + joint.format(
        "Spine", "0 0 5", "1 Zrotation"
    )
    columns = [np.zeros((len(t), 2))]
    for name, side, angles in (("Left", 1, left), ("Right", -1, right)):
        text += joint.format(f"{name}Arm", f"0 {2 * side} 1", "3 Xrotation Yrotation Zrotation")
        text += joint.format(f"{name}ForeArm", "0 0 -3", "1 Yrotation")
        text += joint.format(f"{name}Hand", "0 0 -3", "1 Zrotation") + "End Site\n{\nOFFSET 0 0 -1\n" + "}\n" * 4
        columns += [np.degrees(angles) * [side, -1, side, -1], 0 * t]
    file = folder / f"{seed}.bvh"
    header = f"{text}}}\n}}\nMOTION\nFrames: {len(t)}\nFrame Time: {1 / 60}"
    np.savetxt(file, np.hstack(columns), "%.3f", header=header, comments="")
    return load(IMITATE, file=file).run(10).metrics["peak_pitch"]


def within_reach(arms: Arms, side: str, limbs: np.ndarray) -> np.ndarray:
    """For each pose of an upper arm and a forearm, whether SciPy gets both within 5 degrees inside the limits."""
    model = read_robot(arms.file).skeleton
    data = mujoco.MjData(model)
    links = [model.body(link).id for link in arms.of(side)]
    joints = []
    link = links[1]
    while len(joints) < 4:
        joints += range(model.body_jntadr[link], model.body_jntadr[link] + model.body_jntnum[link])
        link = model.body_parentid[link]
    low, high = model.jnt_range[joints].T

    def miss(q: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        data.qpos[model.jnt_qposadr[joints]] = q
        mujoco.mj_kinematics(model, data)
        return np.ravel(unit(np.diff(data.xpos[links], axis=0)) - wanted)

    def reaches(wanted: np.ndarray, start: np.ndarray) -> bool:
        fit = least_squares(miss, start, bounds=(low, high), args=(wanted,), ftol=1e-3, gtol=1e-4)
        return bool(np.linalg.norm(fit.fun.reshape(2, 3), axis=1).max() < np.radians(5))

    starts = np.random.default_rng(0).uniform(low, high, (8, 4))
    return np.array([any(reaches(wanted, start) for start in starts) for wanted in unit(limbs)])


class Score(NamedTuple):
    """Errors are in degrees RMS, of the worst limb."""

    error: float
    reachable: float  # the share of the arms' poses, of every tenth tick
    error_in_reach: float
    contacts: int  # ticks


def score(arms: Arms, clip: Stretch, **params: Any) -> Score:
    errors, touching = retarget(arms, clip, **params)
    shown = person(clip)[SETTLED::10]
    reach = np.column_stack([within_reach(arms, "left", shown[:, :2]), within_reach(arms, "right", shown[:, 2:])])
    counted = reach.repeat(2, axis=1)
    in_reach = np.sum(counted * errors[SETTLED::10] ** 2, axis=0) / np.maximum(counted.sum(axis=0), 1)
    return Score(worst_limb(errors), reach.mean(), in_reach.max() ** 0.5, touching.sum())
