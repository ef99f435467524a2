"""The host's view of one block's devices: their readings in the graph's terms, their age, and their stops."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...runtime import Fault
from ..driver import DAMP, HOLD, POSITION, RELEASE, STOPS, TORQUE, Driver, Drives, Setpoint, Stop, Terms
from ..joints import SATURATED, SLOWEST_MEASURED, clip, clip_widened, show_outside

# A joint that is further than this from its goal lags, is blocked, or sags under a load.
FOLLOWING = math.radians(3)


class Limits(NamedTuple):
    """A joint's limits, in the graph's terms."""

    min: float
    max: float
    max_speed: float
    max_effort: float


@dataclass(eq=False)
class DeviceGroup:
    """The devices of one block: their driver, and their last readings in the graph's terms.

    A device's value is its scale times the graph's, once that has had its offset taken off. `readings` holds None for
    a device that has never been heard, never a zero.
    """

    name: str
    labels: Sequence[str]
    driver: Driver
    scales: list[float]
    offsets: list[float]
    timeout: float
    dt: float
    stops: Sequence[str] = ()  # by joint, if it is driven

    def __post_init__(self) -> None:
        size = len(self.labels)
        self.indices = range(size)
        self.readings: list[tuple[float, ...] | None] = [None] * size
        self.received_at = [-math.inf] * size
        self.collected_at = -math.inf
        self.fresh = [False] * size
        self.missed = [0] * size

    def drop_samples(self) -> None:
        """Drop the samples that have not been collected, as too old."""
        self.driver.samples[:] = [None] * len(self.labels)

    def all_sampled(self) -> bool:
        return None not in self.driver.samples

    def collect(self, now: float) -> None:
        """Turn the driver's new samples into readings."""
        self.collected_at = now
        for i, sample in enumerate(self.driver.samples):
            self.fresh[i] = sample is not None and math.isfinite(sum(sample))
            if sample and self.fresh[i]:
                self.readings[i] = self.in_graph(i, sample)
                self.received_at[i] = now
        self.drop_samples()

    def count_missed(self, tick: int) -> None:
        """Count the replies that did not come. A device that streams owes no sample to any one tick."""
        if False in self.fresh and self.driver.feedback != "streamed" and tick:
            self.missed = [missed + (not fresh) for missed, fresh in zip(self.missed, self.fresh, strict=True)]

    def in_graph(self, i: int, sample: tuple[float, ...]) -> tuple[float, ...]:
        return (sample[0] / self.scales[i] + self.offsets[i],)

    def at_device(self, i: int, reading: Sequence[float]) -> tuple[float, ...]:
        return ((reading[0] - self.offsets[i]) * self.scales[i],)

    def named(self, indices: Iterable[int]) -> str:
        labels = ((f"{self.name}.{self.labels[i]}", self.driver.label(i)) for i in indices)
        return ", ".join(f"{name} ({label})" if label else name for name, label in labels)

    def reported_fault(self) -> str:
        return "; ".join(f"{self.named([i])} reports {fault}" for i, fault in enumerate(self.driver.faults) if fault)

    def trouble(self, now: float) -> str:
        """Why the run cannot go on, or ""."""
        if any(self.driver.faults):
            latched = ", then run with `clear_faults=True`" if isinstance(self.driver, Drives) else ""
            return f"{self.reported_fault()}. Remove the cause{latched}"
        if now - min(self.received_at) > self.timeout:
            silent = self.named(i for i, at in enumerate(self.received_at) if now - at > self.timeout)
            return f"nothing has come from {silent} for {self.timeout:g} s. Check the power and the wiring"
        return ""


