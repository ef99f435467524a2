"""Feedback linearisation, the eMOSAIC paper's baseline (Sugimoto et al. 2012, Appendix E and Eq. D.3)."""

from __future__ import annotations

import math

from ...runtime import Block, Input, Output, Param, Scratch
from ...runtime.linalg import add_matvec
from ..common import Links


class ComputedTorque(Links):
    """Computed-torque control of a planar chain on a pivot: it cancels the dynamics, by its model of them.

    e = position - target
    v = target_acceleration - 2 kappa e' - kappa^2 e
    torque[k] = H(q) v + C(q, q') q' + g(q) + friction q'

    The symbols are those of `planar_chain`. This is Eq. E.2 and E.3 of Sugimoto
    et al. (2012), where it is printed with + kappa^2.
    """

    is_sampled = True  # a digital controller, in a rig too

    position = Input("n", unit="rad", doc="The joint angles, q.")
    velocity = Input("n", unit="rad/s", doc="The joint rates, q'.")
    target = Input("n", unit="rad", doc="The desired q.")
    target_velocity = Input("n", default=0, unit="rad/s", doc="Its rate.")
    target_acceleration = Input("n", default=0, unit="rad/s^2", doc="Its acceleration.")
    torque = Output("n", unit="N m", doc="The torque at each joint.")
    kappa = Param(min=0, unit="1/s", doc="How fast the error decays.")
    pitch = Scratch("n")
    rate = Scratch("n")
    wanted = Scratch("n")

    def setup(self) -> None:
        self.allocate(self.link_table())

    def output(self) -> None:
        pitch = rate = wanted = 0.0
        for j in range(len(self.torque)):
            error = self.position[j] - self.target[j]
            error_rate = self.velocity[j] - self.target_velocity[j]
            pitch += self.position[j]
            rate += self.velocity[j]
            wanted += self.target_acceleration[j] - 2 * self.kappa * error_rate - self.kappa**2 * error
            self.pitch[j] = pitch
            self.rate[j] = rate
            self.wanted[j] = wanted
        self.place_links(self.pitch, 0.0, 0, 0.0, 0.0)
        self.fill_equations(self.rate, 0.0, self.gravity)
        add_matvec(self.h, self.M, self.wanted)
        above = 0.0
        for j in range(len(self.torque) - 1, -1, -1):
            above += self.h[j]
            self.torque[j] = above + self.friction[j] * self.velocity[j]


class Balance(Block):
    """Balances a two-link chain's targets: the first joint's is set to keep the centre of mass above that joint.

    y_1[k] = -atan(b sin q_2 / (a + b cos q_2)),  y_2[k] = q_2
    a = mass_1 com_1 + mass_2 length_1,  b = mass_2 com_2

    This is Eq. D.3 of Sugimoto et al. (2012).
    """

    position = Input(2, unit="rad", doc="The targets q, of which the second is kept.")
    velocity = Input(2, unit="rad/s", doc="Their rates.")
    acceleration = Input(2, unit="rad/s^2", doc="Their accelerations.")
    y = Output(2, unit="rad", doc="The balanced targets.")
    rate = Output(2, unit="rad/s", doc="Their rates.")
    rate_of_rate = Output(2, unit="rad/s^2", doc="Their accelerations.")
    mass = Param(2, above=0, spread=True, unit="kg", doc="Each link's mass.")
    length = Param(2, above=0, spread=True, unit="m", doc="Each link's length.")
    com = Param(2, default=None, spread=True, unit="m", doc="From its joint to its centre of mass; else half-way.")

    def setup(self) -> None:
        com = self.length / 2 if self.com is None else self.com
        self.a = self.mass[0] * com[0] + self.mass[1] * self.length[0]
        self.b = self.mass[1] * com[1]

    def output(self) -> None:
        a = self.a
        b = self.b
        q = self.position[1]
        v = self.velocity[1]
        radius_squared = a * a + b * b + 2 * a * b * math.cos(q)
        slope = -(b * b + a * b * math.cos(q)) / radius_squared
        curve = a * b * math.sin(q) * (a * a - b * b) / radius_squared**2
        self.y = (-math.atan2(b * math.sin(q), a + b * math.cos(q)), q)
        self.rate = (slope * v, v)
        self.rate_of_rate = (slope * self.acceleration[1] + curve * v * v, self.acceleration[1])
