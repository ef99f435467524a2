"""The laws of a serial servo's own loops, for its driver, its emulator and its simulation."""

from __future__ import annotations

from ...joints import clip, clip_widened

# The velocity loop's integral gain over its proportional one, in 1/s, where the rig gives no kp.
INTEGRAL_RATE = 10.0


def shifted_goal(goal: float, shift: float, low: float, high: float) -> float:
    """The goal, shifted within the joint's range so that the servo's own spring gives a feedforward torque."""
    return clip_widened(goal + shift, low, high, goal)


def integral_gain(kp: float, kd: float) -> float:
    """The velocity loop's integral gain. The integral of a speed is a position, so this is a stiffness."""
    return kp if kp != 0 else INTEGRAL_RATE * kd


def integrated(aim: float, position: float, gain: float, limit: float) -> float:
    """The integral of the goal speed, wound up no further from the position than the output can follow."""
    slack = limit / gain if gain != 0 else 0.0
    return clip(aim, position - slack, position + slack)
