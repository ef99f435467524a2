"""A model whose sensors give the gaps between a robot's own links. This module imports without MuJoCo."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...runtime.robots import Robot, compile_spec, read_scene

READINGS = 8


class Proximity(NamedTuple):
    """Each pair of links has a row of readings: whether they are near, their gap, its place and its normal.

    The normal points from the first link to the second.
    """

    model: Any
    pairs: np.ndarray  # the indices of both links
    first_readings: np.ndarray  # in the robot's first pose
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
        return Proximity(None, np.zeros((0, 2), int), np.zeros((0, READINGS)), slots, 0)
    import mujoco

    from . import stepper

    stepper.check_interface()
    spec = read_scene(robot.file, "robot", base="unsaid").spec
    for each in [*spec.keys, *spec.sensors]:
        spec.delete(each)
    spec.compiler.fusestatic = False
    links = list(spec.bodies)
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
    readings = data.sensordata.reshape(-1, READINGS).copy()
    return Proximity(model, np.array(pairs, int).reshape(-1, 2), readings, slots, stage)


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
