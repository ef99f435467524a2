"""A model whose sensors give the gaps between a robot's own links. This module imports without MuJoCo."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...runtime.robots import Robot, compile_spec, note, note_on, read_scene, urdf_text

READINGS = 8
FOUND, DISTANCE, POINT, NORMAL = 0, 1, 2, 5  # where each starts in a pair's readings
ANY = 2**31 - 1  # a `contype` or `conaffinity` that meets every other
SLIGHT = 1e-3  # the share of the robot's mass below which a link is taken for a mere frame
SNUG = 0.01  # m: links this near in the first pose may be two parts of one housing
MOSTLY = 0.6  # the share of poses in which such links must overlap. The G1's shoulders truly meet its trunk in 0.4
POSES = 256
FAR = 4  # moving joints between two links, as from a trunk to a forearm


class Proximity(NamedTuple):
    """Each pair of links has a row of readings: whether they are near, their gap, its place and its normal.

    The normal points from the first link to the second.
    """

    model: Any
    pairs: np.ndarray  # the indices of both links
    room: np.ndarray  # the gap that each pair is built with, if it is near. -inf if it is not to be kept apart
    slots: dict[str, int]  # where each joint's position is in a stepper's state
    stage: int  # how far MuJoCo must compute

    def start(self) -> Any:
        """A new stepper."""
        from .stepper import Stepper

        return Stepper(self.model)


def load_proximity(robot: Robot, bodies: Sequence[int], near: float) -> Proximity:
    """Watch the pairs of links that are on different `bodies`, of which 0 is the base, while they are within `near`."""
    slots = {joint.name: 0 for joint in robot.joints}
    if not near:
        return Proximity(None, np.zeros((0, 2), int), np.zeros(0), slots, 0)
    import mujoco

    from . import stepper

    stepper.check_interface()
    spec = read_scene(robot.file, "robot", base="unsaid", outlines=True).spec
    for each in [*spec.keys, *spec.sensors]:
        spec.delete(each)
    spec.compiler.fusestatic = False
    links = list(spec.bodies)
    far = _far_apart(robot, bodies)
    if urdf_text(robot.file):  # a hand that starts in a thigh is excused by the simulation, but can be kept out
        index = {link.name: i for i, link in enumerate(links)}
        for each in list(spec.excludes):
            if far[index[each.bodyname1], index[each.bodyname2]]:
                spec.delete(each)
    outlined = _outline_links(robot, links, bodies)
    solid = _solid_links(robot, links, bodies, near)
    pairs = [(a, b) for a, b in combinations(solid, 2) if bodies[a] != bodies[b]]
    field = mujoco.mjtConDataField
    fields = (field.mjCONDATA_FOUND, field.mjCONDATA_DIST, field.mjCONDATA_POS, field.mjCONDATA_NORMAL)
    nearest = (sum(1 << int(each) for each in fields), 1, 1)  # its `data`; `reduce` is mindist, and `num` is 1
    kinds = dict.fromkeys(("objtype", "reftype"), mujoco.mjtObj.mjOBJ_BODY)
    for a, b in pairs:
        ends = {"objname": links[a].name, "refname": links[b].name}
        spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=nearest, **kinds, **ends)
    model = compile_spec(spec, robot.file, "robot")
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    first = stepper.start_of(model, "QPOS")
    for joint in robot.joints:
        if joint.kind != "free":
            rank = [each for each in robot.joints if each.link == joint.link].index(joint)
            slots[joint.name] = first + model.jnt_qposadr[model.body_jntadr[joint.link] + rank]
    stage = int(model.sensor_needstage.max(initial=mujoco.mjtStage.mjSTAGE_POS.value))
    readings = data.sensordata.reshape(-1, READINGS)
    ends = np.array(pairs, int).reshape(-1, 2)
    gaps = np.where(readings[:, FOUND], readings[:, DISTANCE], np.inf)
    neighbours = ~far[*ends.T]
    nested = neighbours & (gaps <= 0) & np.isin(ends, outlined).any(axis=1)
    coarse = neighbours & (gaps < SNUG) & ~nested
    if coarse.any():
        coarse &= _share_in_contact(robot, model, bodies) > MOSTLY
    names = [f"{links[a].name} with {links[b].name}" for a, b in ends[coarse]]
    note(robot.file, note_on("links that overlap in most of their joints' ranges are not kept apart", names))
    room = np.where(nested | coarse, -np.inf, np.where(neighbours | (gaps > 0), gaps, np.inf))
    return Proximity(model, ends, room, slots, stage)


def _far_apart(robot: Robot, bodies: Sequence[int]) -> np.ndarray:
    """For any two links, whether at least FAR moving joints lie between them."""
    above = np.zeros((len(bodies), max(bodies) + 1), int)
    for index, link in enumerate(robot.links[1:], 1):
        above[index] = above[link.parent]
        above[index, bodies[index]] = bodies[index] > 0
    return above @ (1 - above).T + (1 - above) @ above.T >= FAR


def _share_in_contact(robot: Robot, model: Any, bodies: Sequence[int]) -> np.ndarray:
    """For each pair, the share of the moving joints' poses in which it overlaps."""
    import mujoco

    moving = [bodies[link] != bodies[robot.links[link].parent] for link in model.jnt_bodyid]
    joints = np.flatnonzero(model.jnt_limited & moving & (model.jnt_type != mujoco.mjtJoint.mjJNT_BALL))
    data = mujoco.MjData(model)
    overlaps = np.zeros(model.nsensor)
    low, high = model.jnt_range[joints].T
    for pose in np.random.default_rng(0).uniform(low, high, (POSES, len(joints))):
        data.qpos[model.jnt_qposadr[joints]] = pose
        mujoco.mj_forward(model, data)
        overlaps += data.sensordata[DISTANCE::READINGS] < 0
    return overlaps / POSES