@dataclass(eq=False)
class ServoGroup(DeviceGroup):
    """The joints of one block. A reading is (position, velocity, effort).

    Attributes
    ----------
    sent, terms
        The devices' last setpoints, and what went with them if the graph uses the optional inputs.
    firmest
        By joint, the firmest stop that may follow: RELEASE while it is limp, DAMP while it is only damped, else HOLD.
    """

    driver: Drives  # pyright: ignore[reportIncompatibleVariableOverride]
    limits: Sequence[Limits] = ()
    leeway: float = 0.0  # how far past its range a joint may be

    def __post_init__(self) -> None:
        super().__post_init__()
        self.sent: list[Setpoint] = []
        self.terms: list[Terms] = []
        self.firmest = [HOLD] * len(self.labels)
        # At each device, unwrapped. Until it is heard, the middle of the travel decides which turn it is in.
        middles = ((axis.min + axis.max) / 2 for axis in self.driver.axes)
        self.positions = [middle if math.isfinite(middle) else math.nan for middle in middles]

    def in_graph(self, i: int, sample: tuple[float, ...]) -> tuple[float, ...]:
        position, velocity, effort = sample
        scale = self.scales[i]
        turn = self.driver.wraps
        if turn and abs(self.positions[i] - position) > turn / 2:
            position += turn * round((self.positions[i] - position) / turn)
        self.positions[i] = position
        return position / scale + self.offsets[i], velocity / scale, effort * scale

    def at_device(self, i: int, reading: Sequence[float]) -> tuple[float, ...]:
        return *super().at_device(i, reading), reading[1] * self.scales[i], reading[2] / self.scales[i]

    def position(self, i: int) -> float:
        """A joint's last position in the graph's terms, or NaN if it has never been heard."""
        return (self.readings[i] or (math.nan,))[0]

    def outside(self, i: int) -> str:
        """A joint's position and range in words, if it has left that range."""
        position = self.position(i)
        low, high, *_ = self.limits[i]
        return "" if low - self.leeway <= position <= high + self.leeway else show_outside(position, low, high)

    def setpoints(self, commands: Iterable[float]) -> list[Setpoint]:
        """The graph's commands, as the devices take them."""
        mode = self.driver.mode
        joints = zip(commands, self.scales, self.offsets, strict=True)
        if mode == POSITION:
            low, high = self.driver.span
            return [Setpoint(mode, clip((value - offset) * scale, low, high)) for value, scale, offset in joints]
        return [Setpoint(mode, value / scale if mode == TORQUE else value * scale) for value, scale, _ in joints]

    def at_rest(self) -> list[Setpoint]:
        """Setpoints that move nothing: the measured position, no speed, or the torque that already holds a load."""
        mode = self.driver.mode
        commands = list[float]()
        for reading, enabled, (*_, most) in zip(self.readings, self.driver.enabled, self.limits, strict=True):
            position, _, effort = reading or (0, 0, 0)
            commands.append({POSITION: position, TORQUE: clip(effort, -most, most) if enabled else 0}.get(mode, 0))
        return self.setpoints(commands)

    def send(self, setpoints: list[Setpoint]) -> None:
        self.sent = setpoints
        if self.terms:
            self.driver.command_with(setpoints, self.terms)
        else:
            self.driver.command(setpoints)

    def take_terms(self, rows: Iterable[Sequence[float]]) -> None:
        """Take the block's `terms`, to go with the next setpoints."""
        terms = [
            Terms(speed * scale, feedforward / scale, kp / scale**2, kd / scale**2, limp)
            for (speed, feedforward, kp, kd, limp), scale in zip(rows, self.scales, strict=True)
        ]
        firmest = [*map(self._firmest_after, terms)]
        if firmest != self.firmest:
            self._check_turns(firmest)
        self.terms = terms
        self.firmest = firmest

    def _firmest_after(self, terms: Terms) -> str:
        if terms.limp:
            return RELEASE
        if "kp" not in self.driver.inputs or terms.kp or terms.feedforward or (terms.speed and terms.kd):
            return HOLD
        return DAMP if terms.kd else RELEASE

    def _check_turns(self, firmest: Sequence[str]) -> None:
        """Refuse to wake a servo that was moved across the end of its count: it would go the long way round."""
        if not (self.driver.wraps and self.driver.mode == POSITION):
            return
        low, high = self.driver.span
        for i in self.indices:
            if self.firmest[i] == RELEASE != firmest[i] and not low - 1e-9 <= self.positions[i] <= high + 1e-9:
                found = f"{self.named([i])} was moved past the end of its servo's count while it was limp"
                raise Fault(f"{found}, so it would swing right round. Move it well inside its range.")

    def soften_stops(self) -> None:
        """Leave a limp joint limp, and a damped one damped, whatever firmer stop it has declared."""
        self.stops = [max(pair, key=STOPS.index) for pair in zip(self.stops, self.firmest, strict=True)]

    def trouble(self, now: float) -> str:
        found = super().trouble(now)
        driver = self.driver
        if not found and driver.driving and (driver.went_off or False in driver.enabled):
            off = self.named(i for i, on in enumerate(driver.enabled) if on is False or i in driver.went_off)
            return f"{off} stopped driving by itself. Check its supply and its own limits"
        return found

    def stop_of(self, i: int) -> Stop:
        return Stop(RELEASE) if self.stops[i] == RELEASE else self.driver.stops[self.driver.mode][self.stops[i]]

    def unheard_stop(self, i: int) -> Stop:
        """What takes the place of a stop that needs the joint's position."""
        driver = self.driver
        if driver.mode in driver.unheard_stops:
            return driver.unheard_stops[driver.mode]
        if driver.mode == POSITION:
            return self.stop_of(i)
        damp = driver.stops[driver.mode].get(DAMP, Stop(RELEASE))
        return Stop(RELEASE) if damp.by == TORQUE else damp

    def effort_limit(self, i: int) -> float:
        return self.driver.effort_limits[i] * abs(self.scales[i])

    def aims(self) -> list[float]:
        """Each device's last goal, or its position if it has none."""
        if self.driver.mode != POSITION or not self.sent:
            return self.positions
        goals = [goal for _, goal in self.sent]
        return [*map(self._plain_goal, self.indices, goals)] if self.terms else goals

    def _plain_goal(self, i: int, goal: float) -> float:
        """The goal at which a hold, with the full kp and no feedforward, exerts the torque of the last command."""
        axis = self.driver.axes[i]
        terms = self.terms[i]
        if math.isnan(axis.kp):
            return goal
        at = self.positions[i]
        plain = at + (terms.kp * (goal - at) + terms.feedforward) / axis.kp
        return clip_widened(plain, axis.min, axis.max, goal)

    def anchor(self, i: int) -> float:
        """Where to hold: at the last goal, so that a load sags no further, unless the joint is seen to be off it."""
        goal = self.aims()[i]
        at = self.positions[i]
        off_goal = self.fresh[i] and abs(goal - at) > FOLLOWING * abs(self.scales[i])
        return at if off_goal and not self._carries_load(i) else goal

    def _carries_load(self, i: int) -> bool:
        """Whether it stands still under a torque that its drive can bear. Any other goal would set it moving."""
        _, velocity, effort = self.readings[i] or (0.0, 0.0, 0.0)
        return abs(velocity) < SLOWEST_MEASURED and 0 < abs(effort) < SATURATED * self.effort_limit(i)
