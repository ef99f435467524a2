"""The forward kinematics of two arms, from six shoulder angles."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...runtime import Block, Input, Output, Param, Scratch, Signal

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
    upper = Scratch(3)
    lower = Scratch(3)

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
            aa = self.angles[3 * arm]
            fe = self.angles[3 * arm + 1]
            hr = self.angles[3 * arm + 2]
            bent = self.forearm * math.sin(self.elbow)
            turn(self.upper, 0.0, 0.0, -self.upper_arm, aa, fe)
            turn(self.lower, bent * math.cos(hr), bent * math.sin(hr), -self.forearm * math.cos(self.elbow), aa, fe)
            for i in range(3):
                mirror = -1.0 if i == arm == 1 else 1.0
                start = mirror * self.shoulder[i]
                upper = mirror * self.upper[i]
                lower = mirror * self.lower[i]
                self.hands[arm, i] = start + upper + lower
                self.pose[arm, i] = start + upper / 2
                self.pose[arm, 3 + i] = upper / 2
                self.pose[2 + arm, i] = start + upper + lower / 2
                self.pose[2 + arm, 3 + i] = lower / 2
        self.points = self.hands


def turn(out: np.ndarray, x: float, y: float, z: float, aa: float, fe: float) -> None:
    """out = Rx(aa) Ry(-fe) (x, y, z)"""
    x, z = x * math.cos(fe) - z * math.sin(fe), x * math.sin(fe) + z * math.cos(fe)
    out[0] = x
    out[1] = y * math.cos(aa) - z * math.sin(aa)
    out[2] = y * math.sin(aa) + z * math.cos(aa)
