"""Keeps the steps of inverse kinematics from taking a robot's links into each other."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...runtime import Fault, Handle, Param, Scratch
from ...runtime.foreign import array_at, call
from ...runtime.linalg import dot as inner
from ..mujoco import DISTANCE, FOUND, NORMAL, POINT, READINGS, load_proximity
from .ik_solver import IkSolver
from .rotations import dot, vector_at
from .tree import BASE, Tree

NEAR = 0.04  # m beyond the clearance: links this near are watched
MOST_PAIRS = 64  # that a step allows for. Any others can only make it shorter
STIFFNESS = 100.0  # how much more a squared metre of lost clearance costs than one of e
RETREAT = 0.2  # the share of the missing clearance to regain in a tick
HALVINGS = 3


class ClearSolver(IkSolver):
    """The base of a block whose inverse kinematics keep the links apart.

    The distances are MuJoCo's, between the links' shapes. Each step allows for them to first order, and the
    pose that results is checked before it is given out.
    """

    clearance = Param(default=0.02, min=0, max=1, unit="m", doc="The gap to keep between links. 0 lets them collide.")
    batch = Handle(made_from=("robot", "joints", "clearance"))
    forward, row_at, readings_at = (Handle() for _ in range(3))
    gaps = Scratch()  # of each pair at the last y
    slopes = Scratch()  # of the gaps of those that are near
    needed = Scratch(MOST_PAIRS)  # how much each of those must grow. Negative if it may shrink
    has_spring = Scratch(MOST_PAIRS)

    def mover(self, body: int) -> int:
        """The nearest body, from this one towards the base, whose joint the block moves."""
        while body != BASE and self.leader[body] >= len(self.low):
            body = self.parent[body]
        return body

    def watch_links(self, tree: Tree) -> None:
        """The part of `setup` that prepares the pairs of links."""
        bodies = np.array([self.mover(link.body) for link in tree.links])
        self.near = self.clearance + NEAR
        self.proximity: Any = load_proximity(tree.robot, bodies.tolist(), self.near if self.clearance else 0)
        self.pair_bodies: Any = bodies[self.proximity.pairs]
        # Links that are built close together, as at a shoulder, keep half the gap that they have.
        self.wanted = np.minimum(self.clearance, self.proximity.room / 2)
        self.gaps = np.zeros(len(self.wanted))
        self.slopes = np.zeros((MOST_PAIRS, len(self.low)))
        self.slot: Any = np.array([0, *(self.proximity.slots[body.joint.name] for body in tree.bodies)])
        self.reference = np.array([0, *(body.joint.reference for body in tree.bodies)])
        self.row_size = int(self.slot.max()) + 1
        self.stage = self.proximity.stage

    def reset(self) -> None:
        self.batch = self.forward = self.row_at = self.readings_at = 0
        if len(self.gaps):
            self.stepper = stepper = self.proximity.start()
            self.batch = stepper.batch
            self.forward = stepper.forward
            self.row_at = stepper.state
            self.readings_at = stepper.output("sensordata", READINGS * len(self.gaps))
            self.sense_row()

    def close(self) -> None:
        if len(self.gaps):
            self.stepper.close()

    def explain(self) -> str:
        return self.stepper.failure()

    def sense_row(self) -> None:
        if call(self.forward, self.batch, 0, 0, self.stage):
            raise Fault

    def sense(self, q: np.ndarray) -> np.ndarray:
        """Each pair's readings at the pose q."""
        self.place(q)
        row = array_at(self.row_at, (self.row_size,), np.float64)
        moved = False
        for i in range(1, len(self.slot)):
            position = self.reference[i] + self.offset[i] + self.multiplier[i] * self.positions[self.leader[i]]
            moved = moved or row[self.slot[i]] != position
            row[self.slot[i]] = position
        if moved:
            self.sense_row()
        return array_at(self.readings_at, (len(self.gaps), READINGS), np.float64)

    def measure_gaps(self) -> None:
        """Fill `gaps`, `slopes` and `needed` for the pose y."""
        self.needed[:] = -np.inf
        if not len(self.gaps):
            return
        readings = self.sense(self.y)
        near = 0
        for pair in range(len(readings)):
            reading = readings[pair]
            self.gaps[pair] = reading[DISTANCE] if reading[FOUND] else self.near
            if reading[FOUND] and self.wanted[pair] > -np.inf and near < MOST_PAIRS:
                missing = self.wanted[pair] - reading[DISTANCE]
                self.needed[near] = RETREAT * missing if missing > 0 else missing
                self.slopes[near].fill(0.0)
                for end in range(2):
                    i = self.pair_bodies[pair, end]
                    while i != BASE:
                        velocity, _ = self.motion(i, vector_at(reading, POINT))
                        self.slopes[near, self.leader[i]] += (2 * end - 1) * dot(velocity, vector_at(reading, NORMAL))
                        i = self.mover(self.parent[i])
                near += 1

    def choose_clear_step(self) -> None:
        """Find d within a tick's reach of y, and again with a stiff spring on each gap that it would close too far."""
        for i in range(len(self.d)):
            ahead = self.solution[i] - self.y[i]
            self.bounds[0, i] = max(self.bounds[0, i], min(-self.most_step[i] - ahead, 0.0))
            self.bounds[1, i] = min(self.bounds[1, i], max(self.most_step[i] - ahead, 0.0))
        self.has_spring.fill(0.0)
        again = True
        while again:
            self.choose_bounded_step()
            worst = -1
            most = 0.0
            for pair in range(MOST_PAIRS):
                if self.needed[pair] > -np.inf and not self.has_spring[pair]:
                    lost = self.shortfall(pair) - inner(self.slopes[pair], self.d)
                    if lost > most:
                        worst = pair
                        most = lost
            again = worst >= 0
            if again:
                self.add_spring(worst)

    def shortfall(self, pair: int) -> float:
        """How much a near pair's gap must still grow, at the solution."""
        return self.needed[pair] - inner(self.slopes[pair], self.solution) + inner(self.slopes[pair], self.y)

    def add_spring(self, pair: int) -> None:
        """Add a near pair's squared shortfall to the cost of the step."""
        self.has_spring[pair] = 1.0
        slope = self.slopes[pair]
        shortfall = self.shortfall(pair)
        for i in range(len(slope)):
            self.g[i] += STIFFNESS * slope[i] * shortfall
            for j in range(len(slope)):
                self.H[i, j] += STIFFNESS * slope[i] * slope[j]

    def is_clear(self, q: np.ndarray) -> bool:
        """Whether at q each pair has half the gap that it should, or is no nearer than it was."""
        clear = True
        if len(self.gaps):
            readings = self.sense(q)
            for pair in range(len(readings)):
                if readings[pair, FOUND] and readings[pair, DISTANCE] < min(self.wanted[pair] / 2, self.gaps[pair]):
                    clear = False
        return clear

    def back_off(self, start: np.ndarray) -> None:
        """Move y back towards where the tick started, until it is clear."""
        for _ in range(HALVINGS):
            if self.is_clear(self.y):
                return
            for i in range(len(self.y)):
                self.y[i] = (self.y[i] + start[i]) / 2
        self.y = start
