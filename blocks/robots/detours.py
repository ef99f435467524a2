"""Takes an arm out of a pose that small steps cannot improve, as when it has met a joint's stop the wrong way round."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...runtime import Scratch, State
from .clearance import ClearSolver
from .tree import BASE

ASTRAY = math.radians(20)  # an arm is astray while a limb misses by more
PATIENCE = 0.5  # s astray before each look for a better pose
BETTER = 0.5  # the most of its miss that such a pose may leave
ROUNDS = 8  # of `iterations` steps, in a look
CHECKS = 32  # poses on the way there, which must all be clear
HALTED = 0.01  # the share of its speed below which a detour is over


class DetourSolver(ClearSolver):
    """The base of a block whose arms move straight to a better pose, if a search from mid-range finds one."""

    astray = State(bookkeeping=True)  # for each arm, in seconds since its last look
    on_detour = State(integer=True, bookkeeping=True)  # for each arm
    destination = State(bookkeeping=True)  # for each joint
    looking = Scratch(1)  # 1 in a search that ignores speed and clearance
    waypoint = Scratch()
    miss: Any

    def prepare_detours(self, forearms: list[int]) -> None:
        """The part of `setup` that finds the joints of each arm, from the body of its forearm."""
        self.middle = (np.maximum(self.low, -math.pi) + np.minimum(self.high, math.pi)) / 2
        self.arm_of = np.zeros(len(self.low), int)
        for arm, body in enumerate(forearms):
            while (body := self.mover(body)) != BASE:
                self.arm_of[self.leader[body]] = arm
                body = self.parent[body]
        self.astray = np.zeros(len(forearms))
        self.on_detour = np.zeros(len(forearms), int)
        self.destination, self.waypoint = np.zeros((2, len(self.low)))

    def aim(self) -> None:
        """Set the goals of a search, and place the robot at y."""
        raise NotImplementedError

    def arm_miss(self, arm: int, q: np.ndarray) -> float:
        """The larger of the angles by which an arm's limbs miss, in the pose q."""
        raise NotImplementedError

    def steer_detours(self) -> None:
        """For each arm on a detour, replace the solution with a tick's travel towards its destination."""
        for arm in range(len(self.on_detour)):
            if self.on_detour[arm]:
                ticks = max(self.ticks_apart(arm, self.y, self.destination), 1.0)
                for i in range(len(self.y)):
                    if self.arm_of[i] == arm:
                        self.solution[i] = self.y[i] + (self.destination[i] - self.y[i]) / ticks

    def ticks_apart(self, arm: int, a: np.ndarray, b: np.ndarray) -> float:
        """How long an arm takes from one pose to another, at full speed."""
        ticks = 0.0
        for i in range(len(a)):
            if self.arm_of[i] == arm:
                ticks = max(ticks, abs(a[i] - b[i]) / self.most_step[i])
        return ticks

    def plan_detours(self) -> None:
        """The part of `update` that ends detours and begins them."""
        for arm in range(len(self.astray)):
            if self.on_detour[arm]:
                self.on_detour[arm] = self.ticks_apart(arm, self.y, self.last_y) > HALTED
            elif max(self.miss[2 * arm], self.miss[2 * arm + 1]) < ASTRAY:
                self.astray[arm] = 0.0
            elif self.astray[arm] < PATIENCE:
                self.astray[arm] += self.dt
            else:
                self.astray[arm] = 0.0
                self.on_detour[arm] = self.find_destination(arm)

    def find_destination(self, arm: int) -> bool:
        """Set an arm's destination. Returns whether it is far better than any pose nearby, and the way is clear."""
        self.aim()
        nearby = self.look_from(self.y, arm)
        if nearby < ASTRAY:  # the arm is only behind, or is being kept clear
            return False
        if self.look_from(self.middle, arm) > BETTER * nearby:
            return False
        for i in range(len(self.y)):
            if self.arm_of[i] == arm:
                self.destination[i] = self.solution[i]
        return self.way_is_clear(arm)

    def look_from(self, q: np.ndarray, arm: int) -> float:
        """Search from q, within the joints' ranges alone. Returns the arm's miss at the solution."""
        self.looking[0] = 1.0
        self.solution[:] = q
        miss = self.arm_miss(arm, self.solution)
        for _ in range(ROUNDS):
            self.search(self.iterations)
            miss = self.arm_miss(arm, self.solution)
        return miss

    def way_is_clear(self, arm: int) -> bool:
        self.measure_gaps()
        for check in range(1, CHECKS + 1):
            for i in range(len(self.y)):
                share = check / CHECKS if self.arm_of[i] == arm else 0.0
                self.waypoint[i] = self.y[i] + share * (self.destination[i] - self.y[i])
            if not self.is_clear(self.waypoint):
                return False
        return True
