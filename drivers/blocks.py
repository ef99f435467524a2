"""What the blocks of all protocols share: real servos, and real sensors."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from ..runtime import Block, Flag, Fresh, Invalid, Output, Param, Signal, Text, Texts
from ..runtime.authoring import declaration
from ..runtime.netlist import Device
from ..runtime.units import compact, parse_unit
from .driver import POSITION, TORQUE, Axis, Driver, Drives, Terms
from .joints import Joints, show_range
from .links import Port
from .rig import DeviceGroup, Limits, ServoGroup, review
from .simulated import SimulatedServos

TIMEOUT = 0.1
# A device's own watchdog is the last resort, so it waits for the host and then the guardian to act.
WATCHDOG_TIMEOUTS = 3


class BusDevice(Device):
    """A block for devices on a port. A subclass declares `baud`, or `bitrate` and for CAN FD `data_bitrate`."""

    port = Text(doc="A serial port like /dev/ttyUSB0 or COM3, or a CAN bus like socketcan:can0.")
    timeout = Param(
        default=None,
        above=0,
        max=10,
        unit="s",
        doc="The silence that stops the run. Left out: 0.1 s, or 3 ticks if longer.",
    )
    sign = Param("n", default=1, spread=True, integer=True, min=-1, max=1, doc="-1 where the device counts backwards.")

    check_rig = staticmethod(review.check_rig)

    def group(self, name: str) -> DeviceGroup:
        """A new driver for these devices, with all that the host must know of them."""
        raise NotImplementedError

    def set_up_wire(self) -> None:
        """Check the port, signs and timeout, and set `wire` to the port with its speed."""
        given: dict[str, Any] = vars(self)
        self.wire = Port(self.port, given.get("baud") or given["bitrate"], given.get("data_bitrate") or 0)
        self.wire = self.wire._replace(name=":".join(self.wire.can or [self.port]))  # one spelling for one bus
        if bool(self.wire.can) != ("bitrate" in given):
            wanted = "a serial port, like /dev/ttyUSB0" if self.wire.can else "INTERFACE:CHANNEL, like socketcan:can0"
            raise Invalid(f"found the port {self.port!r}. Write it as {wanted}.", param="port")
        if not self.sign.all():
            raise Invalid("a sign is 1 or -1, but one is 0. Correct it.", param="sign")
        if self.timeout is not None and self.timeout < 2 * self.dt:
            message = f"a timeout of {self.timeout:g} s would pass between two ticks. Give at least {2 * self.dt:g} s."
            raise Invalid(message, param="timeout")
        self.timeout = self.timeout or max(TIMEOUT, 3 * self.dt)


class Servos(Joints, BusDevice):
    """A block for real servos. A subclass adds the protocol's parameters, and makes its driver in `drives`."""

    port = Text(default=None, doc="Like /dev/ttyUSB0, COM3 or socketcan:can0. Left out, the servos are simulated.")
    ids = Param("n", default=None, integer=True, min=0, doc="Each joint's id on the bus.")
    offset = Param("n", default=0, spread=True, unit="rad", doc="The joint's position where the device reads 0.")
    gear = Param("n", default=1, spread=True, above=0, doc="Turns of the device's shaft for one of the joint.")
    emulate = Texts(default=None, doc="For --emulate: the `sim` rig's position, velocity and torque signals.")
    terms = Output("n", len(Terms._fields), needs=Terms._fields, doc=vars(Joints)["terms"].doc)
    armed = Output(needs=(), external=True, doc="1 if commands are sent, and 0 in a read-only run.")
    effort_limit = Output(
        "n", unit="N m", needs=(), external=True, doc="max_effort, or a lower limit of the drive's; 0 unless armed."
    )
    skipped = Output(needs=(), external=True, doc="1 in a tick whose time had passed, so that nothing was sent.")
    new_position = Fresh("position")
    new_velocity = Fresh("velocity")
    new_effort = Fresh("effort")
    id_range: ClassVar[range]
    takes: ClassVar[Collection[str]] = ()
    answers_late: ClassVar[bool] = False
    """Its drives only answer commands, so that its simulation has `late_feedback`."""
    simulation: ClassVar[type[SimulatedServos]] = SimulatedServos
    """The base of what it is without a `port`."""

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        return cls if "port" in given else _simulated(cls)

    def drives(self, axes: list[Axis], watchdog: float) -> Drives:
        """The driver, on `self.wire`. It may raise `Invalid` for what the protocol cannot do."""
        raise NotImplementedError

    def setup(self) -> None:
        super().setup()
        self.set_up_wire()
        if self.ids is None:
            raise Invalid("needs the parameter ids. Add each joint's id on the bus.")
        for name, number in zip(self.joints, self.ids.tolist(), strict=True):
            if number not in self.id_range or np.count_nonzero(self.ids == number) > 1:
                valid = f"Give each joint its own, from {self.id_range[0]} to {self.id_range[-1]}."
                raise Invalid(f"{name} has the id {number}. {valid}", param="ids")
        driver = self.group("").driver
        if self.driven:
            self._check_stops(driver)
            self._check_span(driver)

    def group(self, name: str) -> ServoGroup:
        scales = self.sign * self.gear
        ends = np.sort([scales * (self.min - self.offset), scales * (self.max - self.offset)], axis=0)
        gains = [np.where(gain > 0, gain, math.nan) / self.gear**2 for gain in (self.max_kp, self.max_kd)]
        rows = np.column_stack([*ends, self.max_speed * self.gear, self.max_effort / self.gear, *gains])
        driver = self.drives([Axis(*row) for row in rows.tolist()], WATCHDOG_TIMEOUTS * self.timeout)
        driver.inputs = self.inputs
        limits = np.column_stack([self.min, self.max, self.max_speed, self.max_effort])
        return ServoGroup(
            name,
            self.joints,
            driver,
            scales=scales.tolist(),
            offsets=self.offset.tolist(),
            timeout=self.timeout,
            dt=self.dt,
            stops=self.stop if self.driven else (),
            limits=[Limits(*row) for row in limits.tolist()],
            leeway=self.leeway,
        )

    def output(self) -> None:
        for i in range(len(self.applied)):
            self.applied[i] = 0.0 if not self.driven else self.previous(i) if self.skipped else self.limited(i)
            self.limit_terms(i)

    def check(self) -> None:
        if self.armed:
            self.check_limits()

    def update(self) -> None:
        self.remember(not self.skipped)

    def _check_stops(self, driver: Drives) -> None:
        if self.mode not in driver.stops:
            raise Invalid(f"these devices have no {self.mode} mode. Use {' or '.join(driver.stops)}.", param="mode")
        possible = driver.stops[self.mode]
        for name, action in zip(self.joints, self.stop, strict=True):
            if action not in possible:
                cure = f"Set `stop` to {' or '.join(possible)}."
                raise Invalid(f"{name} cannot {action} in {self.mode} mode on this protocol. {cure}", param="stop")
            if possible[action].by == TORQUE and (missing := self.missing_gains(action)):
                cure = f"Add {missing}, or choose another `stop`."
                raise Invalid(f"to {action} {name} after the run, the host closes a loop around it. {cure}")

    def _check_span(self, driver: Drives) -> None:
        """Refuse a travel that the device cannot be sent over, or in which two positions would read alike."""
        low, high = driver.span
        for name, axis in zip(self.joints, driver.axes, strict=True):
            if (axis.min < low - 1e-9 or axis.max > high + 1e-9) and (self.mode == POSITION or not driver.wraps):
                found = f"{name} travels from {show_range(axis.min, axis.max)} deg at the device"
                cure = "Narrow min and max, correct offset, or remount it."
                raise Invalid(f"{found}, which counts only from {show_range(low, high)}. {cure}", param="min")
            if 0 < driver.wraps < axis.max - axis.min and (math.isfinite(axis.min) or math.isfinite(axis.max)):
                found = f"{name} travels more than a turn of its device, which cannot tell which turn it starts in"
                raise Invalid(f"{found}. Narrow min and max, or for a wheel give -.inf and .inf.", param="min")


