"""The equations of motion of a planar chain of rigid links, for the plant and for the controller that inverts it.

A link's pitch is its angle from the vertical, positive forwards. A point on it is given along it and across it.
"""

from __future__ import annotations

import numpy as np

from ...runtime import Block, Names, Param, Scratch
from ...runtime.linalg import sincos

# The columns of `links`: MOMENT is the first moment of the link's own mass, and INERTIA is about its joint.
MASS, LENGTH, MOMENT_ALONG, MOMENT_ACROSS, INERTIA, ARMATURE = range(6)


class Links(Block):
    """The base of blocks that model a planar chain: the links' parameters, and the equations of motion."""

    mass = Param("n", above=0, unit="kg", doc="Each link's mass, from the base up.")
    length = Param("n", above=0, spread=True, unit="m", doc="Each link's length, from its joint to the next.")
    com = Param("n", default=None, spread=True, unit="m", doc="From joint to centre of mass. Left out, half-way.")
    inertia = Param("n", default=None, min=0, spread=True, unit="kg m^2", doc="About that centre. Left out, a rod's.")
    armature = Param("n", default=0, min=0, spread=True, unit="kg m^2", doc="Each drive's inertia, at its joint.")
    friction = Param("n", default=0, min=0, spread=True, unit="N m s/rad", doc="Each joint's viscous friction.")
    gravity = Param(default=9.81, unit="m/s^2", doc="The acceleration of free fall.")
    scale = Param(default=1, above=0, doc="Multiplies every link's mass and length, to model an error.")
    joints = Names("n", doc="Names for the joints.")
    M = Scratch()
    h = Scratch()
    sin = Scratch()
    cos = Scratch()
    span = Scratch()
    moment = Scratch()

    def link_table(self) -> np.ndarray:
        """A row for each link, with the columns MASS to ARMATURE."""
        mass = self.scale * self.mass
        length = self.scale * self.length
        com = length / 2 if self.com is None else self.scale * self.com
        inertia = mass * length**2 / 12 if self.inertia is None else self.scale**3 * self.inertia
        return np.column_stack([mass, length, mass * com, 0 * mass, inertia + mass * com**2, self.armature])

    def allocate(self, links: np.ndarray) -> None:
        """Keep the table of links, and size the working arrays."""
        self.links = links
        self.M = np.zeros((len(links), len(links)))
        self.h = self.sin = self.cos = np.zeros(len(links))
        self.span = np.zeros((len(links), 2))
        self.moment = np.zeros((len(links), 2))

    def place_links(self, pitch: np.ndarray, load: float, on: int, along: float, across: float) -> float:
        """Fill `sin`, `cos`, `span` (joint to joint), `moment` and M's diagonal. Return the mass.

        There is a point load on link `on`. A link's moment counts all that it carries as lying at its far end.
        """
        sincos(self.sin, self.cos, pitch)
        carried = 0.0
        for j in range(len(self.links) - 1, -1, -1):
            link = self.links[j]
            extra = load if j == on else 0.0
            sin = self.sin[j]
            cos = self.cos[j]
            up = link[MOMENT_ALONG] + carried * link[LENGTH] + extra * along
            forward = link[MOMENT_ACROSS] + extra * across
            self.span[j, 0] = link[LENGTH] * sin
            self.span[j, 1] = link[LENGTH] * cos
            self.moment[j, 0] = up * sin + forward * cos
            self.moment[j, 1] = up * cos - forward * sin
            self.M[j, j] = link[INERTIA] + carried * link[LENGTH] ** 2 + extra * (along**2 + across**2)
            carried += link[MASS] + extra
        return carried

    def fill_equations(self, rate: np.ndarray, forward: float, up: float) -> None:
        """After `place_links`, fill M and h: M pitch'' + h is the torque on each link.

        `forward` and `up` are what an accelerometer reads at the base, so (0, gravity) if that is fixed.
        """
        M = self.M
        h = self.h
        span = self.span
        moment = self.moment
        n = len(self.links)
        for j in range(n):
            h[j] = forward * moment[j, 1] - up * moment[j, 0]
        for j in range(n):
            for k in range(n):
                if k > j:  # a loop of fixed length unrolls, where range(j + 1, n) may not
                    M[j, k] = M[k, j] = span[j, 0] * moment[k, 0] + span[j, 1] * moment[k, 1]
                    swing = span[j, 1] * moment[k, 0] - span[j, 0] * moment[k, 1]
                    h[j] -= swing * rate[k] ** 2
                    h[k] += swing * rate[j] ** 2
        for j in range(n):
            armature = self.links[j, ARMATURE]
            M[j, j] += armature
            if j:
                M[j - 1, j - 1] += armature
                M[j, j - 1] = M[j - 1, j] = M[j - 1, j] - armature
