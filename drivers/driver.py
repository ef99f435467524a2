"""What a protocol supplies. docs/writing-a-driver.md walks through one.

A driver speaks for the devices of one block, in SI units at each device's own shaft. Signs, gears, limits, staleness
and the order of enabling and stopping are none of its business.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from .buses import Bus
from .links import Port

MODES = POSITION, VELOCITY, TORQUE = "position", "velocity", "torque"
STOPS = HOLD, DAMP, RELEASE = "hold", "damp", "release"
# What a stop may give way to. To stay, a device holds wherever it finds itself. To brake, it shorts its windings.
STAY, BRAKE = "stay", "brake"


class Setpoint(NamedTuple):
    """A command for one device: one of the MODES with its value, or DAMP, STAY, BRAKE or RELEASE."""

    kind: str
    value: float = 0.0


class Terms(NamedTuple):
    """What goes with a setpoint: torque = feedforward + kp (setpoint - q) + kd (speed - v), or none if `limp`.

    Each is within the joint's limits, and is named after the block's input. A gain that the graph does not give is 0.
    """

    speed: float
    feedforward: float
    kp: float
    kd: float
    limp: float


class Stop(NamedTuple):
    """How a protocol takes a stop.

    `by` is the kind of setpoint: POSITION to stay where it is, VELOCITY of zero, the drive's own DAMP, TORQUE from a
    PD loop on the host, STAY, BRAKE or RELEASE. A `live` stop lasts only while a host goes on sending it.
    """

    by: str
    live: bool = False


class Axis(NamedTuple):
    """One actuator's limits and gains, at the device's shaft. A wired gain is its greatest, and one not given NaN."""

    min: float = -math.inf
    max: float = math.inf
    max_speed: float = math.inf
    max_effort: float = math.inf
    kp: float = math.nan
    kd: float = math.nan


class Found(NamedTuple):
    """A device that a scan found. `keys` are what a rig must say of it, beside its id."""

    id: int
    model: str
    position: float | None
    keys: Mapping[str, Any] = {}
    remark: str = ""


class Driver:
    """The base of a driver, which reads devices or a sensor's channels. It is pickled without its `bus`.

    Attributes
    ----------
    feedback
        "polled": `ask` is called in each tick, and the answer awaited. "streamed": devices report by themselves.
        "replied": they answer each command, so the graph sees their state one tick late.
    samples
        What `decode` has heard from each since the last tick, or None: (position, velocity, effort), or one value.
    faults
        What each reports as wrong with it, in a few words, or "".
    reading_hazard
        If `ask` cannot help moving or releasing a device, a sentence that says how. The operator is then asked first.
    answers_within
        The seconds for which a polled device is asked before it is taken to be missing.
    """

    feedback: Literal["polled", "streamed", "replied"] = "polled"
    speeds: ClassVar[Sequence[int]] = ()  # that the devices can be set to
    shared: Collection[Hashable] = ()  # those of its `addresses` that other blocks of its protocol may use too
    reading_hazard = ""
    answers_within = 0.5
    bus: Bus

    def __init__(self, port: Port, count: int) -> None:
        self.port = port
        self.indices = range(count)
        self.samples: list[tuple[float, ...] | None] = [None] * count
        self.faults = [""] * count

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "bus"}

    def decode(self, frame: Any) -> None:
        """Take a CAN frame or the next bytes of the stream, which may be anyone's or garbage. It never raises."""
        raise NotImplementedError

    def ask(self) -> None:
        """Request a sample from each device, without waiting. It must not enable, move or release one."""

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        """How long the driver's traffic keeps the bus busy in a tick of `dt`."""
        raise NotImplementedError

    def addresses(self) -> Collection[Hashable]:
        """The ids on the bus that these devices use, and that no other block may use too."""
        return ()

    def label(self, index: int) -> str:
        """How the protocol knows a device, like "id 3"."""
        return ""

    def inspect(self) -> None:
        """Read what must be known before a sample can be trusted, and change nothing. Raise `Refusal` if it is wrong.

        Every device has answered by now.
        """

    def delays(self) -> str:
        """What `inspect` found that slows the bus, and its cure."""
        return ""

    def leave(self) -> None:
        """Put back the settings that were changed, as far as the stop allows. It may wait, and raise `Refusal`.

        It is the last call before the bus closes, also after a run that only read or that never started.
        """

    def firmware(self) -> type | None:
        """The `Firmware` class that emulates these devices. Those of the built-in drivers are found without it."""
        return None

    @classmethod
    def scan(cls, port: Port) -> list[Found]:
        """Open the port at its speed and list the devices. It enables nothing."""
        raise NotImplementedError


