"""A robot that MuJoCo simulates. This module imports without MuJoCo, so that the block can be listed."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import Elements, File, Handle, Output, Param, Scratch, Signal, Text, Texts
from ...runtime.authoring import ShownRobot
from ...runtime.foreign import array_at
from ...runtime.netlist import Mechanism
from ...runtime.robots import note_jolts, plain
from ...runtime.system import optional
from .drives import Drives

REQUIREMENT = "mujoco>=4.1,<5"
AXES = ("x", "y", "z")


class MujocoPlant(Drives, Mechanism):
    """A robot from an MJCF or URDF file, simulated by MuJoCo. It needs the extra `mujoco`.

    x[k+1] = x[k] after dt / timestep steps of MuJoCo, with ctrl = u[k]
    position[k], velocity[k], sensors[k] and points[k] are those of x[k]

    A file with no actuators gets a motor on each joint, so u holds torques
    and forces. A servo block's loop acts at every step, implicitly. A sensor
    of force or acceleration reads the step that led to x[k]. A NaN or an
    instability stops the run. docs/mujoco.md has the details.
    """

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

    readings = Scratch()
    batch = Handle(made_from=("file", "base", "armature", "max_step", "imu", "contacts", "payload_at", "push_at"))

    def shared_model(self) -> Any:
        optional("mujoco", "this block", REQUIREMENT)
        from . import fittings, loading, stepper

        stepper.check_interface()
        places = (tuple(names or ()) for names in (self.contacts, self.payload_at, self.push_at))
        return loading.load_model(self.file, self.base, self.armature, fittings.Fittings(self.imu, *places))

    def shown_robot(self) -> ShownRobot:
        return ShownRobot(self.file, base=self.base)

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
        from . import loading, shapes

        model = copy.copy(self.shared_model())
        self.substeps = loading.fit_step(model, self.dt, self.max_step)
        self.set_up_controls(model)
        self.set_up_loads(model)
        self.point_body, self.point_offset = shapes.points(model, self.at or ())
        self.solid_body, self.solid = shapes.solids(model)
        data = loading.first_data(model, self.keyframe, self.q0, self.v0)
        if self.q0 is not None:
            note_jolts(model, data, self.file)
        self.readings = np.zeros(model.nsensordata)
        self.start_from(model, data)

    def output(self) -> None:
        if not self.is_lent():
            self.set_masses()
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
        self.check_payloads()
        self.check_chatter()

    def update(self) -> None:
        self.apply_loads()
        self.drive()
        self.take_back()


def _plain(names: tuple[str, ...] | None) -> tuple[str, ...]:
    return tuple(map(plain, names or ()))
