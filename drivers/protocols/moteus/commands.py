"""The commands for one moteus, each built once with its limits and with its value left open."""

from __future__ import annotations

import math
from struct import Struct
from typing import NamedTuple

from ...driver import MODES, POSITION, STAY, TORQUE, VELOCITY, Axis
from . import codec
from .codec import FLOAT, INT8, WRITE

# In turns/s²: an acceleration limit that changes the control velocity within a few milliseconds.
PROMPT = 1000.0
_FLOAT = Struct("<f")
_NAN, _WHOLE = -128, 127  # as bytes


class StoredSettings(NamedTuple):
    """A drive's settings: its bounds in rad and its trajectory limits in turns, each NaN where it has none."""

    min: float = math.nan
    max: float = math.nan
    speed: float = math.nan
    acceleration: float = math.nan
    feeds_back_emf_forward: bool = False


class Template:
    """A command with one value left open. Every register that it omits goes back to its default.

    `limits` are the trajectory's: the speed and, if it is not the stored one, the acceleration.
    """

    def __init__(self, kind: str, max_effort: float, timeout: float, *limits: float) -> None:
        register = {POSITION: codec.GOAL_POSITION, TORQUE: codec.FEEDFORWARD}.get(kind, codec.GOAL_VELOCITY)
        self.scale = 1.0 if kind == TORQUE else 1 / math.tau
        self.start = codec.set_mode(codec.POSITION_MODE) + codec.head(WRITE, FLOAT, register, 1)
        parts = [(FLOAT, codec.MAX_TORQUE, [max_effort]), (FLOAT, codec.TIMEOUT, [timeout, *limits])]
        if kind != POSITION:
            parts.append((INT8, codec.GOAL_POSITION, [_NAN]))
        if kind in (VELOCITY, TORQUE):
            parts.append((INT8, codec.KP_SCALE, [0, _WHOLE if kind == VELOCITY else 0]))
            parts.append((INT8, codec.INTEGRAL_SCALE, [0]))
        self.end = b"".join(codec.subframe(WRITE, *part) for part in parts) + codec.QUERY
        if math.isnan(timeout):
            # Reading the timeout back tells the answer to a stop from that to the command before it.
            self.end += codec.head(codec.READ, FLOAT, codec.TIMEOUT, 1)
        elif kind == VELOCITY:
            self.end += codec.TRACKING

    def fill(self, value: float) -> bytes:
        return self.start + _FLOAT.pack(value * self.scale) + self.end


def softening(share: float) -> bytes:
    """What to add to a position command so that the drive uses only this share of its kp."""
    return codec.subframe(WRITE, INT8, codec.KP_SCALE, [round(share * _WHOLE)])


def feeding_forward(speed: float, torque: float, kp_scale: float, kd_scale: float) -> bytes:
    """What to add to a command so that it has this speed and torque, and these shares of the stored gains."""
    return codec.subframe(WRITE, FLOAT, codec.GOAL_VELOCITY, [speed / math.tau, torque, kp_scale, kd_scale])


class Commands:
    """The templates of one drive.

    Attributes
    ----------
    running
        By mode. They keep the stored acceleration limit.
    lasting
        By kind of stop. They have no watchdog, and brake as hard as max_effort allows.
    resuming
        For a velocity that follows a recapture, which has reset the control velocity.
    """

    def __init__(self, axis: Axis, watchdog: float, stored: StoredSettings) -> None:
        self.stored = stored
        effort = axis.max_effort
        speed = stored.speed if stored.speed < axis.max_speed / math.tau else axis.max_speed / math.tau
        # With no acceleration limit, a speed limit would turn each tick's small step into a pulse of torque.
        running_speed = math.nan if math.isnan(stored.speed) and math.isnan(stored.acceleration) else speed
        # That feedforward turns an acceleration which the shaft cannot follow into current past the limit.
        prompt = math.nan if stored.feeds_back_emf_forward or stored.acceleration > PROMPT else PROMPT
        self.running = {kind: Template(kind, effort, watchdog, running_speed) for kind in MODES}
        self.lasting = {kind: Template(kind, effort, math.nan, speed, prompt) for kind in (*MODES, STAY)}
        self.resuming = Template(VELOCITY, effort, watchdog, speed, prompt)
