"""The motors of a MuJoCo robot, and the loops that servos close around them. This module imports without MuJoCo."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...runtime import Fault, Handle, Input, State
from ...runtime.foreign import array_at, call
from .loads import Loads

# A joint chatters in a tick if its motor throws it back, changing its speed by THROW, in rad/s or m/s; or if its speed
# changes in each step by what would move it LEAP further in the next.
THROW, LEAP = 4.0, 0.1
# Such a tick counts 1 and any other counts -FORGIVEN, so that random torques do not add up to MOST_CHATTER.
FORGIVEN, MOST_CHATTER = 3.0, 40.0


class Drives(Loads):
    """Steps the robot under its controls, and notices a sampled loop that has gone unstable."""

    loop = Input("m", 4, default=0, beside="u", doc="The loops of the servos that feed u. It wires itself.")
    chatter = State(bookkeeping=True)  # by motor
    armature_at, inertia_at = (Handle() for _ in range(2))
    controls: Any
    substeps: int

    def set_up_controls(self, model: Any) -> None:
        from . import controls, stepper

        self.timestep = model.opt.timestep
        self.lead = controls.lag(model)
        self.first_control = stepper.start_of(model, "CTRL")
        self.driven = controls.chosen(model, self.controls)
        self.has_loops = "loop" in self.wired or "loop" in self.given
        given = self.given_signal("u")
        if given and self.has_loops and not self.controls:
            self.driven = controls.served(model, self.driven, given)
        if self.has_loops:
            controls.make_motors(model, self.driven)
        if given:
            controls.check_wire(model, self.driven, given)
        else:
            self.driven = self.driven[:0]
        self.motor, self.motor_position, self.motor_velocity, self.gear = controls.motors(model, self.driven)
        self.chatter = np.zeros(len(self.motor))
        self.own_armature = model.dof_armature.copy()
        self.own_inertia = model.dof_M0.copy()

    def reset(self) -> None:
        super().reset()
        joints = self.model.nv if self.has_loops else 0
        self.armature_at = self.stepper.setting("dof_armature", joints)
        self.inertia_at = self.stepper.setting("dof_M0", joints)

    def check_chatter(self) -> None:
        for i in range(len(self.chatter)):
            if self.chatter[i] >= MOST_CHATTER:
                raise Fault

    def drive(self) -> None:
        """Have MuJoCo take the steps of a tick."""
        row = self.row()
        for i in range(len(self.driven)):
            row[self.first_control + self.driven[i]] = self.u[i]
        self.mute_warnings()
        steps = self.substeps
        if self.has_loops:
            self.make_loops_implicit()
            self.close_loops()
            for _ in range(self.substeps - 1):
                self.raise_if_failed(call(self.step, self.batch, 0, 0, 1, 0))
                self.close_loops()
            steps = 1
        self.raise_if_failed(call(self.step, self.batch, 0, 0, steps, self.stage))
        self.count_chatter()

    def make_loops_implicit(self) -> None:
        """Add h kd to each joint's inertia, which is the same as damping its speed at the step's end.

        With h kp in place of a smaller kd, no gains can make the step unstable, and nor can a torque at its limit.
        """
        armature = array_at(self.armature_at, self.own_armature.shape, np.float64)
        inertia = array_at(self.inertia_at, self.own_inertia.shape, np.float64)  # MuJoCo's shortcut for a lone joint
        h = self.timestep
        for i in range(len(self.motor)):
            kp = self.loop[self.motor[i], 1]
            kd = self.loop[self.motor[i], 2]
            added = h * max(kd, h * kp, 0.0)
            joint = self.motor_velocity[i]
            armature[joint] = self.own_armature[joint] + added
            inertia[joint] = self.own_inertia[joint] + added

    def close_loops(self) -> None:
        """Change each servo's torque by what its loop makes of the joint's motion since the tick began."""
        row = self.row()
        for i in range(len(self.motor)):
            element = self.motor[i]
            wanted = self.loop[element, 0]
            kp = self.loop[element, 1]
            kd = self.loop[element, 2]
            limit = self.loop[element, 3]
            q = self.motor_position[i]
            v = self.first_velocity + self.motor_velocity[i]
            moved = row[1 + q] - self.x[q] + self.lead * row[1 + v]
            now = wanted - kp * moved - kd * (row[1 + v] - self.x[v])
            change = min(max(now, -limit), limit) - min(max(wanted, -limit), limit)
            row[self.first_control + self.driven[element]] = self.u[element] + change

    def count_chatter(self) -> None:
        row = self.row()
        for i in range(len(self.motor)):
            v = self.first_velocity + self.motor_velocity[i]
            after = row[1 + v]
            change = abs(after - self.x[v])
            thrown_back = change > THROW and after * self.x[v] < 0 < after * self.gear[i] * self.u[self.motor[i]]
            count = 1.0 if thrown_back or change / self.substeps * self.timestep > LEAP else -FORGIVEN
            self.chatter[i] = max(self.chatter[i] + self.remembers * count, 0.0)

    def explain(self) -> str:
        from .ports import joint_signal

        for joint in self.motor_velocity[self.chatter >= MOST_CHATTER]:
            name = joint_signal(self.model, "velocity").suffixes()[joint][1:]
            found = f"the loop around {name} is unstable at this rate, and throws it back and forth in every tick"
            cure = "Drive it with a `servos` block, whose loop is stable at any gains"
            return f"{found}. {cure}; or lower kd and kp, raise the rate, or give its motor's `armature`"
        return super().explain()
