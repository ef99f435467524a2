"""Learns a linear model while the graph runs (Sugimoto et al. 2012, Eq. 8 and 9, with forgetting)."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import IDENTITY, Block, Input, Names, Output, Param, Scratch, State
from ...runtime.linalg import matmul, whiten
from ..common import smoothing

ABOVE_NOISE = 10.0  # in power
ROUNDING = 1e-9
RECENT = 4.0  # excitation is judged over a memory this many times shorter, so that its end is noticed in time


class Learner(Block):
    """Fits x[k+1] = A x[k] + B u[k] + c to a measured state as the graph runs, by least squares with forgetting.

    z[k] = F [x[k], u[k], 1],  d[k] = F (x[k+1] - x[k]),  F = two first-order lags at `cutoff`
    <g> += a weight[k] (g[k] - <g>),  a = 1 - exp(-dt / memory)
    [A_hat - I, B_hat, c_hat] = <d z'> inv(<z z'>)

    <g> is a running mean. F keeps out the sensor noise, which would bias the fit. Unless z has lately stood above
    that noise in every direction, the block neither learns nor forgets. A starting model
    counts as the data before tick 0; without one, the first fit is taken as it is.
    The outputs are those of the data up to the last tick, so no loop through them is algebraic.
    """

    x = Input("n", unit="[state]", doc="The measured state.")
    u = Input("m", unit="[input]", doc="The command that was applied.")
    weight = Input(default=1, doc="How much this tick counts, from 0 to 1. At 0 nothing is learned or forgotten.")
    A_hat = Output("n", "n", doc="The learned state matrix.")
    B_hat = Output("n", "m", doc="The learned input matrix.")
    c_hat = Output("n", unit="[x]", doc="The learned constant term.")
    excited = Output(doc="1 while the data is rich enough to learn from, else 0.")
    memory = Param(unit="s", above=0, doc="The time constant of forgetting. Make it several cycles of the excitation.")
    cutoff = Param(unit="Hz", above=0, doc="The corner of F: about the top of the band in which the plant moves.")
    A = Param("n", "n", default=IDENTITY, doc="The starting state matrix.")
    B = Param("n", "m", default=0, doc="The starting input matrix.")
    c = Param("n", default=0, spread=True, doc="The starting constant term.")
    state = Names("n", doc="Names for the elements of x.")
    input = Names("m", doc="Names for the elements of u.")
    # A row is [z, d]. `lags` holds the latest one, and the same after each lag of F.
    lags = State(bookkeeping=True)
    recent = State(bookkeeping=True)  # <z z'> over the shorter memory
    moments = State(bookkeeping=True)  # <z [z, d]'>
    W = State(bookkeeping=True)  # [A_hat - I, B_hat, c_hat], from the data alone
    noise = State("n", bookkeeping=True)
    steps, smooth_weight, start_share, rich = (State(bookkeeping=True) for _ in range(4))
    gram = Scratch()
    solved = Scratch()
    unused = Scratch()

    def setup(self) -> None:
        n = len(self.A)
        size = n + self.B.shape[1] + 1
        self.a = smoothing(self.cutoff, self.dt)
        self.forgetting = -math.expm1(-self.dt / self.memory)
        self.recent_forgetting = -math.expm1(-RECENT * self.dt / self.memory)
        self.noise_gain = self.a * (1 + (1 - self.a) ** 2) / (2 - self.a) ** 3  # the share of white noise that F passes
        self.start = np.column_stack([self.A - np.eye(n), self.B, self.c])
        self.W = self.start.copy()
        self.start_share = float("A" in self.given)
        self.lags = np.zeros((3, size + n))
        self.moments = np.zeros((size, size + n))
        self.recent = np.zeros((size, size))
        self.gram = np.zeros((size, size))
        self.solved = np.zeros((size, size + n))
        self.unused = np.zeros(size)

    def output(self) -> None:
        n = len(self.A_hat)
        share = self.start_share
        for i in range(n):
            for j in range(self.W.shape[1]):
                value = share * self.start[i, j] + (1 - share) * self.W[i, j]
                if j < n:
                    self.A_hat[i, j] = value + (i == j)
                elif j < self.W.shape[1] - 1:
                    self.B_hat[i, j - n] = value
                else:
                    self.c_hat[i] = value
        self.excited = self.rich

    def update(self) -> None:
        n = len(self.x)
        size = len(self.gram)
        row = self.lags[0]
        if self.steps > 0:
            self.take_step()
        for i in range(n):
            row[i] = self.x[i]
        for i in range(len(self.u)):
            row[n + i] = self.u[i]
        row[size - 1] = 1.0
        self.steps += 1

    def take_step(self) -> None:
        """Learn from the step that this tick's x completes."""
        n = len(self.x)
        size = len(self.gram)
        lags = self.lags
        weight = self.settled_weight()
        rate = self.recent_forgetting * weight
        for i in range(n):
            change = self.x[i] - lags[0, i]
            if self.steps > 1:  # a second difference is nearly all sensor noise, with 6 times its variance
                self.noise[i] += rate * ((change - lags[0, size + i]) ** 2 / 6 - self.noise[i])
            lags[0, size + i] = change
        for j in range(size + n):
            lags[1, j] += self.a * (lags[0, j] - lags[1, j])
            lags[2, j] += self.a * (lags[1, j] - lags[2, j])

        average_in(self.recent, lags[2], rate)
        self.rich = self.is_excited()
        if self.rich and weight > 0:
            average_in(self.moments, lags[2], self.forgetting * weight)
            if self.solve():
                self.start_share *= 1 - self.forgetting * weight

    def settled_weight(self) -> float:
        """The weight, held back after it rises for as long as F still carries another module's data."""
        weight = min(max(self.weight, 0.0), 1.0)
        self.smooth_weight += self.a / 2 * (weight - self.smooth_weight)
        return weight * min(self.smooth_weight / weight, 1.0) ** 8 if weight > 0 else 0.0

    def is_excited(self) -> bool:
        """Whether the recent z stands above the noise in every direction."""
        self.gram = self.recent
        for i in range(len(self.gram)):
            self.gram[i, i] *= 1 - ROUNDING
        for i in range(len(self.noise)):
            self.gram[i, i] -= ABOVE_NOISE * self.noise_gain * self.noise[i]
        return self.factorise()

    def solve(self) -> bool:
        """Solve for W, and say whether there is a solution yet. With <z z'> = L L', W = (inv(L) <z d'>)' inv(L)."""
        size = len(self.gram)
        for i in range(size):
            for j in range(size):
                self.gram[i, j] = self.moments[i, j]
            self.gram[i, i] *= 1 + 1e-14
        if not self.factorise():
            return False
        matmul(self.W, self.solved[:, size:].T, self.solved[:, :size])
        return True

    def factorise(self) -> bool:
        """Whether `gram` = L L' is positive definite. If so, `solved` is inv(L) [I, <z d'>]."""
        size = len(self.gram)
        self.solved = self.moments
        for i in range(size):
            self.unused[i] = 0.0
            for j in range(size):
                self.solved[i, j] = i == j
        return math.isfinite(whiten(self.gram, self.solved, self.unused))


def average_in(mean: np.ndarray, row: np.ndarray, rate: float) -> None:
    """Move a running mean of row row', or of its top left part, towards this row."""
    for i in range(mean.shape[0]):
        for j in range(mean.shape[1]):
            mean[i, j] += rate * (row[i] * row[j] - mean[i, j])
