"""Sensors and drives on CAN that a DBC file describes. docs/dbc.md is their manual."""

from __future__ import annotations

from collections.abc import Mapping

from ....runtime.authoring import REQUIRED
from ....runtime.units import Unit, show_unit
from ...blocks import Sensors
from ...driver import Axis, Driver, Drives
from .driver import DbcDrives, DbcListener
from .layout import DeviceLayout
from .layout_builder import LayoutBuilder, ServoLayoutBuilder, about_param
from .params import DbcBlock, DbcServoBlock
from .settings import SignalList
from .signal import DbcSignal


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
        units = (show_unit(unit) if unit else "" for _, unit in self._in_si(LayoutBuilder(self)))
        return dict(zip(names, units, strict=True))

    def listener(self) -> Driver:
        builder = LayoutBuilder(self)
        layout = builder.layout([DeviceLayout({"value": signal}) for signal, _ in self._in_si(builder)])
        return DbcListener(self.wire, layout, self.timeout, self.dt)

    def _in_si(self, builder: LayoutBuilder) -> list[tuple[DbcSignal, Unit | None]]:
        with about_param("signals"):
            return [builder.in_si(builder.dbc.signal(key)) for key in self.signals]


class DbcServos(DbcServoBlock):
    """Drives on a CAN bus, as a DBC file describes them.

    command = applied[k] at the device's shaft, in the DBC's unit and range
    torque = torque_constant current,  for a signal in amperes
    velocity = (position - the one before) / cycle,  if no signal has it

    A signal is named MESSAGE.SIGNAL, where <joint> and <id> stand for each
    joint's name and id. docs/dbc.md has examples, and what each stop does.
    """

    def drives(self, axes: list[Axis], watchdog: float) -> Drives:
        layout = ServoLayoutBuilder(self).servo_layout(axes, watchdog)
        return DbcDrives(self.wire, layout, self.timeout, self.dt, self.ids.tolist(), self.mode, axes, watchdog)
