"""Sensors and drives on CAN that a DBC file describes. docs/dbc.md is their manual."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ....runtime import File, Param, Text, Texts
from ....runtime.authoring import REQUIRED
from ....runtime.units import Unit, show
from ...blocks import OnWire, Sensors, Servos
from ...driver import Axis, Driver, Drives
from .driver import DbcDrives, DbcListener
from .layout import CommandPart
from .reading import READ, SENT, Reading, ServoReading, blaming
from .settings import Assignments, Frames, Roles, SignalList, Steps, Watchdog
from .signal import DbcSignal


class DbcBlock(OnWire):
    dbc = File(doc="The DBC file.")
    bitrate = Param(default=1_000_000, integer=True, above=0, doc="Of the bus, in bit/s.")
    data_bitrate = Param(default=None, integer=True, above=0, doc="Of the data of CAN FD frames, in bit/s.")
    sync = Text(default=None, doc="A message to send in each tick, which the devices answer. Left out, they stream.")
    cycle = Param(default=None, min=1e-5, unit="s", doc="The period at which they stream. Left out: the DBC's.")
    units = Assignments(default={}, doc="By signal, what one of its units is, in place of what the DBC says.")
    healthy = Assignments(default={}, doc="Signals that are read, with their values. Any other value is a fault.")
    counters = Texts(default=[], doc="Rolling counters. One that is sent counts up, and one that is read must change.")
    constants = Assignments(default={}, doc="The values of the other signals in messages that are sent.")
    wake = Frames(False, doc="Frames like 000#0101, sent until all have answered. They must enable nothing.")


class DbcSensor(DbcBlock, Sensors):
    """Signals on a CAN bus, as a DBC file describes them.

    y[k][i] = sign si(factor raw + dbc_offset) + offset,  from the newest frame

    si converts the DBC's unit. A frame that is short, repeats its counter or
    holds a value outside the signal's range is no sample. docs/dbc.md has
    examples.
    """

    signals = SignalList("n", default=REQUIRED, doc="The channels, each as MESSAGE.SIGNAL.")

    def channel_units(self) -> Mapping[str, str]:
        names = [key.partition(".")[2] for key in self.signals]
        names = names if len(set(names)) == len(names) else [key.replace(".", "_") for key in self.signals]
        units = (show(unit) if unit else "" for _, unit in self._in_si(Reading(self)))
        return dict(zip(names, units, strict=True))

    def listener(self) -> Driver:
        reading = Reading(self)
        layout = reading.layout([CommandPart({"value": signal}) for signal, _ in self._in_si(reading)])
        return DbcListener(self.wire, layout, self.timeout, self.dt)

    def _in_si(self, reading: Reading) -> list[tuple[DbcSignal, Unit | None]]:
        with blaming("signals"):
            return [reading.in_si(reading.dbc.signal(key)) for key in self.signals]


class DbcServos(DbcBlock, Servos):
    """Drives on a CAN bus, as a DBC file describes them.

    command = applied[k] at the device's shaft, in the DBC's unit and range
    torque = torque_constant current,  for a signal in amperes
    velocity = (position - the one before) / cycle,  if no signal has it

    A signal is named MESSAGE.SIGNAL, where <joint> and <id> stand for each
    joint's name and id. docs/dbc.md has examples, and what each stop does.
    """

    ids = Param("n", default=None, integer=True, min=0, doc="What <id> stands for. Left out: 1, 2, 3, ...")
    signals = Roles(
        ("command", *READ, *SENT),
        doc="The signal for `command` and `position`; also for `velocity` and `effort`, which are read, and for "
        "`max_speed`, `max_effort`, `kp` and `kd`, which are sent.",
    )
    torque_constant = Param("n", default=None, spread=True, above=0, unit="N m/A", doc="At the device's shaft.")
    enable = Steps(default=[], doc="The values that switch a drive on, or a list of such steps. The last stays.")
    release = Assignments(default={}, doc="The values that switch it off. Left out, in torque mode: no torque.")
    clear = Assignments(default={}, doc="The values that reset a fault, for --clear-faults.")
    enabled = Assignments(default={}, doc="Signals that are read, with the values that they have while it is on.")
    watchdog = Watchdog(default=None, doc="The drive's own: a time, the signal that sets it, or off. Assumed on.")
    startup = Frames(True, doc="Frames to send before enabling, each with the start of its answer: 601#2F.. -> 581#60.")
    id_range = range(2**29)

    def setup(self) -> None:
        self.ids = np.arange(1, len(self.joints) + 1) if self.ids is None else self.ids
        super().setup()

    def drives(self, axes: list[Axis], watchdog: float) -> Drives:
        layout = ServoReading(self).servo_layout(axes, watchdog)
        return DbcDrives(self.wire, layout, self.timeout, self.dt, self.ids.tolist(), self.mode, axes, watchdog)