@cache
def _simulated(servos: type[Servos]) -> type[SimulatedServos]:
    """The simulation of a protocol's block. It has the same parameters and takes the same inputs, but is no device."""
    shared = declaration(servos.simulation).fields
    fields = declaration(servos).fields
    own = {name: fields[name] for name in declaration(servos).settings if name in fields and name not in shared}
    members = {"takes": servos.takes, "late_feedback": Flag(default=servos.answers_late), "device": servos}
    return type(servos.__name__, (servos.simulation,), own | members | {"__module__": __name__})


class Sensors(BusDevice):
    """A block for real sensors. A subclass makes its driver in `listener`, and describes it in `channel_units`."""

    y = Output("n", external=True, doc="The channels, in SI units.")
    offset = Param("n", default=0, spread=True, unit="[y]", doc="What to add to each channel, after its sign.")
    emulate = Texts(default=None, doc="For --emulate: the `sim` rig's signals that make up y.")
    fresh = Fresh("y")

    def listener(self) -> Driver:
        """The driver, on `self.wire`. Its samples are in the units of `channel_units`."""
        raise NotImplementedError

    def channel_units(self) -> Mapping[str, str]:
        """Each channel's name, and the unit that the device sends it in, or "" if that is unknown."""
        raise NotImplementedError

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        channels = self.channel_units()
        units = tuple(parse_unit(unit)[1] if unit else None for unit in channels.values())
        return {"y": Signal((len(channels),), compact(units), (tuple(channels),))}

    def setup(self) -> None:
        self.set_up_wire()
        self.group("")  # making the driver checks the parameters

    def group(self, name: str) -> DeviceGroup:
        channels = self.channel_units()
        scales = self.sign / np.array([parse_unit(unit)[0] for unit in channels.values()])
        offsets = np.broadcast_to(self.offset, len(channels)).tolist()
        return DeviceGroup(name, tuple(channels), self.listener(), scales.tolist(), offsets, self.timeout, self.dt)
