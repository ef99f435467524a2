"""Finds the robots of a plan, and the columns of a recorded row that hold their joints."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..authoring import ShownRobot
from ..netlist import Instance, OutputRef, elements
from ..plan import Plan
from ..robots import WIDTHS, Joint, Link, plain, read_robot, read_scene_robot

PORTS = ("position", "velocity", "effort")
UNMEASURED = -1


class RobotTrack(NamedTuple):
    """A robot, and where a row has its joints. It is plain data, for another process."""

    name: str
    shown: ShownRobot
    links: tuple[Link, ...]
    joints: tuple[Joint, ...]
    rest: np.ndarray  # MuJoCo's qpos, with every joint as in the file
    columns: np.ndarray  # of each element of qpos, or UNMEASURED
    states: dict[str, list[int]]  # for each measured hinge or slide, the columns of its `PORTS`

    @property
    def starts(self) -> list[int]:
        """Where each joint begins in qpos, and then where the last ends."""
        return _starts(self.joints, 0)

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """The qpos of each row. A joint that is not measured stays at rest, or follows the joint that it mimics."""
        positions = np.tile(self.rest, (len(rows), 1))
        measured = self.columns != UNMEASURED
        positions[:, measured] = rows[:, self.columns[measured]]
        start = {joint.name: at for joint, at in zip(self.joints, self.starts, strict=False)}
        for joint in self.joints:
            if joint.mimic and not measured[start[joint.name]]:
                leader, multiplier, offset = joint.mimic
                positions[:, start[joint.name]] = offset + multiplier * positions[:, start[leader]]
        return positions


def robot_blocks(plan: Plan) -> dict[Instance, ShownRobot]:
    """The blocks that give a robot's joints. Where a robot is simulated whole, its servos would only repeat it."""
    found = {block: shown for block in plan.blocks if block.objects and (shown := block.objects[0].shown_robot())}
    return {block: shown for block, shown in found.items() if shown.whole} or found


def watching_robots(plan: Plan) -> Plan:
    """The plan that also records its robots' joints."""
    refs = (OutputRef(block, port) for block in robot_blocks(plan) for port in PORTS)
    return plan.watching_unrecorded(refs)


def robot_tracks(plan: Plan) -> list[RobotTrack]:
    """The robots of a plan that is `watching_robots`. Blocks with other joints of the same file are one robot."""
    blocks = robot_blocks(plan)
    row = plan.row_elements if blocks else []
    column_of = {element: column for column, element in enumerate(row)}
    tracks: list[RobotTrack] = []
    for block, shown in blocks.items():
        by_port = [[column_of[element] for element in elements(OutputRef(block, port))] for port in PORTS]
        track = _whole(block, shown, by_port) if shown.whole else _part(block, shown, by_port)
        for index, other in enumerate(tracks):
            if not shown.whole and _same(other.shown.file, shown.file) and other.states.keys().isdisjoint(track.states):
                columns = np.maximum(other.columns, track.columns)
                tracks[index] = other._replace(columns=columns, states=other.states | track.states)
                break
        else:
            tracks.append(track)
    return tracks


def _whole(block: Instance, shown: ShownRobot, by_port: list[list[int]]) -> RobotTrack:
    robot = read_scene_robot(shown.file, shown.base)
    position, velocity, effort = by_port
    states = {
        joint.name: [position[q], velocity[v], effort[v]]
        for joint, q, v in zip(robot.joints, _starts(robot.joints, 0), _starts(robot.joints, 1), strict=False)
        if WIDTHS[joint.kind][0] == 1
    }
    rest = robot.skeleton.qpos0.copy()
    return RobotTrack(_name(block), shown, robot.links, robot.joints, rest, np.array(position, int), states)


def _part(block: Instance, shown: ShownRobot, by_port: list[list[int]]) -> RobotTrack:
    robot = read_robot(shown.file)
    own = {plain(name): list(columns) for name, *columns in zip(shown.joints, *by_port, strict=True)}
    states = {}
    columns = np.full(robot.skeleton.nq, UNMEASURED)
    for joint, q in zip(robot.joints, _starts(robot.joints, 0), strict=False):
        if plain(joint.name) in own and WIDTHS[joint.kind][0] == 1:
            states[joint.name] = own[plain(joint.name)]
            columns[q] = states[joint.name][0]
    return RobotTrack(_name(block), shown, robot.links, robot.joints, robot.skeleton.qpos0.copy(), columns, states)


def _starts(joints: tuple[Joint, ...], part: int) -> list[int]:
    """Where each joint begins among the positions (part 0) or the velocities (part 1), and where the last ends."""
    return np.cumsum([0, *(WIDTHS[joint.kind][part] for joint in joints)]).tolist()


def _name(block: Instance) -> str:
    """A block's name as ROS takes it in a topic."""
    return "/".join(re.sub(r"\W|^(?=\d)", "_", part, flags=re.ASCII) for part in block.name.split("."))


def _same(first: Path, second: Path) -> bool:
    return first.resolve() == second.resolve()