def _outline_links(robot: Robot, links: Sequence[Any], bodies: Sequence[int]) -> list[int]:
    """Let the visual shapes collide in each of the robot's links that has no others, and give those links' indices."""
    roots = robot.skeleton.body_rootid
    own = np.flatnonzero(roots == roots[np.flatnonzero(bodies)[0]]).tolist()
    bare = [index for index in own if not any(geom.contype or geom.conaffinity for geom in links[index].geoms)]
    for index in bare:
        for geom in links[index].geoms:
            geom.contype = geom.conaffinity = ANY
    slight = SLIGHT * sum(robot.links[index].mass for index in own)
    unseen = [robot.links[index].name for index in bare if not links[index].geoms and robot.links[index].mass > slight]
    note(robot.file, note_on("links with no shape at all are not kept clear", unseen))
    return [index for index in bare if links[index].geoms]


def _solid_links(robot: Robot, links: Sequence[Any], bodies: Sequence[int], near: float) -> list[int]:
    """Have the robot's links sense what is near, and give the indices of those that collide.

    A free base moves to the origin. What does not keep its place beside the robot, as the floor then, is left out.
    """
    roots = robot.skeleton.body_rootid
    free = {joint.link for joint in robot.joints if joint.kind == "free"}
    base = roots[np.flatnonzero(bodies)[0]]
    if base in free:
        links[base].pos = [0, 0, 0]
        links[base].quat = [1, 0, 0, 0]
        links[base].alt.type = type(links[base].alt.type).mjORIENTATION_QUAT
    solid = []
    for index, link in enumerate(links):
        link.name = link.name or f"blockrun:link{index}"
        geoms = [geom for geom in link.geoms if geom.contype or geom.conaffinity]
        counts = roots[index] == base or not free & {base, roots[index]}
        for geom in geoms:
            geom.margin = 0.0
            geom.gap = near if bodies[index] else 0.0
            if not counts:
                geom.contype = geom.conaffinity = 0
        if geoms and counts:
            solid.append(index)
    return solid
