"""The stand-in for real servos in a `sim` rig."""

from __future__ import annotations

import numpy as np

from ..runtime import Flag, Input, Invalid, Output, State
from .driver import POSITION, TORQUE
from .joints import Joints, clip


class SimulatedServos(Joints):
    """Simulated servos, with the ports and limits of real ones. Wire `torque` to the plant.

    applied[k] = u[k], within the limits that docs/hardware.md gives for each mode
    torque[k] = kp (applied - q) - kd v  in position mode,
                kd (applied - v)  in velocity mode,  applied  in torque mode,
                within +-max_effort

    Name it like the real block of another rig, and `--emulate` puts that
    block's emulator in its place. `stop` has no effect here.
    """

    q = Input("n", unit="rad", doc="The plant's joint positions.")
    v = Input("n", unit="rad/s", doc="The plant's joint speeds.")
    position = Output("n", unit="rad", needs=("q",), doc="As measured.")
    velocity = Output("n", unit="rad/s", needs=("v",), doc="As measured.")
    effort = Output("n", unit="N m", needs=(), doc="The torque of the tick before.")
    torque = Output("n", unit="N m", doc="What the motors exert.")
    late_feedback = Flag(default=False, doc="Measurements are a tick old, as from drives that only answer commands.")
    old_q = State("n")
    old_v = State("n")
    old_torque = State("n")

    def setup(self) -> None:
        super().setup()
        self.effort_limit = self.max_effort
        needed = {POSITION: ("kp", "kd"), TORQUE: ()}.get(self.mode, ("kd",)) if self.driven else ()
        if missing := [name for name in needed if name not in self.given]:
            raise Invalid(f"in {self.mode} mode the servo's own loop needs {' and '.join(missing)}. Add it.")
        for name in {"kp", "kd"} - set(self.given):
            setattr(self, name, np.zeros(len(self.joints)))

    def output(self) -> None:
        late = self.late_feedback and self.tick > 0
        for i in range(len(self.q)):
            q, v = self.q[i], self.v[i]
            self.position[i], self.velocity[i] = (self.old_q[i], self.old_v[i]) if late else (q, v)
            self.effort[i] = self.old_torque[i]
            self.applied[i] = u = self.limited(i) if self.driven else 0.0
            torque = self.kp[i] * (u - q) - self.kd[i] * v if self.by_position else self.kd[i] * (u - v)
            torque = u if self.by_torque or not self.driven else torque
            self.torque[i] = clip(torque, -self.max_effort[i], self.max_effort[i])

    def check(self) -> None:
        if self.driven:
            self.keep_within_limits()

    def update(self) -> None:
        self.remember(True)
        self.old_torque = self.torque
        self.old_q, self.old_v = self.q, self.v
