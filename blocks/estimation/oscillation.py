"""Estimates the oscillation of a joint as it is watched (Amit and Mataric 2002, who give no method for it)."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Input, Invalid, Output, Param, Scratch, State, Table
from ...runtime.linalg import dot
from .oscillation_fit import (
    BINS_A_CYCLE,
    averaging_gain,
    mismatch,
    moments,
    read_bins,
    record,
    sharpened,
    sinusoid,
    window,
)

SAMPLES_A_CYCLE = 16  # of max_frequency. A faster input is averaged down to between this and twice this.
FEWEST_SAMPLES_A_CYCLE = 5
SPACING = 0.05  # between the frequencies that are scanned
SWEEPS_A_CYCLE = 3  # of max_frequency
# The windows that are fitted, in cycles, and the share of each one's variance that may be left unexplained.
# One bump looks much like a cycle and a half, so only a clean sinusoid is believed that soon.
CYCLES = (1.6, 2.0, 3.0, 6.0)
MISFIT = (0.03, 0.25, 0.3, 0.3)
CHANCE = 1e-7  # that white noise would fit as well
# Lags, in cycles of the draft. If the signal repeats far better at a later one, the draft is only its harmonic.
NEAR_LAGS = np.arange(0.85, 1.16, 0.03)
LATER_LAGS = np.arange(1.7, 4.3, 0.03)
FAR_BETTER = 4.0
REPEATS = 0.15  # the most mismatch that is still a repetition, over the squared amplitude
STOPPED = 0.02  # variance over the squared amplitude. Half a cycle of a sinusoid has at least 0.09.
REST_BINS = 24
MOST_NOISE = 3.0  # times min_amplitude. More than this is vibration, and no rest.
# A fit is its frequency in radians a tick (0 if there is none), amplitude, offset, phase, and the tick of that phase.
OMEGA, AMPLITUDE, OFFSET = range(3)


class OscillationEstimator(Block):
    """Finds the frequency, amplitude, offset and phase of a rhythmic movement, from its past alone.

    u[k] = offset + amplitude sin(phase[k]),  phase[k+1] = phase[k] + 2 pi frequency dt

    It scans for the frequency that best explains its own last 1.6 cycles, then
    refines that by least squares over up to 6 cycles. A clean sinusoid locks
    after 1.6 cycles and a rough one after 2. Until it locks, frequency, amplitude
    and phase are 0, and offset is the recent mean. The outputs are those of
    the data up to the last tick, so no loop through them is algebraic.
    """

    u = Input(doc="The movement, such as a joint's angle.")
    frequency = Output(unit="Hz", doc="The frequency, or 0.")
    amplitude = Output(unit="[u]", doc="The amplitude, or 0.")
    offset = Output(unit="[u]", doc="The centre of the oscillation, or the mean over the last third of rest_time.")
    phase = Output(unit="rad", doc="The phase at this tick, from -pi to pi.")
    valid = Output(doc="1 while an oscillation is locked, else 0.")
    still = Output(doc="1 while u is at rest. With valid and still both 0, it moves with no known rhythm.")
    min_frequency = Param(default=0.15, unit="Hz", above=0, doc="The slowest oscillation to look for.")
    max_frequency = Param(default=6, unit="Hz", above=0, doc="The fastest. The default gives way to rate / 5.")
    min_amplitude = Param(default=0.02, unit="[u]", above=0, doc="A smaller movement counts as rest.")
    rest_time = Param(default=1.5, unit="s", above=0, doc="How long u must rest before it is called still.")
    omegas = Table()
    lags = Table()
    schedule = Table()
    sums = State(long=True, bookkeeping=True)
    ticks, count = (State(integer=True, bookkeeping=True) for _ in range(2))
    origin, pending, resting = (State(bookkeeping=True) for _ in range(3))
    best_omega, best_score, most_residual, near_mismatch = (State(bookkeeping=True) for _ in range(4))
    draft = State(5, bookkeeping=True)  # the fit of the sweep that is under way
    lock = State(5, bookkeeping=True)  # the fit that the outputs give
    bins = Scratch(int(2 * BINS_A_CYCLE * CYCLES[-1]) + 1)

    def setup(self) -> None:
        top = self.highest_frequency()
        self.stride = max(int(1 / (self.dt * top * SAMPLES_A_CYCLE)), 1)
        sample_time = self.stride * self.dt
        steps = math.ceil(math.log(top / self.min_frequency) / SPACING)
        self.omegas = 2 * math.pi * sample_time * np.geomspace(self.min_frequency, top, steps + 1)
        self.rest_samples = max(round(self.rest_time / sample_time), 4)
        longest = max(CYCLES[-1] / (self.min_frequency * sample_time), 2 * self.rest_samples)
        self.sums = np.zeros((int(1.2 * longest) + 2, 2))

        # A sweep's jobs are each frequency's scan, each window's fit and each lag, shared among its ticks by cost.
        self.lags = np.concatenate([NEAR_LAGS, LATER_LAGS])
        costs = np.cumsum([2.0] * len(self.omegas) + [5 * cycles for cycles in CYCLES] + [1.0] * len(self.lags))
        ticks = max(round(1 / (self.dt * top * SWEEPS_A_CYCLE)), 1)
        self.schedule = np.searchsorted(costs, np.linspace(0, costs[-1], ticks + 1), side="right")

    def highest_frequency(self) -> float:
        """The highest frequency to scan. It refuses a range that the rate cannot serve."""
        most = 1 / (self.dt * FEWEST_SAMPLES_A_CYCLE)
        if "max_frequency" in self.given and self.max_frequency > most * (1 + 1e-9):
            found = f"max_frequency is {self.max_frequency:g} Hz, but this rate shows at most {most:g} Hz"
            raise Invalid(f"{found}. Lower it, or raise the rate.", param="max_frequency")
        top = min(self.max_frequency, most)
        if top * self.dt < 1e-6:
            found = f"a cycle of {top:g} Hz takes more than a million ticks"
            raise Invalid(f"{found}. Give this block a lower rate.", param="max_frequency")
        if not top / 1000 <= self.min_frequency < top:
            found = f"min_frequency is {self.min_frequency:g} Hz, but the highest frequency is {top:g} Hz"
            raise Invalid(f"{found}. Keep it below that, by a factor of 1,000 at most.", param="min_frequency")
        if self.rest_time * top > 10_000:
            found = f"a rest_time of {self.rest_time:g} s is more than 10,000 cycles of the highest frequency"
            raise Invalid(f"{found}. Shorten it.", param="rest_time")
        return top

    def output(self) -> None:
        omega, amplitude, offset, phase, then = self.lock
        self.frequency = omega / (2 * math.pi * self.dt)
        self.amplitude = amplitude
        self.offset = self.origin + offset
        self.phase = (phase + omega * (self.ticks - then) + math.pi) % (2 * math.pi) - math.pi
        self.valid = omega > 0
        self.still = self.resting

    def update(self) -> None:
        if self.ticks == 0:  # squares taken about a nearby value keep their digits
            self.origin = self.u
        turn = self.ticks % (len(self.schedule) - 1)
        self.ticks += 1
        self.pending += (self.u - self.origin) / self.stride
        if self.ticks % self.stride == 0:
            record(self.sums, self.count, self.pending)
            self.count += 1
            self.pending = 0.0
        for job in range(int(self.schedule[turn]), int(self.schedule[turn + 1])):
            level = job - len(self.omegas)
            if level < 0:
                self.scan(self.omegas[job])
            elif level < len(CYCLES):
                self.refine(level)
            else:
                self.check_harmonic(self.lags[level - len(CYCLES)])
        if turn == len(self.schedule) - 2 and self.count > 0:
            self.end_sweep()

    def scan(self, omega: float) -> None:
        """Keep the frequency that explains the largest share of its own window."""
        width, n = window(omega, CYCLES[0])
        if width * n <= self.count:
            _, variance = read_bins(self.bins[:n], self.sums, self.count, width)
            if variance > self.min_amplitude**2 / 4:
                score = sinusoid(self.bins[:n], omega * width)[3] / variance
                if score > self.best_score:
                    self.best_omega = omega
                    self.best_score = score

    def refine(self, level: int) -> None:
        """Fit the next window. It becomes the draft if it is believable, and no worse than the shorter ones."""
        if self.best_score == 0:
            return
        width, n = window(self.best_omega, CYCLES[level])
        if width * n > min(self.count, len(self.sums) - 1):
            return
        bins = self.bins[:n]
        mean, variance = read_bins(bins, self.sums, self.count, width)
        omega = sharpened(bins, self.best_omega * width, SPACING) / width
        c, a, b, explained = sinusoid(bins, omega * width)
        gain = averaging_gain(omega / self.stride, width * self.stride)
        amplitude = math.hypot(a, b) / gain
        binned = dot(bins, bins) / n
        misfit = max(binned - explained, 0.0)
        residual = math.sqrt(misfit * n / (n - 4))
        if self.draft[OMEGA] > 0 and residual > self.most_residual:
            return
        self.best_omega = omega
        # Bins hide noise, and also whatever is too fast for them. So the samples themselves must agree.
        unexplained = max(1 - explained / averaging_gain(omega, width) ** 2 / variance, 0.0)
        is_real = unexplained < 0.5 and unexplained ** ((width * n - 4) / 2) < CHANCE
        if is_real and misfit <= MISFIT[level] * binned and amplitude >= self.min_amplitude:
            if self.draft[OMEGA] == 0:
                self.most_residual = 1.25 * residual + 0.01 * amplitude
            middle = self.stride * (self.count - width * n / 2) - 0.5
            for i, value in enumerate((omega / self.stride, amplitude, mean + c, math.atan2(a, -b), middle)):
                self.draft[i] = value

    def check_harmonic(self, cycles: float) -> None:
        """Drop the draft if the signal does not repeat after one of its cycles, but does after several."""
        if self.draft[OMEGA] == 0:
            return
        omega = self.draft[OMEGA] * self.stride
        power = self.draft[AMPLITUDE] ** 2
        width, n = window(omega, CYCLES[0])
        lag = int(2 * math.pi * cycles / omega + 0.5)
        if width * n + lag <= min(self.count, len(self.sums) - 1):
            change = mismatch(self.sums, self.count, lag, width, n)
            harmless = max(MISFIT[0], omega**2 / 8) * power  # a lag may be half a sample out
            if cycles < LATER_LAGS[0]:
                self.near_mismatch = min(self.near_mismatch, change)
            elif change < min((self.near_mismatch - harmless) / FAR_BETTER, REPEATS * power):
                self.draft.fill(0.0)

    def end_sweep(self) -> None:
        """Publish the sweep's draft as the lock, unless the movement has stopped."""
        omega = self.draft[OMEGA] * self.stride
        amplitude = self.draft[AMPLITUDE]
        if omega > 0 and moments(self.sums, self.count, math.ceil(math.pi / omega))[1] < STOPPED * amplitude**2:
            self.draft.fill(0.0)
        self.lock = self.draft
        self.resting = 0.0
        if self.lock[OMEGA] == 0:
            self.lock[OFFSET] = moments(self.sums, self.count, min(self.rest_samples // 3, self.count))[0]
            # A slow swing hardly moves near its turning point, so the shorter look is the stricter.
            least = self.min_amplitude**2 / 2
            self.resting = self.motion(self.rest_samples) < least / 2 or self.motion(2 * self.rest_samples) < least
        self.draft.fill(0.0)
        self.best_score = 0.0
        self.near_mismatch = math.inf

    def motion(self, length: int) -> float:
        """The variance of the last samples, less that of their noise, which is judged from the scatter within bins."""
        width = max(length // REST_BINS, 2)
        bins = self.bins[: length // width]
        if width * len(bins) > self.count:
            return math.inf
        _, variance = read_bins(bins, self.sums, self.count, width)
        between = dot(bins, bins) / len(bins)
        return variance - min((variance - between) * width / (width - 1), (MOST_NOISE * self.min_amplitude) ** 2)
