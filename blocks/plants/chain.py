"""Rigid-body plants in a plane: a pendulum, a two-link robot or a humanoid, on a pivot or on a foot."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import Block, Fault, Input, Invalid, Output, Param, Scratch, Signal
from ...runtime.authoring import Integrated
from ...runtime.linalg import solve
from ...runtime.netlist import Mechanism
from ..common import Links

HEEL, TOE = range(2)


class PlanarChain(Links, Integrated, Mechanism):
    """A chain of rigid links under gravity, hinged to the ground or standing on a foot.

    H(q) q'' + C(q, q') q' + g(q) = torque - friction q'

    q holds the joint angles, each from the link below and positive forwards;
    at 0 the chain is upright. The payload is a point mass that may come and go.

    With `foot_mass`, the chain stands on a free foot, whose heel and toe press
    on a springy floor and never pull. It tips when the centre of pressure
    reaches either, and lies still once any other part meets the floor.
    """

    torque = Input("n", unit="N m", doc="The torque at each joint.")
    payload = Input(default=0, unit="kg", doc="The mass being carried.")
    position = Output("n", unit="rad", needs=(), doc="The joint angles, q.")
    velocity = Output("n", unit="rad/s", needs=(), doc="The joint rates, q'.")
    pitch = Output("n", unit="rad", needs=(), doc="The angle from the vertical of the link above each joint.")
    pitch_rate = Output("n", unit="rad/s", needs=(), doc="Its rate.")
    lean = Output(unit="rad", doc="The angle from the vertical of the centre of mass, about the first joint.")
    lean_rate = Output(unit="rad/s", doc="Its rate.")
    pressure = Output(unit="m", needs=(), doc="How far the centre of pressure is ahead of the ankle; 0 with no foot.")
    pose = Output("points", 3, doc="A line through the robot, for --plot: x, y and the mass carried there.")
    max_torque = Param("n", default=math.inf, min=0, spread=True, infinite=True, unit="N m", doc="Each joint's limit.")
    payload_at = Param(2, default=None, unit="m", doc="The payload, along and across the last link; else at its end.")
    q0 = Param("n", default=0, spread=True, unit="rad", doc="q at tick 0.")
    v0 = Param("n", default=0, spread=True, unit="rad/s", doc="q' at tick 0.")
    foot_mass = Param(default=None, above=0, unit="kg", doc="The foot's mass. Left out, there is no foot.")
    ankle_height = Param(default=0.08, above=0, unit="m", doc="The first joint's height above the sole.")
    heel = Param(default=0.08, above=0, unit="m", doc="How far the sole reaches behind the ankle.")
    toe = Param(default=0.17, above=0, unit="m", doc="How far it reaches ahead.")
    sole_stiffness = Param(default=8000, above=0, unit="N m/rad", doc="The flat foot's stiffness against rocking.")
    sole_damping = Param(default=0.005, min=0, unit="s", doc="The sole's damping, as a multiple of its stiffness.")
    grip = Param(default=1, min=0, doc="The floor's coefficient of friction.")
    _least_size = 1.0  # in rad, m and their rates. Else the micrometres by which a sole sinks would set the step

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        return StandingChain if given.get("foot_mass") is not None else cls

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        return {**outputs, "pose": Signal((outputs["position"].size + (3 if self.foot_mass is None else 6), 3))}

    def setup(self) -> None:
        for param in ("ankle_height", "heel", "toe", "sole_stiffness", "sole_damping", "grip"):
            if param in self.given:
                raise Invalid(f"{param} belongs to a foot, and there is none. Add foot_mass.", param=param)
        self.start(self.link_table(), np.cumsum(self.q0), np.cumsum(self.v0))

    def start(self, links: np.ndarray, coordinates: np.ndarray, rates: np.ndarray) -> None:
        """Set the first state: each link's pitch, then any coordinates of the base, then the rates of all these."""
        self.allocate(links)
        self._start_at(np.concatenate([coordinates, rates]))
        self.along, self.across = (self.scale * self.length[-1], 0.0) if self.payload_at is None else self.payload_at

    def place_with_payload(self, x: np.ndarray) -> float:
        return self.place_links(x, self.payload, len(self.links) - 1, self.along, self.across)

    def output(self) -> None:
        self.measure()
        self.draw(0, 0.0, 0.0)
        self.pressure = 0.0

    def check(self) -> None:
        if self.payload < 0:
            raise Fault

    def explain(self) -> str:
        return Integrated.explain(self) or f"the payload is {self.payload:g} kg, but cannot be negative"

    def _state_name(self, index: int) -> str:
        is_rate, coordinate = divmod(index, len(self.x_now) // 2)
        links = [f"link {joint}" for joint in self.joints or range(len(self.q0))]
        parts = links if self.foot_mass is None else ["the foot", *links, "the foot", "the foot"]
        return f"the {'speed' if is_rate else 'place'} of {parts[coordinate]}"

    def measure(self) -> None:
        """Write the outputs of the joints, the links and the centre of mass."""
        x = self.x_now
        first = len(self.links) - len(self.position)
        rates = len(self.x_now) // 2
        self.place_with_payload(x)
        forward = up = forward_rate = up_rate = 0.0
        for i in range(len(self.position)):
            j = first + i
            self.pitch[i] = x[j]
            self.position[i] = x[j] - (x[j - 1] if j else 0.0)
            self.pitch_rate[i] = x[rates + j]
            self.velocity[i] = x[rates + j] - (x[rates + j - 1] if j else 0.0)
            forward += self.moment[j, 0]
            forward_rate += self.moment[j, 1] * x[rates + j]
            up += self.moment[j, 1]
            up_rate -= self.moment[j, 0] * x[rates + j]
        self.lean = math.atan2(forward, up)
        self.lean_rate = (forward_rate * up - up_rate * forward) / (forward**2 + up**2) if forward or up else 0.0

    def draw(self, start: int, x: float, y: float) -> None:
        """Fill `pose` from row `start` on: the joints from the base at (x, y), the top, then out to the payload."""
        n = len(self.links)
        pose = self.pose
        for j in range(n):
            pose[start + j, 0], pose[start + j, 1] = x, y
            x += self.span[j, 0]
            y += self.span[j, 1]
        sin = self.sin[-1]
        cos = self.cos[-1]
        pose[-3, 0], pose[-3, 1] = x, y
        pose[-2, 0], pose[-2, 1] = pose[-4, 0] + self.along * sin, pose[-4, 1] + self.along * cos
        pose[-1, 0], pose[-1, 1] = pose[-2, 0] + self.across * cos, pose[-2, 1] - self.across * sin
        pose[-1, 2] = self.payload

    def derivative(self, t: float, x: np.ndarray) -> np.ndarray:
        size = len(self.x_now) // 2
        first = len(self.links) - len(self.torque)
        rate = x[size:]
        mass = self.place_with_payload(x)
        self.support(x, mass)
        for i in range(len(self.torque)):
            j = first + i
            torque = min(max(self.torque[i], -self.max_torque[i]), self.max_torque[i])
            torque -= self.friction[i] * (rate[j] - (rate[j - 1] if j else 0.0))
            self.h[j] -= torque
            if j:
                self.h[j - 1] += torque
        solve(self.M, self.h)
        for j in range(size):
            self._rate[j] = rate[j]
        for j in range(len(self.h)):
            self._rate[size + j] = -self.h[j]
        self.move_base(rate, mass)
        return self._rate

    def support(self, x: np.ndarray, mass: float) -> None:
        """Fill the equations of the links on their base, which is here a pivot."""
        self.fill_equations(x[len(self.h) :], 0.0, self.gravity)

    def move_base(self, rate: np.ndarray, mass: float) -> None:
        """Once the links' accelerations are in `_rate`, add the base's. A pivot has none."""


class StandingChain(PlanarChain):
    """The variant of `planar_chain` on a foot. The foot is link 0, and the base is its sole under the ankle."""

    force = Scratch(2, 2)

    def setup(self) -> None:
        mass = self.foot_mass
        height = self.ankle_height
        middle = (self.toe - self.heel) / 2
        inertia = mass * (((self.toe + self.heel) ** 2 + height**2) / 12 + middle**2 + height**2 / 4)
        links = np.vstack([[mass, height, mass * height / 2, mass * middle, inertia, 0], self.link_table()])
        # Shared so that the foot is level when the load stands over the ankle.
        stiffness = self.sole_stiffness / (self.heel * self.toe)
        self.ends = np.array([-self.heel, self.toe])
        self.spring = stiffness * np.array([self.toe, self.heel]) / (self.heel + self.toe)
        sunk = -self.gravity * links[:, 0].sum() / stiffness
        self.start(links, np.r_[0, np.cumsum(self.q0), 0, sunk], np.r_[0, np.cumsum(self.v0), 0, 0])

    def contact_forces(self, x: np.ndarray) -> None:
        """Fill `force` with the floor's forward and upward push on heel and toe. Each grips where it first stood."""
        n = len(self.links)
        rates = len(self.x_now) // 2
        sin = self.sin[0]
        cos = self.cos[0]
        spin = x[rates]
        for end in (HEEL, TOE):
            reach = self.ends[end]
            spring = self.spring[end]
            slip = x[n] + reach * (cos - 1) + self.sole_damping * (x[rates + n] - reach * sin * spin)
            height = x[n + 1] - reach * sin
            rise = x[rates + n + 1] - reach * cos * spin
            normal = max(-spring * (height + self.sole_damping * rise), 0.0) if height < 0 else 0.0
            self.force[end, 0] = min(max(-spring * slip, -self.grip * normal), self.grip * normal)
            self.force[end, 1] = normal

    def support(self, x: np.ndarray, mass: float) -> None:
        """About its centre of mass, a free chain has the equations of one on a pivot, with shorter spans."""
        force = self.force
        moment = self.moment
        self.contact_forces(x)
        share = 1 / mass
        for j in range(len(self.links)):
            self.span[j, 0] -= share * moment[j, 0]
            self.span[j, 1] -= share * moment[j, 1]
            self.M[j, j] -= share * (moment[j, 0] ** 2 + moment[j, 1] ** 2)
        forward = share * (force[HEEL, 0] + force[TOE, 0])
        up = share * (force[HEEL, 1] + force[TOE, 1])
        self.fill_equations(x[len(x) // 2 :], forward, up)
        for end in (HEEL, TOE):
            self.h[0] += self.ends[end] * (force[end, 0] * self.sin[0] + force[end, 1] * self.cos[0])

    def move_base(self, rate: np.ndarray, mass: float) -> None:
        """The floor and gravity move the centre of mass, and the base lies off that by the links' moments."""
        moment = self.moment
        forward = self.force[HEEL, 0] + self.force[TOE, 0]
        up = self.force[HEEL, 1] + self.force[TOE, 1]
        for j in range(len(self.links) - 1, -1, -1):
            acceleration = self._rate[len(rate) + j]
            forward += moment[j, 0] * rate[j] ** 2 - moment[j, 1] * acceleration
            up += moment[j, 1] * rate[j] ** 2 + moment[j, 0] * acceleration
        share = 1 / mass
        self._rate[-2] = share * forward
        self._rate[-1] = share * up - self.gravity

    def output(self) -> None:
        x = self.x_now
        n = len(self.links)
        self.measure()
        self.draw(2, x[n], x[n + 1])
        for end in (HEEL, TOE):
            self.pose[end, 0] = x[n] + self.ends[end] * self.cos[0]
            self.pose[end, 1] = x[n + 1] - self.ends[end] * self.sin[0]
        self.contact_forces(x)
        heel = self.force[HEEL, 1]
        toe = self.force[TOE, 1]
        self.pressure = (toe * self.toe - heel * self.heel) / (heel + toe) if heel + toe else 0.0

    def update(self) -> None:
        fallen = False
        for point in range(3, len(self.pose)):
            fallen |= self.pose[point, 1] < 0
        if fallen:
            for j in range(len(self.x_now) // 2, len(self.x_now)):
                self.x_now[j] = 0.0
        else:
            self.integrate()