class Refusal(Exception):
    """A device's state or setting that the user must mend. The message follows the device's name."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


class Drives(Driver):
    """The base of a driver that commands actuators as well as reading them.

    Attributes
    ----------
    stops
        For each mode that the protocol has, the stops that are possible in it.
    unheard_stops
        For a mode, the stop of a device that may still obey but is not heard, so that its position is unknown. Left
        out, it keeps its last goal in position mode. In the others it damps by itself if it can, or else is released.
    last_resort
        The stop that uses no feedback, not even in the device, for a joint that its own stop does not bring to rest.
    effort_limits
        The torque to which each keeps: its max_effort, unless `configure` has found that it stores a lower limit.
    left_behind
        What stays changed in a device that is not released, in words that follow the block's name.
    span
        The positions that the device can be sent to or report, where those are bounded.
    wraps
        The period at which its reported position repeats, or 0.
    enabled
        Whether each is driving, as `decode` or `enable` last found, or None where the protocol does not say.
    went_off
        Those that were seen to go off while they were driven. A command may have enabled one again since.
    watchdog
        The time after which a device that hears no command should stop by itself.
    inputs
        The fields of `Terms` that the graph uses. If there are any, each tick calls `command_with`.
    driving
        True from the first command on, and in the guardian.
    """

    stops: Mapping[str, Mapping[str, Stop]]
    unheard_stops: Mapping[str, Stop] = {}
    last_resort = Stop(RELEASE)
    left_behind = ""
    span: tuple[float, float] = (-math.inf, math.inf)
    wraps: float = 0.0
    inputs: Collection[str] = ()

    def __init__(self, port: Port, ids: Sequence[int], mode: str, axes: Sequence[Axis], watchdog: float) -> None:
        super().__init__(port, len(ids))
        self.ids = list(ids)
        self.mode = mode
        self.axes = list(axes)
        self.watchdog = watchdog
        self.enabled: list[bool | None] = [None] * len(ids)
        self.went_off: set[int] = set()
        self.effort_limits = [axis.max_effort for axis in axes]
        self.driving = False

    def addresses(self) -> Collection[Hashable]:
        return [f"id {number}" for number in self.ids]

    def label(self, index: int) -> str:
        return f"id {self.ids[index]}"

    def note_enabled(self, index: int, enabled: bool) -> None:
        """Record whether a device is driving, and remember one that has gone off by itself."""
        if self.driving and self.enabled[index] and not enabled:
            self.went_off.add(index)
        self.enabled[index] = enabled

    def faulted(self) -> list[int]:
        return [i for i, fault in enumerate(self.faults) if fault]

    def clear_faults(self) -> None:
        """Reset the devices that report a fault. Only the operator asks for this."""

    def configure(self) -> None:
        """Set the mode, and the devices' own limits, after reading them. It may not release a load: raise `Refusal`."""

    def command(self, setpoints: Sequence[Setpoint]) -> None:
        """Send a setpoint to each device, without waiting. RELEASE disables it; no other may enable it."""
        raise NotImplementedError

    def command_with(self, setpoints: Sequence[Setpoint], terms: Sequence[Terms]) -> None:
        """Like `command`, with the terms that the block `takes`. The whole torque must stay within max_effort."""
        raise NotImplementedError

    def enable(self, setpoints: Sequence[Setpoint]) -> None:
        """Overwrite the old setpoints with these, arm the watchdogs, then enable. Commands follow at once."""
        raise NotImplementedError

    def halt(self, setpoints: Sequence[Setpoint]) -> None:
        """Like `command`, for a stop: one that is not `live` must outlast the host.

        It is called many times, and a device's setpoint changes when its stop gives way to another.
        """
        self.command(setpoints)

    def halted(self, setpoints: Sequence[Setpoint]) -> list[bool]:
        """Whether each device shows that it has taken its stop. `samples` holds what has come since `halt`."""
        return [
            sample is not None and enabled in (None, setpoint.kind != RELEASE)
            for sample, enabled, setpoint in zip(self.samples, self.enabled, setpoints, strict=True)
        ]
