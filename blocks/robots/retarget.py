"""Retargeting: a robot's arms take the directions of a person's."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...runtime import Elements, Input, Invalid, Output, Param, Scratch, Signal, Texts
from ...runtime.errors import count_of
from ...runtime.linalg import solve
from ...runtime.robots import Joint, read_robot
from .articulated import ORIENTATION, ORIGIN
from .detours import DetourSolver
from .limbs import at_rest, find_limbs
from .rotations import (
    TINY,
    UNTURNED,
    ZERO,
    Vector,
    Y,
    Z,
    about,
    add,
    conjugate,
    cross,
    dot,
    multiply,
    norm,
    put,
    quaternion_at,
    rotate,
    scale,
    shoulder_rotation,
    subtract,
    vector_at,
)
from .tree import BASE, Place, Tree, independent_joints

ANGLES = ("aa", "fe", "hr", "elbow")
# The weights of the upper arm, the forearm and the elbow's axis. That axis keeps a straight arm from spinning.
WEIGHTS = (1.0, 1.0, 0.2)


class Retarget(DetourSolver):
    """Points a robot's upper arms and forearms as a person's point, within its limits and without self-collision.

    R = Rx(AA) Ry(-FE) Rz(HR),  upper arm = R (0, 0, -1),  forearm = R (sin elbow, 0, -cos elbow)
    y[k] = y[k-1] after the steps of `ik` towards those directions, within max_speed, max_momentum and `clearance`

    That is the left arm, with x forward of the chest, y left and z up; the right is its mirror image.
    The robot's limbs run between the origins of the links in `left` and `right`, so
    its size does not matter. The joints from the trunk to the elbows move, and the
    others are where `initial` has them, or else at the file's zero. An arm that
    is stuck far from the person's goes straight to a better pose, if the way is clear.
    """

    angles = Input("a", unit="rad", doc="Each arm's AA, FE, HR and elbow, as `mocap` gives and names them.")
    initial = Input("m", doc="Where the joints start: wire their measured positions, which are matched by name.")
    allowance = Input(default=1, doc="The share of `max_momentum` that may be used now.")
    miss = Output("limbs", unit="rad", doc="The angle from each upper arm and forearm at y to the person's.")
    left = Texts(default=None, doc="The links or sites at the left shoulder, elbow and wrist.")
    right = Texts(default=None, doc="Those of the right arm.")
    heading = Param(default=0, unit="rad", doc="Where the robot faces, about z from the x axis of its file.")
    posture = Param(default=0.3, min=0, max=1, unit="1", doc="It avoids motions that turn a limb less per rad.")
    braking = Param(default=0, min=0, unit="s", doc="The time constant with which a joint slows before `min` or `max`.")
    max_momentum = Param(
        3,
        default=math.inf,
        spread=True,
        above=0,
        infinite=True,
        unit="kg m^2/s",
        doc="Limits both arms' angular momentum about the base's x, y and z.",
    )
    pivot = Param(3, default=(0, 0, 0), unit="m", doc="The point that it is taken about, such as between the feet.")
    goal, orientation, direction, axes, error = (Scratch() for _ in range(5))
    solution, start = (Scratch() for _ in range(2))
    before = Scratch()  # each body's centre of mass at `start`

    def arms(self) -> dict[str, tuple[str, ...]]:
        arms = {side: links for side, links in (("left", self.left), ("right", self.right)) if links}
        if not arms:
            raise Invalid("has no arm. Give `left: [SHOULDER, ELBOW, WRIST]`, or `right`, or both.")
        for side, links in arms.items():
            if len(links) != 3:
                found = f"{side} has {count_of(len(links), 'link')}"
                raise Invalid(f"{found}. Name those at the shoulder, the elbow and the wrist.", param=side)
        return arms

    def moving_joints(self) -> list[Joint]:
        robot = read_robot(self.robot)
        joints = independent_joints(robot, self.joints)
        tree = Tree(robot, [joint.name for joint in joints])
        movers = []
        for side, links in self.arms().items():
            find_limbs(tree, links, side)
            movers.append(tree.leaders_above(tree.frame(links[1])))
        own = movers[0] ^ movers[1] if len(movers) == 2 else movers[0]
        if not all(own & each for each in movers):
            raise Invalid("left and right have the same elbow. Name two arms, or leave one out.", param="right")
        return [joint for joint in joints if joint.name in own]

    def input_elements(self) -> Mapping[str, Elements]:
        names = [f"{side}_{angle}" for side in self.arms() for angle in ANGLES]
        return {"initial": self.joint_elements(), "angles": Elements(names, among_others=True)}

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        limbs = tuple(f"{side}_{limb}" for side in self.arms() for limb in ("upper_arm", "forearm"))
        return {"y": self.joint_signal("rad", "m"), "miss": Signal((len(limbs),), outputs["miss"].units, (limbs,))}

    def setup(self) -> None:
        arms = self.arms()
        if self.wired["angles"][0].size != 4 * len(arms):
            found = f"angles has {count_of(self.wired['angles'][0].size, 'value')} for {count_of(len(arms), 'arm')}"
            raise Invalid(f"{found}. Give {', '.join(ANGLES)} for each, as `channels: arms` does.", param="angles")
        tree = self.build_tree("initial", [])
        self.take_limits(tree.robot)
        self.watch_links(tree)
        moments = tree.mass_moments(whole=True)
        self.masses = moments[:, 3]
        self.centres = moments[:, :3] / (moments[:, 3:] + TINY)
        self.before = np.zeros(self.centres.shape)
        limbs = [find_limbs(tree, links, side) for side, links in arms.items()]
        self.mirror = np.array([1.0 if side == "left" else -1.0 for side in arms])
        self.frame_body = np.ravel([(each.upper_body, each.fore_body, each.upper_body) for each in limbs])
        self.frames = np.tile([*ZERO, *ZERO, *UNTURNED], (len(self.frame_body), 1))
        self.hinges = np.array([each.hinge for each in limbs])
        points = [tree.frame(link) for links in arms.values() for link in links]
        self.point_body = np.array([point.body for point in points])
        self.points = np.array([point.position for point in points])
        self.axes = np.zeros(self.points.shape)
        self.weight = np.tile(WEIGHTS, len(arms))
        self.lever = 0.1
        self.tolerance = 1e-3
        self.has_goal = 0
        self.has_turn = 1
        self.goal = np.zeros(0)
        self.orientation = np.zeros(0)
        self.direction = np.zeros(self.axes.size)
        self.size_arrays()
        self.solution, self.start = np.zeros((2, len(self.low)))
        self.chests = np.array([self.chest(each.upper_body) for each in limbs])
        self.unbent = np.array([conjugate(at_rest(tree, Place(body)).orientation) for body in self.chests])
        self.prepare_detours([each.fore_body for each in limbs])
        shoulders = [at_rest(tree, tree.frame(links[0])).position for links in arms.values()]
        if dot(subtract(shoulders[0], shoulders[-1]), rotate(about(Z, self.heading), Y)) < 0:
            raise Invalid("the left shoulder is on the right. Swap the arms, or give `heading: 180 deg`.", param="left")

    def chest(self, body: int) -> int:
        """The body that carries the first of an arm's moving joints."""
        while self.mover(body) != BASE:
            body = self.parent[self.mover(body)]
        return body

    def output(self) -> None:
        ready = self.resume()
        self.aim()
        if ready:
            self.start = self.y
            self.solution = self.y
            self.looking[0] = 0.0
            self.measure_gaps()
            self.search(self.iterations)
            self.steer_detours()
            self.follow()
            self.brake()
            self.limit_momentum()
            self.back_off(self.start)
        self.place(self.y)
        self.find_axes()
        for limb in range(len(self.miss)):
            self.miss[limb] = self.limb_miss(limb)

    def limb_miss(self, limb: int) -> float:
        """The angle from a limb, as the robot is now placed, to the person's."""
        f = limb + limb // 2
        pointing = rotate(self.frame_pose(f)[1], vector_at(self.axes[f], 0))
        wanted = vector_at(self.direction, 3 * f)
        return math.atan2(norm(cross(pointing, wanted)), dot(pointing, wanted))

    def arm_miss(self, arm: int, q: np.ndarray) -> float:
        self.place(q)
        self.find_axes()
        return max(self.limb_miss(2 * arm), self.limb_miss(2 * arm + 1))

    def brake(self) -> None:
        """Slow each joint as it nears an end of its range. A servo would overshoot a target that stopped dead."""
        if self.braking > self.dt:
            share = self.dt / self.braking
            for i, start in enumerate(self.start):
                self.y[i] = max(self.y[i], start + share * min(self.low[i] - start, 0.0))
                self.y[i] = min(self.y[i], start + share * max(self.high[i] - start, 0.0))

    def limit_momentum(self) -> None:
        """Shorten the tick's step to `max_momentum`. Each body counts as a point mass."""
        self.place(self.start)
        for i in range(len(self.masses)):
            put(self.before[i], 0, self.locate(i, self.centres[i]))
        self.place(self.y)
        total = ZERO
        for i in range(len(self.masses)):
            centre = self.locate(i, self.centres[i])
            momentum = scale(self.masses[i] / self.dt, subtract(centre, vector_at(self.before[i], 0)))
            total = add(total, cross(subtract(centre, vector_at(self.pivot, 0)), momentum))
        limit = self.max_momentum
        excess = norm((total[0] / limit[0], total[1] / limit[1], total[2] / limit[2])) / max(self.allowance, TINY)
        if excess > 1:
            for i in range(len(self.y)):
                self.y[i] = self.start[i] + (self.y[i] - self.start[i]) / excess

    def locate(self, body: int, point: np.ndarray) -> Vector:
        """A point of a body, in the axes of the base."""
        own = rotate(quaternion_at(self.bodies[body], ORIENTATION), vector_at(point, 0))
        return add(vector_at(self.bodies[body], ORIGIN), own)

    def find_axes(self) -> None:
        """Find where each limb points in its body's frame. That changes if a joint lies between its ends."""
        for f in range(len(self.axes)):
            if f % 3 == 2:
                put(self.axes[f], 0, vector_at(self.hinges[f // 3], 0))
            else:
                near = self.locate(self.point_body[f], self.points[f])
                limb = subtract(self.locate(self.point_body[f + 1], self.points[f + 1]), near)
                put(self.axes[f], 0, rotate(conjugate(self.frame_pose(f)[1]), scale(1 / (norm(limb) + TINY), limb)))

    def aim(self) -> None:
        self.place(self.y)
        for arm in range(len(self.mirror)):
            self.aim_arm(arm)
        self.find_axes()

    def aim_arm(self, arm: int) -> None:
        """Set one arm's directions from its angles."""
        aa, fe, hr, elbow = self.angles[4 * arm : 4 * arm + 4]
        turn = multiply(quaternion_at(self.bodies[self.chests[arm]], ORIENTATION), quaternion_at(self.unbent[arm], 0))
        turn = multiply(turn, about(Z, self.heading))
        turn = multiply(turn, shoulder_rotation(aa, fe, hr, self.mirror[arm]))
        put(self.direction, 9 * arm, rotate(turn, (0.0, 0.0, -1.0)))
        put(self.direction, 9 * arm + 3, rotate(turn, (math.sin(elbow), 0.0, -math.cos(elbow))))
        put(self.direction, 9 * arm + 6, rotate(turn, (0.0, -1.0, 0.0)))

    def choose_step(self) -> None:
        """Pull the joints towards the middles of their ranges, along those motions that hardly turn a limb.

        Where a shoulder's axes line up, they would otherwise swing round to a pose that the next movement cannot leave.
        """
        n = len(self.d)
        pull = (self.posture * self.lever) ** 2
        M = self.workspace[:n]
        towards = self.workspace[n]
        for i in range(n):
            self.H[i, i] += pull
            towards[i] = pull * (self.middle[i] - self.solution[i])
            for j in range(n):
                M[i, j] = self.H[i, j]
        solve(M, towards)
        for i in range(n):
            self.g[i] += pull * towards[i]
        if self.looking[0]:
            self.choose_bounded_step()
        else:
            self.choose_clear_step()

    def update(self) -> None:
        self.plan_detours()
        self.remember()
