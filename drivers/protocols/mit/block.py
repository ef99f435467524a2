"""The block for drives that speak the MIT mini-cheetah protocol: Damiao, and CubeMars AK."""

from __future__ import annotations

from ....runtime import Invalid, Param, Text
from ...blocks import Servos
from ...driver import Axis, Terms
from . import codec
from .codec import MitLayout
from .cubemars import CubeMars
from .damiao import Damiao
from .drives import MitDrives

MAKERS: dict[str, type[MitDrives]] = {"damiao": Damiao, "cubemars": CubeMars}


class Mit(Servos):
    """Damiao or CubeMars drives on CAN, in their MIT mode. Their feedback is a tick old.

    torque = feedforward + kp (applied - q) + kd (speed - v)  in position mode,
             kd (applied - v)  in velocity mode,  applied  in torque mode

    The drive closes that loop. Each command's gains and feedforward are lowered
    as far as the measured q and v need, to keep within +-max_effort. See docs/can.md.
    """

    bitrate = Param(default=1_000_000, integer=True, above=0, unit="1/s", doc="Of the bus, in bit/s.")
    data_bitrate = Param(
        default=None, integer=True, above=0, unit="1/s", doc="For a Damiao on CAN FD: of the data, in bit/s."
    )
    maker = Text(default="damiao", choices=tuple(MAKERS), doc="Whose drives they are.")
    ranges = Param(
        "kinds",
        3,
        default=None,
        above=0,
        doc="[[rad, rad/s, N m]] at which the fields end: one row, or one for each joint. A Damiao tells its own.",
    )
    reply_ids = Param(
        "n",
        default=None,
        spread=True,
        integer=True,
        min=0,
        max=codec.SERVICE_ID - 1,
        doc="The CAN id on which each answers. Left out: 0x10 + id on a Damiao, and 0 or its own id on a CubeMars.",
    )
    scanner = Damiao
    takes = Terms._fields
    answers_late = True

    @property
    def id_range(self) -> range:  # pyright: ignore[reportIncompatibleVariableOverride]
        return MAKERS[self.maker].id_range

    def drives(self, axes: list[Axis], watchdog: float) -> MitDrives:
        ids = self.ids.tolist()
        replies = [] if self.reply_ids is None else self.reply_ids.tolist()
        for i, reply in enumerate(replies):
            if reply in ids[:i] + ids[i + 1 :]:
                message = f"{self.joints[i]} answers on {reply}, which another drive would take as a command."
                raise Invalid(f"{message} Give it a reply id that is no drive's id.", param="reply_ids")
        common = self.wire, ids, self.mode, axes, watchdog
        driver = MAKERS[self.maker](*common, stated=self._layouts(), reply_ids=[[reply] for reply in replies])
        for i, name in enumerate(self.joints):
            self._check_gains(name, axes[i], self.stop[i])
            if self.driven and driver.stated and (misfit := driver.misfit(i)):
                raise Invalid(f"{name} {misfit}", param="ranges")
        return driver

    def _layouts(self) -> list[MitLayout]:
        rows = [] if self.ranges is None else self.ranges.tolist()
        size = len(self.joints)
        if not rows and self.maker != "damiao":
            cure = "Add those of its firmware, like `ranges: [[12.5, 50, 18]]` in rad, rad/s and N m."
            raise Invalid(f"a CubeMars drive does not tell the ranges of its fields. {cure}", param="maker")
        if len(rows) not in (0, 1, size):
            raise Invalid(f"found {len(rows)} rows for {size} joints. Give one, or one for each.", param="ranges")
        return [*map(MitLayout, rows * size if len(rows) == 1 else rows)]

    def _check_gains(self, name: str, axis: Axis, stop: str) -> None:
        for use, words in ((self.mode, f"in {self.mode} mode"), (stop, f"to {stop} at a stop")):
            if self.driven and (missing := self.missing_gains(use)):
                raise Invalid(f"{name} needs {missing} {words}, as the drive stores no gains. Add each.")
        for gain, value, field in (("kp", axis.kp, codec.KP), ("kd", axis.kd, codec.KD)):
            if value < field.step or value > field.high:
                key = f"max_{gain}" if gain in self.wired else gain
                found = f"{name} has a {key} of {value:.4g} at the drive"
                raise Invalid(f"{found}. Keep it from {field.step:.3g} to {field.high:g}.", param=key)
