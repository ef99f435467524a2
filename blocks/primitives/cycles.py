"""The shape of the latest cycle of a movement, over all its joints."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Input, Scratch, State
from ...runtime.linalg import dot
from .kohonen import normalise

BINS = 16  # a cycle
HARMONICS = 3
LONGEST = 10.0  # s: a cycle and a half of the slowest rhythm that the estimator looks for
MINOR = 0.25  # a joint whose swing is under this share of the largest does not set the period
WHOLE = 0.08  # nor does one whose period is further than this share from a multiple of the largest's
TINY = 1e-30


class CycleWatcher(Block):
    """The part of a block that finds a movement's period, and the Fourier coefficients of its latest cycle.

    It reads the angles themselves, so a joint counts by its swing, whether or not its estimator has locked.
    """

    frequency = Input("n", unit="Hz", doc="Each joint's estimated frequency, or 0 if it has none.")
    amplitude = Input("n", doc="Each joint's estimated amplitude, or 0.")
    angles = Input("n", default=0, doc="The joints, as the estimator is given them.")
    sums = State(long=True, bookkeeping=True)  # a ring of the joints' running sums, with a row for each tick
    ticks = State(integer=True, bookkeeping=True)
    bins = Scratch(BINS + BINS // 2)  # one joint's means, from the newest back
    shape = Scratch()  # by harmonic: each joint's cosine and sine coefficient
    index: np.ndarray

    def watch(self, joints: list[int]) -> None:
        """The part of `setup` that makes room for these joints."""
        self.index = np.array(joints)
        self.sums = np.zeros((math.ceil(LONGEST / self.dt) + 2, len(joints)))
        self.shape = np.zeros(HARMONICS * 2 * len(joints))
        turns = -math.tau * np.outer(np.arange(1, HARMONICS + 1), np.arange(BINS)) / BINS
        self.cosines = np.cos(turns)
        self.sines = np.sin(turns)

    def record(self) -> None:
        before = self.sums[self.ticks % len(self.sums)]
        self.ticks += 1
        for i, joint in enumerate(self.index):
            self.sums[self.ticks % len(self.sums), i] = before[i] + self.angles[joint]

    def period(self) -> float:
        """In ticks: as many cycles of the widest swing as fill one of the slowest that matters. 0 if none is locked."""
        leader = self.index[0]
        for joint in self.index:
            if self.amplitude[joint] > self.amplitude[leader]:
                leader = joint
        slowest = self.frequency[leader]
        if slowest <= 0:
            return 0.0
        for joint in self.index:
            if self.frequency[joint] > 0 and self.amplitude[joint] > MINOR * self.amplitude[leader]:
                ratio = self.frequency[leader] / self.frequency[joint]
                if abs(ratio - np.rint(ratio)) < WHOLE * ratio:
                    slowest = min(slowest, self.frequency[joint])
        return np.rint(self.frequency[leader] / slowest) / (self.frequency[leader] * self.dt)

    def sum_until(self, i: int, ago: float) -> float:
        """Joint i's running sum, that many ticks ago."""
        whole = int(ago)
        later = self.sums[(self.ticks - whole) % len(self.sums), i]
        earlier = self.sums[(self.ticks - whole - 1) % len(self.sums), i]
        return later + (ago - whole) * (earlier - later)

    def fill_shape(self, period: float, sway: float) -> float:
        """Fill `shape`, at unit length. Returns how far the movement is from repeating, or infinity if it has none.

        That is the mean square of the latest half cycle's change since a period before, over the cycle's variance.
        `sway` is the least that a joint counts in both, if it does not repeat.
        """
        width = period / BINS
        if not 0 < width * len(self.bins) < min(self.ticks, len(self.sums) - 1):
            return math.inf
        change = variance = 0.0
        for i in range(len(self.index)):
            own_change, own_variance = self.fill_joint(i, width, sway)
            change += own_change
            variance += own_variance
        normalise(self.shape)
        return change / variance if dot(self.shape, self.shape) > 0 else math.inf

    def fill_joint(self, i: int, width: float, sway: float) -> tuple[float, float]:
        """Fill joint i's part of `shape`. Returns its mean square change over a period, and its variance, weighted."""
        later = self.sum_until(i, 0.0)
        for k in range(len(self.bins)):
            earlier = self.sum_until(i, (k + 1) * width)
            self.bins[k] = (later - earlier) / width
            later = earlier
        cycle = self.bins[:BINS]
        mean = cycle.sum() / BINS
        change = variance = 0.0
        for k in range(BINS):
            variance += (cycle[k] - mean) ** 2 / BINS
        for k in range(BINS // 2):
            change += (self.bins[k] - self.bins[k + BINS]) ** 2 / (BINS // 2)
        # Its correlation with the cycle before: near 1 for a rhythm, and near 0 for a sway.
        weight = 1 - change / (2 * variance) if change < 2 * variance else 0.0
        for h in range(HARMONICS):
            at = 2 * (h * len(self.index) + i)
            self.shape[at] = weight * dot(cycle, self.cosines[h])
            self.shape[at + 1] = weight * dot(cycle, self.sines[h])
        return max(weight, sway) * change, max(weight, sway) * variance


def product(a: np.ndarray, b: np.ndarray, h: int) -> tuple[float, float]:
    """The size and the angle of a* b in harmonic h, counted h times so that a figure 8's lesser loop tells."""
    width = len(a) // HARMONICS
    real = imaginary = 0.0
    for k in range((h - 1) * width, h * width, 2):
        real += a[k] * b[k] + a[k + 1] * b[k + 1]
        imaginary += a[k] * b[k + 1] - a[k + 1] * b[k]
    return h * math.hypot(real, imaginary), math.atan2(imaginary, real)


def shape_distance(a: np.ndarray, b: np.ndarray) -> float:
    """The distance between two shapes at unit length, once one is shifted in time to suit their strongest harmonic."""
    strongest = 1
    a_squared = b_squared = 0.0
    for h in range(1, HARMONICS + 1):
        a_squared += product(a, a, h)[0]
        b_squared += product(b, b, h)[0]
        if product(a, b, h)[0] > product(a, b, strongest)[0]:
            strongest = h
    best = 0.0
    for turns in range(strongest):
        shift = (product(a, b, strongest)[1] + math.tau * turns) / strongest
        overlap = 0.0
        for h in range(1, HARMONICS + 1):
            size, angle = product(a, b, h)
            overlap += size * math.cos(angle - h * shift)
        best = max(best, overlap / math.sqrt(a_squared * b_squared + TINY))
    return math.sqrt(max(2 - 2 * best, 0.0))
