"""The part of `mpc` that keeps a plan within bounds, by calling DAQP from the tick.

The solver's memory is only working space. The warm start is a `State` and the matrices are constants of the tick, so
a snapshot or a change of params needs nothing of it.
"""

from __future__ import annotations

import math
import zlib

import numpy as np

from ...runtime import Block, Handle, Invalid, Scratch, State
from ...runtime.foreign import array_at
from .daqp_workspace import (
    ACTIVE,
    IGNORED,
    INFINITY,
    ITERATION_LIMIT,
    LOWER,
    SOFT,
    SOFTNESS,
    TOLERANCE,
    Workspace,
    check_interface,
    resume,
    save_factors,
    solve,
    start,
)
from .horizon import Horizon

SOLVED, BOUND_PASSED, OUT_OF_ITERATIONS, FAILED = range(4)
# Changing one row of the solver's factors costs about as much as factoring this many afresh.
ROWS_PER_CHANGE = 3


class Planner(Block):
    """Finds the least departures w of a `Horizon` whose plan keeps its bounds. A subclass writes `predict`.

    A plan has a row for each step j: u[j], u[j] - u[j-1] and x[j+1]. The bounds on x are the soft ones.
    """

    plan = Scratch()
    warm_start = State(integer=True, bookkeeping=True)  # for each value of the plan, its bits ACTIVE and LOWER
    # The solver's factors, if they are kept: of how many rows, of which, and the `version` of M that those are from.
    factored, factored_rows, factored_version = (State(integer=True, bookkeeping=True) for _ in range(3))
    L, D = (State(bookkeeping=True) for _ in range(2))
    # The addresses of DAQP's workspace, of two of its functions, and of four of its arrays.
    workspace, restart, iterate, w_at, sense_at, lower_at, upper_at = (Handle() for _ in range(7))

    def predict(self, w: np.ndarray) -> None:
        """Fill the plan, given a row of departures for each step."""
        raise NotImplementedError

    def set_up_planner(
        self, horizon: Horizon, lower: np.ndarray, upper: np.ndarray, penalty: np.ndarray | None
    ) -> None:
        """Find the solver's matrix M. Its hard rows get a length of 1, and its soft rows one that sets the penalty."""
        check_interface()
        _, m, n = horizon.K.shape
        response = horizon.response()
        lengths = np.linalg.norm(response, axis=2)
        lengths[:, 2 * m :] = lengths[:, 2 * m :].max(axis=0)
        self.scale = 1 / np.where(lengths > 0, lengths, 1)
        if penalty is not None:
            self.scale[:, 2 * m :] = np.sqrt(SOFTNESS * penalty / horizon.cost_scale)
        self.M = np.concatenate(response * self.scale[..., None])
        if not np.isfinite(self.M).all():
            raise Invalid("the predictions overflow. Check the scales of A, B and the costs.", param="horizon")
        self.lower = np.maximum(lower, -INFINITY)
        self.upper = np.minimum(upper, INFINITY)
        self.kind = np.repeat([0, SOFT], [2 * m, n])
        self.plan = np.zeros(lengths.shape)
        self.warm_start = np.zeros(lengths.shape)
        self.version = zlib.crc32(self.M.tobytes())
        variables = self.M.shape[1]
        self.factored_rows = np.zeros(variables)
        self.L = np.zeros(variables * (variables + 1) // 2)
        self.D = np.zeros(variables)

    def reset(self) -> None:
        rows, variables = self.M.shape
        self.solver = Workspace(variables, rows, soft_rows=rows - 2 * variables)
        self.workspace = self.solver.address
        self.restart = self.solver.restart
        self.iterate = self.solver.iterate
        self.w_at = self.solver.at["u"]
        self.sense_at = self.solver.at["sense"]
        self.lower_at = self.solver.at["dlower"]
        self.upper_at = self.solver.at["dupper"]

    def optimise(self, most: int) -> tuple[int, int]:
        """Fill the plan, within `most` iterations. Returns the status, and the iterations taken.

        The solver is given only the bounds that some plan has violated, as checking the rest is quicker here.
        """
        steps = len(self.plan)
        w = array_at(self.w_at, (steps, self.M.shape[1] // steps), np.float64)
        sense = array_at(self.sense_at, self.plan.shape, np.int32)
        self.ignore_bounds(w, sense)
        if not self.add_violated_bounds(sense):
            return SOLVED, 0
        self.start_solver(sense)
        iterations = 0
        while True:
            flag, taken = solve(self.iterate, self.workspace, most - iterations)
            iterations += taken
            if (flag < 0 and flag != ITERATION_LIMIT) or not math.isfinite(w.sum()):
                self.ignore_bounds(w, sense)
                return FAILED, iterations
            self.predict(w)
            if flag == ITERATION_LIMIT:
                return OUT_OF_ITERATIONS, iterations
            if not self.add_violated_bounds(sense):
                self.put_on_active_bounds(sense)
                return SOLVED, iterations

    def put_on_active_bounds(self, sense: np.ndarray) -> None:
        """Make a saturated first command exact. Its rounding varies with x, which would pass for feedback."""
        for i in range(self.M.shape[1] // len(self.plan)):
            if sense[0, i] & ACTIVE:
                self.plan[0, i] = self.lower[i] if sense[0, i] & LOWER else self.upper[i]

    def ignore_bounds(self, w: np.ndarray, sense: np.ndarray) -> None:
        """Make the best plan that there would be without bounds."""
        w[:] = 0.0
        sense[:] = IGNORED
        self.predict(w)

    def add_violated_bounds(self, sense: np.ndarray) -> bool:
        """Give the solver each ignored bound that the plan violates. Returns whether there is any."""
        found = False
        for j in range(len(sense)):
            for i in range(len(self.kind)):
                excess = max(self.plan[j, i] - self.upper[i], self.lower[i] - self.plan[j, i])
                if excess * self.scale[j, i] > TOLERANCE and sense[j, i] == IGNORED:
                    sense[j, i] = self.kind[i]
                    found = True
        return found

    def start_solver(self, sense: np.ndarray) -> None:
        """Give the solver the distances from the plan to the bounds, and the warm start."""
        lower = array_at(self.lower_at, self.plan.shape, np.float64)
        upper = array_at(self.upper_at, self.plan.shape, np.float64)
        for j in range(len(sense)):
            for i in range(len(self.kind)):
                lower[j, i] = (self.lower[i] - self.plan[j, i]) * self.scale[j, i]
                upper[j, i] = (self.upper[i] - self.plan[j, i]) * self.scale[j, i]
                if self.warm_start[j, i]:
                    sense[j, i] = self.warm_start[j, i] | self.kind[i]
        if self.factored and self.factored_version == self.version:
            resume(self.workspace, self.M, self.factored, self.factored_rows, self.L, self.D)
        else:
            start(self.restart, self.workspace, self.M)

    def save_warm_start(self) -> None:
        """Expect each active bound a step sooner. If that changes little, it is quicker to keep them as factored."""
        sense = array_at(self.sense_at, self.warm_start.shape, np.int32)
        active = self.mark_active(sense, 1)
        changes = 0
        for j in range(len(sense)):
            for i in range(len(self.kind)):
                changes += (sense[j, i] ^ self.warm_start[j, i]) & ACTIVE
        self.factored = 0
        if active > ROWS_PER_CHANGE * changes:
            self.mark_active(sense, 0)
            self.factored = save_factors(self.workspace, self.factored_rows, self.L, self.D)
            self.factored_version = self.version

    def mark_active(self, sense: np.ndarray, shift: int) -> int:
        """Make the warm start of the active bounds, `shift` steps sooner. Returns how many it holds."""
        active = 0
        for j in range(len(sense)):
            later = sense[min(j + shift, len(sense) - 1)]
            for i in range(len(later)):
                self.warm_start[j, i] = later[i] & (ACTIVE | LOWER) if later[i] & ACTIVE else 0
                active += later[i] & ACTIVE
        return active
