"""One joint's stop: the declared one, and those that it gives way to."""

from __future__ import annotations

import math

from ..driver import DAMP, HOLD, POSITION, RELEASE, STAY, TORQUE, Setpoint, Stop
from ..joints import SATURATED, clip, clip_widened, measurable
from ..links import REPLY_ALLOWANCE
from ..rig import FOLLOWING, ServoGroup
from .motion import WINDOW, Motion

# How long a device gets to confirm, in seconds. Some report their state only ten times a second.
CONFIRMING = 0.3
# And how often it is listened for at least, in case the host stalls for that long.
LEAST_POLLS = 3
# How long a joint that is not at rest is watched, in seconds, unless it was to hold and is still slowing.
WATCHING = 2 * WINDOW + 0.05


class JointStop:
    """The stop that one joint is taking.

    Attributes
    ----------
    stop
        What it takes now: the `declared` stop, the one for a joint that is not heard, or the last resort.
    sent
        The last stop that was handed to its port, or None.
    runaway
        The speed at which its stop was given up for the last resort, or 0.
    began_at
        Its last known position as its stop began, or else the first one since, in the graph's terms.
    """

    def __init__(self, group: ServoGroup, index: int, now: float) -> None:
        self.group = group
        self.index = index
        self.stop = self.declared = group.stop_of(index)
        self.sent: Stop | None = None
        self.anchor = group.anchor(index)
        self.runaway = 0.0
        self.began_at = group.position(index)
        self._braking = group.driver.mode != POSITION
        self._received_at = group.received_at[index]
        self._begin(self.declared, now)

    @property
    def holds(self) -> bool:
        """Whether the joint is meant to stay still, as against sinking or dropping."""
        return self.group.stops[self.index] == HOLD and not self.runaway and self.stop.by not in (DAMP, RELEASE)

    @property
    def fault(self) -> str:
        return self.group.driver.faults[self.index]

    @property
    def is_off(self) -> bool:
        return self.group.driver.enabled[self.index] is False

    @property
    def is_silent(self) -> bool:
        """Whether its device has timed out. Only time spent listening counts, as the host may have stalled."""
        return self.group.collected_at - self.group.received_at[self.index] > self.group.timeout

    @property
    def is_in_force(self) -> bool:
        """Whether the device has confirmed the stop, and is still within reach if the stop needs a host."""
        return self.confirmed and not (self.stop.live and (self.is_silent or self.group.driver.bus.failed))

    def needs_sending(self, now: float) -> bool:
        """Whether to send the stop again.

        A device that stays silent may have lost its power, and a command could enable it as that returns.
        """
        safe = self.is_confirming(now) or not self.is_silent or self.stop.by == RELEASE
        return self.stop.live or (safe and not self.confirmed)

    def is_confirming(self, now: float) -> bool:
        return not self.confirmed and (now - self._given_at < CONFIRMING or self._polls < LEAST_POLLS)

    def is_settling(self, now: float) -> bool:
        if self.motion.at_rest or self.is_silent:
            return False
        meant_to_rest = self.group.stops[self.index] == HOLD
        return now - self._watched_since < WATCHING or (meant_to_rest and self.motion.slowing)

    def observe(self, now: float, halted: bool) -> None:
        """Take in what the group has just collected. `halted` is whether the device shows the stop that was sent."""
        group, i = self.group, self.index
        self._polls += 1
        reading = group.readings[i] if group.fresh[i] else None
        if reading and self._is_stale(now - self._received_at):
            self._take_up_again(now)
        elif halted and self.sent == self.stop:
            self.confirmed = True
        if not reading:
            return
        self._received_at = now
        if math.isnan(self.began_at):
            self.began_at = reading[0]
        self.motion.observe(now, *reading)
        may_be_off = self.is_off or (self.fault and group.driver.enabled[i] is None)
        if may_be_off and (self.holds or self.stop.live):
            self.confirmed = False
        faulted_limp = self.fault and reading[2] == 0
        if not (self.is_off or faulted_limp or self.stop.by == RELEASE):
            self._give_way_if_failing(now)
        if self._braking and self.holds and self.stop.by in (POSITION, TORQUE) and not self.motion.has_rested:
            self._hold_where_it_turns(now)

    def allow_for_silence(self, now: float) -> None:
        """Take the unheard stop if need be: no joint is driven to an old position, or by a loop that cannot see."""
        group = self.group
        if self.stop.by == TORQUE:
            unheard = self.is_silent or not group.readings[self.index]
        else:
            unheard = self.stop.by == POSITION and self._is_stale(now - group.received_at[self.index])
        if unheard and self.stop != (stop := group.unheard_stop(self.index)):
            self._begin(stop, now)

    def hand_over(self, now: float) -> None:
        """Prepare the stop for another process, which must have it confirmed again."""
        self._ask_again(now)
        if not self.is_silent:  # nobody has listened while the port changed hands
            self._received_at = self.group.received_at[self.index] = now

    def setpoint(self) -> Setpoint:
        group, i = self.group, self.index
        by = self.stop.by
        if by == POSITION:
            return Setpoint(by, clip(self.anchor, *group.driver.span))
        if by != TORQUE:
            return Setpoint(by)
        axis = group.driver.axes[i]
        position, velocity, _ = group.at_device(i, group.readings[i] or ())
        spring = axis.kp * (self.anchor - position) if self.holds else 0.0
        return Setpoint(by, clip(spring - axis.kd * velocity, -axis.max_effort, axis.max_effort))

    def _begin(self, stop: Stop, now: float) -> None:
        group, i = self.group, self.index
        self.stop = stop
        self._ask_again(now)
        self._watched_since = now
        self.motion = Motion(measurable(group.limits[i].max_speed), group.effort_limit(i))

    def _give_way_if_failing(self, now: float) -> None:
        motion = self.motion
        if self.runaway:
            if motion.keeps_racing:  # even the last resort seems to drive it
                self._begin(Stop(RELEASE), now)
        elif motion.runs_away or (self.holds and motion.keeps_racing):
            self.runaway = max(motion.speed, motion.speed_limit)
            self._begin(self.group.driver.last_resort, now)

    def _hold_where_it_turns(self, now: float) -> None:
        """Hold a joint that has braked with its full effort where it halts, or at the end of its range."""
        group, i = self.group, self.index
        _, velocity, effort = group.at_device(i, group.readings[i] or ())
        overshoot = group.positions[i] - self.anchor
        most = group.driver.effort_limits[i]
        if velocity * overshoot > 0 or abs(overshoot) < FOLLOWING * abs(group.scales[i]):
            return
        self._braking = False
        # The spring stays wound to that effort, which a load may need. With no kp, only the effort tells.
        axis = group.driver.axes[i]
        wound = 0.0 if math.isnan(axis.kp) else most / axis.kp
        overwound = abs(overshoot) > wound if wound else abs(effort) >= SATURATED * most
        if overwound:
            goal = group.positions[i] - math.copysign(wound, overshoot)
            self.anchor = clip_widened(goal, axis.min, axis.max, self.anchor)
            self._ask_again(now)

    def _ask_again(self, now: float) -> None:
        self.confirmed = False
        self._given_at = now
        self._polls = 0

    def _take_up_again(self, now: float) -> None:
        """Begin again with a joint that is heard after a silence, so that it is held where it now is."""
        self.anchor = self.group.anchor(self.index)
        resumes = self.declared.by == POSITION and self.stop.by not in (STAY, RELEASE) and not self.runaway
        self._begin(self.declared if resumes else self.stop, now)

    def _is_stale(self, age: float) -> bool:
        """Whether a reading of this age is no place to hold it. A goal ages slowly, and a drop would be worse."""
        group = self.group
        if self.confirmed or (self.motion.has_rested and not self.is_silent):
            return False
        may_wait = group.driver.mode == POSITION or self.declared.by != POSITION
        if may_wait or group.unheard_stop(self.index).by == RELEASE:
            return age > group.timeout
        return age > min(2 * group.dt + REPLY_ALLOWANCE, group.timeout)
