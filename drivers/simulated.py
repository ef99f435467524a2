"""The stand-in for real servos in a `sim` rig."""

from __future__ import annotations

from collections.abc import Mapping

from ..runtime import Elements, Flag, Input, Invalid, Output, State
from ..runtime.netlist import Actuators
from .joints import FEEDFORWARD, KD, KP, SPEED, Joints, clip


class _PlantInputs(Actuators):
    """Declared apart, so that a list under `in` gives u, q and v before the optional inputs of `Joints`."""

    u = vars(Joints)["u"]
    q = Input("n", default=0, unit="rad", doc="The joints' positions. Unwired: those of the plant that it drives.")
    v = Input("n", default=0, unit="rad/s", doc="Their speeds, likewise.")


class SimulatedServos(Joints, _PlantInputs):
    """Simulated servos, with the ports and limits of real ones. Wire the block, or its `torque`, to the plant.

    applied[k] = u[k], within the limits that docs/hardware.md gives for each mode
    torque[k] = feedforward + kp (applied - q) + kd (speed - v)  in position mode,
                kd (applied - v)  in velocity mode,  applied  in torque mode,
                within +-max_effort, and 0 while limp

    Name it like the real block of another rig, and `--emulate` puts that
    block's emulator in its place. `stop` has no effect here.
    """

    exerted = Input("n", default=0, unit="N m", doc="The torque as the plant reports it, to give as `effort`.")
    position = Output("n", unit="rad", needs=("q",), doc="As measured.")
    velocity = Output("n", unit="rad/s", needs=("v",), doc="As measured.")
    effort = Output("n", unit="N m", needs=("exerted",), doc="The torque of the tick before.")
    torque = Output("n", unit="N m", doc="What the motors exert.")
    loop = Output("n", 4, beside="torque", doc="For a plant that closes the loop itself: torque, kp, kd and limit.")
    late_feedback = Flag(default=False, doc="Measurements are a tick old, as from drives that only answer commands.")
    old_q = State("n")
    old_v = State("n")
    old_torque = State("n")

    def input_elements(self) -> Mapping[str, Elements]:
        elements = super().input_elements()
        return {**elements, **dict.fromkeys(("q", "v", "exerted"), elements["u"]._replace(among_others=True))}

    def setup(self) -> None:
        needed = ("q", "v") if "u" in self.wired else ("q",)
        if missing := [port for port in needed if port not in self.wired]:
            cure = f"name it in a plant's `in`, or wire {' and '.join(missing)}"
            if hasattr(self, "port"):
                raise Invalid(f"has no `port`, and no plant. For real servos add `port`; to simulate them, {cure}.")
            raise Invalid(f"has no plant to read. Either {cure}.")
        super().setup()
        self.effort_limit = self.max_effort
        self.plant_reports = "exerted" in self.wired
        if self.driven and (gains := self.missing_gains(self.mode)):
            raise Invalid(f"in {self.mode} mode the servo's own loop needs {gains}. Add it.")

    def output(self) -> None:
        late = self.late_feedback and self.tick > 0
        for i in range(len(self.q)):
            q, v = self.q[i], self.v[i]
            self.position[i], self.velocity[i] = (self.old_q[i], self.old_v[i]) if late else (q, v)
            self.effort[i] = self.exerted[i] if self.plant_reports else self.old_torque[i]
            self.applied[i] = self.limited(i) if self.driven else 0.0
            self.limit_terms(i)
            demand = self.demand(i)
            most = self.max_effort[i] if self.driven else 0.0
            self.torque[i] = clip(demand, -most, most)
            self.loop[i, 0] = demand
            self.loop[i, 1] = self.stiffness(i) if self.driven else 0.0
            self.loop[i, 2] = self.terms[i, KD] if self.driven and not self.by_torque else 0.0
            self.loop[i, 3] = most

    def stiffness(self, i: int) -> float:
        return self.terms[i, KP] if self.by_position else 0.0

    def demand(self, i: int) -> float:
        """The torque that a joint's loop asks for, before its limit."""
        if self.by_torque or not self.driven:
            return self.applied[i]
        if not self.by_position:
            return self.terms[i, KD] * (self.applied[i] - self.v[i])
        spring = self.terms[i, KP] * (self.applied[i] - self.q[i])
        return self.terms[i, FEEDFORWARD] + spring + self.terms[i, KD] * (self.terms[i, SPEED] - self.v[i])

    def check(self) -> None:
        if self.driven:
            self.check_limits()

    def update(self) -> None:
        self.advance()

    def advance(self) -> None:
        self.remember(True)
        self.old_torque = self.torque
        self.old_q, self.old_v = self.q, self.v
