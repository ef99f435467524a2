"""One axis's quickest way to rest at a goal, within limits of speed, acceleration and jerk.

It pushes towards its top speed for a time, as hard as it may, and then brakes as hard as it may.
A longer push ends further on and later, so one search finds the push for a distance or for a duration.
"""

from __future__ import annotations

import math

Motion = tuple[float, float, float]  # position, velocity and acceleration
Limits = tuple[float, float, float]  # speed, acceleration and jerk
# A change to a steady velocity: that velocity, the peak acceleration, and the times to reach, hold and leave the peak.
Ramp = tuple[float, float, float, float, float]

# The search for a push ends within this share of the distance or duration, and within so many steps.
PRECISION, MOST_STEPS = 1e-12, 100


def settled_velocity(motion: Motion, limits: Limits) -> float:
    """The velocity that is left once the acceleration has been brought to 0."""
    _, v, a = motion
    return v + a * abs(a) / (2 * limits[2])


def ramp_to(velocity: float, motion: Motion, limits: Limits) -> Ramp:
    """The quickest change to a steady velocity."""
    _, v, a = motion
    _, most, jerk = limits
    sign = math.copysign(1.0, velocity - settled_velocity(motion, limits))
    unlimited = math.sqrt(max(sign * jerk * (velocity - v) + a * a / 2, 0.0))
    peak = sign * min(unlimited, most)
    rise = abs(peak - a) / jerk
    fall = abs(peak) / jerk
    left = velocity - v - rise * (a + peak) / 2 - fall * peak / 2
    hold = max(left / peak, 0.0) if unlimited > most else 0.0
    return velocity, peak, rise, hold, fall


def length(ramp: Ramp) -> float:
    return ramp[2] + ramp[3] + ramp[4]


def advance(motion: Motion, jerk: float, t: float) -> Motion:
    """The motion after a time at constant jerk."""
    p, v, a = motion
    return p + t * (v + t * (a / 2 + t * jerk * (1 / 6))), v + t * (a + t * jerk / 2), a + t * jerk


def follow(ramp: Ramp, motion: Motion, limits: Limits, t: float) -> Motion:
    """The motion at a time t into a ramp, or into the cruise after it."""
    velocity, peak, rise, hold, fall = ramp
    motion = advance(motion, math.copysign(limits[2], peak - motion[2]), min(t, rise))
    if t > rise:
        motion = advance(motion, 0.0, min(t - rise, hold))
    if t > rise + hold:
        motion = advance(motion, -math.copysign(limits[2], peak), min(t - rise - hold, fall))
    if t >= length(ramp):
        motion = (motion[0] + velocity * (t - length(ramp)), velocity, 0.0)
    return motion


def end_of_braking(motion: Motion, limits: Limits) -> tuple[float, float]:
    """Where braking ends, and how long it takes."""
    braking = ramp_to(0.0, motion, limits)
    return follow(braking, motion, limits, length(braking))[0], length(braking)


def follow_push(push: float, motion: Motion, limits: Limits, t: float) -> Motion:
    """The motion at a time t into a push and the stop after it. A push is its time, with its direction's sign."""
    if push != 0:
        motion = follow(ramp_to(math.copysign(limits[0], push), motion, limits), motion, limits, min(t, abs(push)))
    if t > abs(push):
        motion = follow(ramp_to(0.0, motion, limits), motion, limits, t - abs(push))
    return motion


def end_of_push(push: float, motion: Motion, limits: Limits) -> tuple[float, float]:
    """Where and when a push and the stop after it end."""
    position, braking = end_of_braking(follow_push(push, motion, limits, abs(push)), limits)
    return position, abs(push) + braking


def shortest_push(motion: Motion, goal: float, duration: float, limits: Limits) -> float:
    """The shortest push that ends at or past the goal, and no sooner than `duration`, by the Illinois method."""
    position, time = end_of_braking(motion, limits)
    gap = goal - position
    if gap == 0:
        return 0.0
    sign = math.copysign(1.0, gap)
    ramp = ramp_to(sign * limits[0], motion, limits)
    low, below = 0.0, -1.0
    high = length(ramp)
    position, time = end_of_push(sign * high, motion, limits)
    cruise = max(sign * (goal - position) / limits[0], duration - time)
    if cruise >= 0:
        return sign * (high + cruise)
    above = excess((position - goal) / gap, time, duration)
    last = 0.0
    for _ in range(MOST_STEPS):
        push = low + (high - low) * below / (below - above)
        if low == 0:
            push = max(push, high / 8)  # a tiny move would otherwise be crept up on
        position, braking = end_of_braking(follow(ramp, motion, limits, push), limits)
        found = excess((position - goal) / gap, push + braking, duration)
        if abs(found) <= PRECISION or high - low <= PRECISION * high:
            return sign * push
        if found > 0:
            high, above = push, found
            below *= 0.5 if last > 0 else 1.0
        else:
            low, below = push, found
            above *= 0.5 if last < 0 else 1.0
        last = found
    return sign * high


def excess(past_goal: float, time: float, duration: float) -> float:
    """The share by which a push is more than enough, for both the distance and any duration."""
    return min(past_goal, time / duration - 1) if duration > 0 else past_goal


def can_stop_before(goal: float, motion: Motion, limits: Limits) -> bool:
    """Whether braking keeps within the speed limit, and ends on the way to the goal without turning round."""
    settled = settled_velocity(motion, limits)
    end, _ = end_of_braking(motion, limits)
    steady = abs(settled) <= limits[0] * (1 + PRECISION) and settled * motion[1] >= 0
    return steady and min(motion[0], goal) <= end <= max(motion[0], goal)
