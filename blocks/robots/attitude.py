"""An attitude filter for a gyro and an accelerometer."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ...runtime import Block, Fresh, Input, Output, Param, Signal, State
from .articulated import WXYZ, XYZ
from .rotations import (
    UNTURNED,
    Quaternion,
    Vector,
    about,
    add,
    conjugate,
    cross,
    from_rotvec,
    multiply,
    norm,
    normalized,
    put,
    quaternion_at,
    rotate,
    scale,
    subtract,
    vector_at,
)

G = 9.80665
UP: Vector = (0.0, 0.0, 1.0)
STEADY = 0.25  # the share of G by which a first sample may differ from it


class Attitude(Block):
    """Estimates a body's orientation and its gyro's bias, from the gyro and an accelerometer.

    q[k] = q[k-1] turned by ((gyro[k-1] + gyro[k]) / 2 - bias[k-1]) dt, and then by c
    c = (1 - exp(-T / tilt_time)) (accelerometer / g) x up,  up = the world's z in the axes of q
    bias[k] = bias[k-1] - c / bias_time

    This is the complementary filter of Mahony et al. (2008). It corrects only with
    a fresh sample of the accelerometer, and T is the time since the last one.
    c is linear in that sample, so shaking averages out. A lasting acceleration
    a looks like a tilt of a / g.

    It reads level until a sample is within 25 % of g. It starts from that sample's
    tilt and a yaw of 0, and averages the first `tilt_time` of samples. Nothing
    corrects the yaw, or the bias about the vertical, so the yaw drifts.
    """

    is_sampled = True

    gyro = Input(3, unit="rad/s", doc="The angular velocity, in body axes.")
    accelerometer = Input(3, unit="m/s^2", doc="The specific force, in body axes: +9.81 upwards at rest.")
    orientation = Output(4, unit="1", doc="q: the quaternion qw, qx, qy, qz that turns body axes into world axes.")
    down = Output(3, unit="1", doc="The unit vector of gravity, in body axes.")
    angular_velocity = Output(3, unit="rad/s", doc="The gyro less its bias.")
    bias = Output(3, unit="rad/s", doc="The gyro's bias.")
    tilt_time = Param(default=2, above=0, unit="s", doc="The time in which the accelerometer corrects a tilt.")
    bias_time = Param(
        default=20,
        above=0,
        infinite=True,
        unit="s",
        doc="The time to learn the bias: 4 tilt_time or more, or it rings.",
    )
    initial_bias = Param(3, default=0, spread=True, unit="rad/s", doc="The bias to start from.")
    sampled = Fresh("accelerometer")

    q = State(4)
    last_bias = State(3, initial="initial_bias")
    last_gyro = State(3)
    samples = State(bookkeeping=True)  # taken so far
    waited = State(bookkeeping=True)  # since the last

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        return {port: each._replace(names=(WXYZ if port == "orientation" else XYZ,)) for port, each in outputs.items()}

    def output(self) -> None:
        gyro = vector_at(self.gyro, 0)
        force = vector_at(self.accelerometer, 0)
        bias = vector_at(self.last_bias, 0)
        if self.samples:
            rate = subtract(scale(0.5, add(vector_at(self.last_gyro, 0), gyro)), bias)
            q = multiply(quaternion_at(self.q, 0), from_rotvec(scale(self.dt, rate)))
            if self.takes_sample():
                tilt = cross(scale(1 / G, force), rotate(conjugate(q), UP))
                share = 1 - math.exp(-(self.waited + self.dt) / self.tilt_time)
                q = multiply(q, from_rotvec(scale(max(share, 1 / (self.samples + 1)), tilt)))
                bias = subtract(bias, scale(share / self.bias_time, tilt))
            q = normalized(q)
        else:
            q = _tilted(force) if self.takes_sample() else UNTURNED
        put(self.orientation, 0, q)
        put(self.down, 0, scale(-1.0, rotate(conjugate(q), UP)))
        put(self.angular_velocity, 0, subtract(gyro, bias))
        put(self.bias, 0, bias)

    def update(self) -> None:
        self.q = self.orientation
        self.last_bias = self.bias
        self.last_gyro = self.gyro
        if self.takes_sample():
            self.samples = min(self.samples + 1, self.tilt_time / self.dt + 1)
            self.waited = 0.0
        elif self.samples:
            self.waited += self.dt

    def takes_sample(self) -> bool:
        fresh = self.sampled[0] != 0 and self.sampled[1] != 0 and self.sampled[2] != 0
        return fresh and (self.samples > 0 or abs(norm(vector_at(self.accelerometer, 0)) - G) <= STEADY * G)


def _tilted(up: Vector) -> Quaternion:
    """The orientation with no yaw of a body in whose axes this vector points up."""
    roll = math.atan2(up[1], up[2])
    pitch = math.atan2(-up[0], math.sqrt(up[1] * up[1] + up[2] * up[2]))
    return multiply(about((0.0, 1.0, 0.0), pitch), about((1.0, 0.0, 0.0), roll))
