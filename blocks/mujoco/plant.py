"""A robot that MuJoCo simulates. This module imports without MuJoCo, so that the block can be listed."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import Elements, Fault, File, Handle, Input, Invalid, Output, Param, Scratch, Signal, State, Text, Texts
from ...runtime.errors import count_of
from ...runtime.foreign import array_at, call
from ...runtime.netlist import Mechanism
from ...runtime.robots import note_jolts, plain
from ...runtime.system import optional
from .lending import LentState

REQUIREMENT = "mujoco>=4.1,<5"
AXES = ("x", "y", "z")
# A joint chatters in a tick if its motor throws it back, changing its speed by THROW, in rad/s or m/s; or if its speed
# changes in each step by what would move it LEAP further in the next.
THROW, LEAP = 4.0, 0.1
# Such a tick counts 1 and any other counts -FORGIVEN, so that random torques do not add up to MOST_CHATTER.
FORGIVEN, MOST_CHATTER = 3.0, 40.0


class MujocoPlant(LentState, Mechanism):
    """A robot from an MJCF or URDF file, simulated by MuJoCo. It needs the extra `mujoco`.

    x[k+1] = x[k] after dt / timestep steps of MuJoCo, with ctrl = u[k]
    position[k], velocity[k], sensors[k] and points[k] are those of x[k]

    A file with no actuators gets a motor on each joint, so u holds torques
    and forces. A servo block's loop acts at every step, implicitly. A sensor
    of force or acceleration reads the step that led to x[k]. A NaN or an
    instability stops the run. docs/mujoco.md has the details.
    """

    u = Input("m", default=0, doc="The controls, by name. Those that it does not drive keep their first value.")
    payload = Input("loads", default=0, unit="kg", doc="The point mass at each of `payload_at`.")
    push = Input("pushes", 3, default=0, unit="N", doc="The force at each of `push_at`, along the world's axes.")
    push_torque = Input("pushes", 3, default=0, unit="N m", doc="The torque there, about the world's axes.")
    loop = Input("m", 4, default=0, beside="u", doc="The loops of the servos that feed u. It wires itself.")
    position = Output("q", doc="Every joint's position. A ball joint has 4 elements and a free one 7.")
    velocity = Output("v", doc="Every joint's velocity. A ball joint has 3 elements and a free one 6.")
    effort = Output("v", doc="The actuators' torque or force on every joint, as the last tick ended.")
    sensors = Output("s", doc="The model's sensors, end to end.")
    points = Output("p", 3, unit="m", doc="Where each of `at` is in the world.")
    gyro = Output("axes", unit="rad/s", doc="The angular velocity of `imu`, in its own frame.")
    accelerometer = Output("axes", unit="m/s^2", doc="Its acceleration less gravity, in its own frame.")
    orientation = Output("parts", unit="1", doc="The quaternion that turns its frame's vectors into the world's.")
    local_velocity = Output("axes", unit="m/s", doc="Its velocity, in its own frame.")
    contact_force = Output("c", 3, unit="N", doc="The net force of contact on each of `contacts`, in the world's axes.")
    pose = Output("solids", 13, unit="m", doc="The robot's solids, for --plot: centre, three half-axes and radius.")
    file = File(doc="The MJCF or URDF file.")
    base = Text(default=None, choices=("fixed", "free"), doc="A free base gets a floor. Else it is as in the file.")
    armature = Param(
        "armatures", default=None, min=0, doc="The rotors' inertia at the joints, in kg m² or kg: one, or one each."
    )
    controls = Texts(default=None, doc="The names of the controls that u drives, in its order; else all of them.")
    at = Texts(default=None, doc="The names of the sites or bodies whose positions `points` gives.")
    imu = Text(default=None, doc="The site or body that carries an IMU.")
    contacts = Texts(default=None, doc="The bodies or geoms whose contacts `contact_force` gives.")
    payload_at = Texts(default=None, doc="The sites or bodies that carry `payload`.")
    push_at = Texts(default=None, doc="The sites or bodies that `push` and `push_torque` act on.")
    keyframe = Text(default=None, doc="The model's keyframe to start from.")
    q0 = Param("q", default=None, doc="The position at tick 0; else the keyframe's or the model's.")
    v0 = Param("v", default=None, doc="The velocity at tick 0; else the keyframe's, or rest.")
    max_step = Param(
        default=None, above=0, unit="s", doc="Replaces the model's timestep by the longest up to this that divides dt."
    )

    carried = State(bookkeeping=True)  # the payloads of the last tick
    chatter = State(bookkeeping=True)  # by motor
    readings = Scratch()
    batch = Handle(made_from=("file", "base", "armature", "max_step", "imu", "contacts", "payload_at", "push_at"))
    # The addresses of the fields of the model that change in a run.
    armature_at, inertia_at, mass_at, borne_at = (Handle() for _ in range(4))

    def shared_model(self) -> Any:
        optional("mujoco", "this block", REQUIREMENT)
        from . import fittings, loading, stepper

        stepper.check_interface()
        places = (tuple(names or ()) for names in (self.contacts, self.payload_at, self.push_at))
        return loading.load_model(self.file, self.base, self.armature, fittings.Fittings(self.imu, *places))

    def input_elements(self) -> Mapping[str, Elements]:
        model = self.shared_model()
        from . import controls

        pushed = Elements(_plain(self.push_at))
        return {
            "u": controls.elements(model, controls.chosen(model, self.controls)),
            "payload": Elements(_plain(self.payload_at)),
            "push": pushed,
            "push_torque": pushed,
        }

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        from . import ports, shapes

        model = self.shared_model()

        def named(port: str, *names: tuple[str, ...]) -> tuple[str, Signal]:
            return port, Signal(tuple(map(len, names)), outputs[port].units, names)

        axes = AXES if self.imu else ()
        return dict(
            [
                *((port, ports.joint_signal(model, port)) for port in ("position", "velocity", "effort")),
                ("sensors", ports.sensor_signal(model)),
                named("points", ports.distinct(_plain(self.at)), AXES),
                named("gyro", axes),
                named("accelerometer", axes),
                named("orientation", ("qw", "qx", "qy", "qz") if self.imu else ()),
                named("local_velocity", axes),
                named("contact_force", ports.distinct(_plain(self.contacts)), AXES),
                ("pose", Signal(shapes.solids(model)[1].shape, outputs["pose"].units)),
            ]
        )

    def setup(self) -> None:
        from . import loading, shapes, stepper

        model = copy.copy(self.shared_model())
        self.substeps = loading.fit_step(model, self.dt, self.max_step)
        self.timestep = model.opt.timestep
        self.first_velocity = model.nq
        self.first_control = stepper.start_of(model, "CTRL")
        self.set_up_controls(model)
        self.set_up_loads(model)
        self.point_body, self.point_offset = shapes.points(model, self.at or ())
        self.solid_body, self.solid = shapes.solids(model)
        data = loading.first_data(model, self.keyframe, self.q0, self.v0)
        if self.q0 is not None:
            note_jolts(model, data, self.file)
        self.readings = np.zeros(model.nsensordata)
        self.start_from(model, data)

    def set_up_controls(self, model: Any) -> None:
        from . import controls

        self.driven = controls.chosen(model, self.controls)
        self.has_loops = "loop" in self.wired or "loop" in self.given
        if self.has_loops:
            controls.make_motors(model, self.driven)
        if given := self.given_signal("u"):
            controls.check_wire(model, self.driven, given)
        else:
            self.driven = self.driven[:0]
        self.motor, self.motor_position, self.motor_velocity, self.gear = controls.motors(model, self.driven)
        self.chatter = np.zeros(len(self.motor))
        self.own_armature = model.dof_armature.copy()
        self.own_inertia = model.dof_M0.copy()

    def set_up_loads(self, model: Any) -> None:
        from . import fittings, stepper

        self.payload_body = self.loaded_bodies(model, "payload_at", ("payload",), 1)
        self.bearers = fittings.bearers(model, self.payload_body)
        self.borne = model.body_subtreemass - model.body_mass[self.payload_body] @ self.bearers
        self.carried = np.zeros(len(self.payload_body))
        pushed = self.loaded_bodies(model, "push_at", ("push", "push_torque"), 3)
        self.first_push = stepper.start_of(model, "XFRC_APPLIED") + 6 * pushed

    def loaded_bodies(self, model: Any, param: str, ports: tuple[str, ...], width: int) -> np.ndarray:
        """The bodies at the places in `param`, if one of the ports that act on them is fed."""
        from .fittings import added_bodies

        bodies = added_bodies(model, param)
        fed = {port: signal for port in ports if (signal := self.given_signal(port))}
        for port, signal in fed.items():
            if signal.size != width * len(bodies):
                found = f"{port} has {count_of(signal.size, 'value')}, but {param} names {len(bodies)}"
                raise Invalid(f"{found}. Name each link under `{param}`, and give {width} for each.", param=port)
        return bodies if fed else bodies[:0]

    def given_signal(self, port: str) -> Signal | None:
        if port in self.wired:
            return self.wired[port][0]
        return Signal(np.shape(getattr(self, port))) if port in self.given else None

    def reset(self) -> None:
        super().reset()
        joints = self.model.nv if self.has_loops else 0
        bodies = self.bodies if len(self.payload_body) else 0
        self.armature_at = self.stepper.setting("dof_armature", joints)
        self.inertia_at = self.stepper.setting("dof_M0", joints)
        self.mass_at = self.stepper.setting("body_mass", bodies)
        self.borne_at = self.stepper.setting("body_subtreemass", bodies)

    def output(self) -> None:
        if not self.is_lent():
            self.carry(self.carried)
            self.lend()
        for i in range(len(self.position)):
            self.position[i] = self.x[i]
        for i in range(len(self.velocity)):
            self.velocity[i] = self.x[self.first_velocity + i]
        self.effort = self.efforts
        self.read_sensors()
        for i in range(len(self.points)):
            self.to_world(self.point_body[i], self.point_offset[i], self.points[i])
        for i in range(len(self.pose)):
            self.to_world(self.solid_body[i], self.solid[i], self.pose[i])
            self.pose[i, 12] = self.solid[i, 12]

    def read_sensors(self) -> None:
        self.readings = array_at(self.readings_at, self.readings.shape, np.float64)
        for i in range(len(self.late)):
            self.readings[self.late_reading[i]] = self.late[i]
        at = self.fill(self.sensors, 0)
        at = self.fill(self.gyro, at)
        at = self.fill(self.accelerometer, at)
        at = self.fill(self.orientation, at)
        at = self.fill(self.local_velocity, at)
        for i in range(len(self.contact_force)):
            at = self.fill(self.contact_force[i], at)

    def fill(self, port: np.ndarray, at: int) -> int:
        """Copy the readings from `at` on into a port, and return where the next begin."""
        for i in range(len(port)):
            port[i] = self.readings[at + i]
        return at + len(port)

    def to_world(self, body: int, local: np.ndarray, world: np.ndarray) -> None:
        """Transform a point, and any vectors that follow it, from a body's frame to the world's."""
        R = array_at(self.rotations_at, (self.bodies, 9), np.float64)[body]
        origin = array_at(self.origins_at, (self.bodies, 3), np.float64)[body]
        for vector in range(len(local) // 3):
            x = local[3 * vector]
            y = local[3 * vector + 1]
            z = local[3 * vector + 2]
            for i in range(3):
                turned = R[3 * i] * x + R[3 * i + 1] * y + R[3 * i + 2] * z
                world[3 * vector + i] = turned if vector else turned + origin[i]

    def check(self) -> None:
        for i in range(len(self.payload_body)):
            if self.payload[i] < 0:
                raise Fault
        for i in range(len(self.chatter)):
            if self.chatter[i] >= MOST_CHATTER:
                raise Fault

    def update(self) -> None:
        row = self.row()
        for i in range(len(self.driven)):
            row[self.first_control + self.driven[i]] = self.u[i]
        for i in range(len(self.first_push)):
            for axis in range(3):
                row[self.first_push[i] + axis] = self.push[i, axis]
                row[self.first_push[i] + 3 + axis] = self.push_torque[i, axis]
        for i in range(len(self.carried)):
            self.carried[i] = self.payload[i]
        self.carry(self.carried)
        self.hush()
        steps = self.substeps
        if self.has_loops:
            self.make_loops_implicit()
            for _ in range(self.substeps - 1):
                self.stop_if(call(self.step, self.batch, 0, 0, 1, 0))
                self.close_loops()
            steps = 1
        self.stop_if(call(self.step, self.batch, 0, 0, steps, self.stage))
        self.count_chatter()
        self.take_back()

    def carry(self, payloads: np.ndarray) -> None:
        """Give each payload's body its mass, and each body the mass of all that it bears."""
        if len(payloads):
            mass = array_at(self.mass_at, self.borne.shape, np.float64)
            borne = array_at(self.borne_at, self.borne.shape, np.float64)
            for body in range(len(borne)):
                borne[body] = self.borne[body]
                for i in range(len(payloads)):
                    borne[body] += self.bearers[i, body] * payloads[i]
            for i in range(len(payloads)):
                mass[self.payload_body[i]] = payloads[i]

    def make_loops_implicit(self) -> None:
        """Damping the speed at a step's end, and not at its start, is the same as adding h kd to the joint's inertia.

        With h kp in place of a smaller kd, no gains can make the step unstable, and nor can a torque at its limit.
        """
        armature = array_at(self.armature_at, self.own_armature.shape, np.float64)
        inertia = array_at(self.inertia_at, self.own_inertia.shape, np.float64)  # MuJoCo's shortcut for a lone joint
        h = self.timestep
        for i in range(len(self.motor)):
            kp = self.loop[self.motor[i], 1]
            kd = self.loop[self.motor[i], 2]
            added = h * max(kd, h * kp, 0.0) * abs(self.gear[i])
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
            resistance = kp * (row[1 + q] - self.x[q]) + kd * (row[1 + v] - self.x[v])
            now = wanted - np.sign(self.gear[i]) * resistance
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

        for name, mass in zip(self.payload_at or (), self.payload, strict=False):
            if mass < 0:
                return f"the payload at {name} is {mass:g} kg, but cannot be negative"
        for joint in self.motor_velocity[self.chatter >= MOST_CHATTER]:
            name = joint_signal(self.model, "velocity").suffixes()[joint][1:]
            found = f"the loop around {name} is unstable at this rate, and throws it back and forth in every tick"
            cure = "Drive it with a `servos` block, whose loop is stable at any gains"
            return f"{found}. {cure}; or lower kd and kp, raise the rate, or give its motor's `armature`"
        return super().explain()


def _plain(names: tuple[str, ...] | None) -> tuple[str, ...]:
    return tuple(map(plain, names or ()))
