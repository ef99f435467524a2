"""The forward kinematics of two arms, from six shoulder angles."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...runtime import Block, Input, Output, Param, Signal
from ..robots import Vector, add, put, rotate, scale, shoulder_rotation

LIMB = 0.04  # m: the radius that an arm is drawn with


class ArmKinematics(Block):
    """Forward kinematics of two arms on a fixed trunk, each with three shoulder angles and a fixed elbow.

    hand = shoulder + Rx(AA) Ry(-FE) Rz(HR) (forearm sin elbow, 0, -upper_arm - forearm cos elbow)

    AA is abduction, FE flexion and HR humeral rotation. That is the left arm,
    with x forward, y left and z up; the right is its mirror image.
    The defaults are the sizes of the humanoid in graphs/models/humanoid.xml.
    """

    angles = Input(6, unit="rad", doc="AA, FE and HR of the left arm, then of the right.")
    hands = Output(2, 3, unit="m", doc="The left hand and the right.")
    pose = Output(9, 13, unit="m", doc="A stick figure, for --plot.")
    points = Output(2, 3, unit="m", doc="The same as `hands`. --plot traces the paths of an output of this name.")
    upper_arm = Param(default=0.3, unit="m", above=0, doc="The length from shoulder to elbow.")
    forearm = Param(default=0.3, unit="m", above=0, doc="The length from elbow to hand.")
    elbow = Param(default=math.pi / 4, unit="rad", doc="The elbow's bend.")
    shoulder = Param(3, default=[0, 0.22, 1.44], unit="m", doc="Where the left shoulder is.")

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        return {**outputs, "hands": outputs["hands"]._replace(names=(("left", "right"), ("x", "y", "z")))}

    def setup(self) -> None:
        x, y, z = self.shoulder
        # The rows of `pose` that never move: the trunk, the shoulders, the head and the legs.
        self.figure = np.zeros((9, 13))
        self.figure[4:, [0, 1, 2, 4, 5, 12]] = [
            [x, 0, 0.82 * z, 0, 0.12 * z, y / 2],
            [x, 0, z, y, 0, LIMB],
            [x, 0, 1.15 * z, 0, 0, 0.065 * z],
            [x, 0.4 * y, 0.36 * z, 0, 0.32 * z, 0.04 * z],
            [x, -0.4 * y, 0.36 * z, 0, 0.32 * z, 0.04 * z],
        ]
        self.figure[:4, 12] = LIMB

    def output(self) -> None:
        self.pose = self.figure
        for arm in range(2):
            mirror = 1.0 - 2 * arm
            aa, fe, hr = self.angles[3 * arm : 3 * arm + 3]
            turn = shoulder_rotation(aa, fe, hr, mirror)
            upper = rotate(turn, (0.0, 0.0, -self.upper_arm))
            lower = rotate(turn, scale(self.forearm, (math.sin(self.elbow), 0.0, -math.cos(self.elbow))))
            shoulder = (self.shoulder[0], mirror * self.shoulder[1], self.shoulder[2])
            elbow = add(shoulder, upper)
            put(self.hands[arm], 0, add(elbow, lower))
            draw_limb(self.pose[arm], shoulder, upper)
            draw_limb(self.pose[2 + arm], elbow, lower)
        self.points = self.hands


def draw_limb(row: np.ndarray, start: Vector, limb: Vector) -> None:
    """Write a limb's centre, and the vector from there to its end, in a row of `pose`."""
    half = scale(0.5, limb)
    put(row, 0, add(start, half))
    put(row, 3, half)
