"""A robot that MuJoCo simulates. This module imports without MuJoCo, so that the block can be listed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import Fault, File, Handle, Input, Invalid, Output, Param, Signal, State, Text, Texts, units
from ...runtime.errors import count_of
from ...runtime.foreign import array_at, call
from ...runtime.netlist import Mechanism
from ...runtime.system import optional

REQUIREMENT = "mujoco>=4.1,<5"


class MujocoPlant(Mechanism):
    """A robot from an MJCF or URDF file, simulated by MuJoCo. It needs the extra `mujoco`.

    x[k+1] = x[k] after dt / timestep steps of MuJoCo, with ctrl = u[k]
    position[k], velocity[k], sensors[k] and points[k] are those of x[k]

    A file with no actuators gets a motor on each joint, so u holds torques
    and forces. A sensor of force or acceleration reads x[k] under u[k-1].
    A NaN or an instability stops the run. docs/mujoco.md has the details.
    """

    u = Input("m", default=0, doc="The controls. Those that it does not drive keep their first value.")
    position = Output("q", doc="Every joint's position. A ball joint has 4 elements and a free one 7.")
    velocity = Output("v", doc="Every joint's velocity. A ball joint has 3 elements and a free one 6.")
    effort = Output("v", doc="The actuators' torque or force on every joint, as the last tick ended.")
    sensors = Output("s", doc="The model's sensors, end to end.")
    points = Output("p", 3, unit="m", doc="Where each of `at` is in the world.")
    pose = Output("solids", 13, unit="m", doc="The robot's solids, for --plot: centre, three half-axes and radius.")
    file = File(doc="The MJCF or URDF file.")
    base = Text(default=None, choices=("fixed", "free"), doc="A free base gets a floor. Else it is as in the file.")
    armature = Param(
        "armatures", default=None, min=0, doc="The rotors' inertia at the joints, in kg m² or kg: one, or one each."
    )
    controls = Texts(default=None, doc="The names of the controls that u drives, in its order; else all of them.")
    at = Texts(default=None, doc="The names of the sites or bodies whose positions `points` gives.")
    keyframe = Text(default=None, doc="The model's keyframe to start from.")
    q0 = Param("q", default=None, doc="The position at tick 0; else the keyframe's or the model's.")
    v0 = Param("v", default=None, doc="The velocity at tick 0; else the keyframe's, or rest.")
    max_step = Param(
        default=None, above=0, unit="s", doc="Replaces the model's timestep by the longest up to this that divides dt."
    )

    # The whole state is kept here and lent to MuJoCo for each tick, so a reset or a snapshot needs nothing of it.
    x = State()
    origins, rotations, readings, efforts = (State(bookkeeping=True) for _ in range(4))
    batch = Handle(made_from=("file", "base", "armature", "max_step"))
    # The addresses of MuJoCo's step function, and of its own copies of the state, its warnings and the four above.
    step, x_at, warnings_at, origins_at, rotations_at, readings_at, efforts_at = (Handle() for _ in range(7))

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        optional("mujoco", "this block", REQUIREMENT)
        from . import loading, ports, shapes, stepper

        stepper.check_interface()
        model = loading.load_model(self.file, self.base, self.armature)
        metres = outputs["points"].units
        at = ports.distinct(map(loading.plain, self.at or ()))
        return {
            **{port: ports.joint_signal(model, port) for port in ("position", "velocity", "effort")},
            "sensors": ports.sensor_signal(model),
            "points": Signal((len(at), 3), metres, (at, ("x", "y", "z"))),
            "pose": Signal(shapes.solids(model)[1].shape, metres),
        }

    def setup(self) -> None:
        from . import loading, ports, shapes, stepper

        self.model = model = loading.load_model(self.file, self.base, self.armature)
        self.substeps = loading.fit_step(model, self.dt, self.max_step)
        self.stage = stepper.last_stage(model)
        self.kinds_of_warning = stepper.WARNINGS
        self.first_position, self.first_velocity, first_control = stepper.starts(model)
        self.driven = first_control + self.driven_controls(ports.control_signal(model))
        self.point_body, self.point_offset = shapes.points(model, self.at or ())
        self.solid_body, self.solid = shapes.solids(model)
        data = loading.first_data(model, self.keyframe, self.q0, self.v0)
        self.x = stepper.state_of(model, data)
        self.origins = data.xpos
        self.rotations = data.xmat
        self.readings = data.sensordata
        self.efforts = data.qfrc_actuator

    def driven_controls(self, every: Signal) -> np.ndarray:
        """The control that each element of u drives."""
        from .loading import index_of

        names = every.axis_names(0) or ()
        picked = [index_of(name, names, "control", "controls") for name in self.controls or names]
        if len(set(picked)) < len(picked):
            raise Invalid("a control is named twice. Remove one.", param="controls")
        if "u" not in self.wired and "u" not in self.given:
            return np.zeros(0, dtype=int)
        given = self.wired["u"][0] if "u" in self.wired else Signal(self.u.shape)
        _check_controls(given, [names[i] for i in picked], [every.element_units[i] for i in picked])
        return np.array(picked, dtype=int)

    def reset(self) -> None:
        from .stepper import Stepper

        self.stepper = Stepper(self.model)
        self.step = self.stepper.step
        self.batch = self.stepper.batch
        self.x_at = self.stepper.state
        self.warnings_at = self.stepper.warnings
        self.origins_at = self.stepper.output("xpos", self.origins.size)
        self.rotations_at = self.stepper.output("xmat", self.rotations.size)
        self.readings_at = self.stepper.output("sensordata", self.readings.size)
        self.efforts_at = self.stepper.output("qfrc_actuator", self.efforts.size)

    def close(self) -> None:
        self.stepper.close()

    def output(self) -> None:
        for i in range(len(self.position)):
            self.position[i] = self.x[self.first_position + i]
        for i in range(len(self.velocity)):
            self.velocity[i] = self.x[self.first_velocity + i]
        self.effort = self.efforts
        self.sensors = self.readings
        for i in range(len(self.points)):
            self.to_world(self.point_body[i], self.point_offset[i], self.points[i])
        for i in range(len(self.pose)):
            self.to_world(self.solid_body[i], self.solid[i], self.pose[i])
            self.pose[i, 12] = self.solid[i, 12]

    def to_world(self, body: int, local: np.ndarray, world: np.ndarray) -> None:
        """Transform a point, and any vectors that follow it, from a body's frame to the world's."""
        R = self.rotations[body]
        origin = self.origins[body]
        for vector in range(len(local) // 3):
            x = local[3 * vector]
            y = local[3 * vector + 1]
            z = local[3 * vector + 2]
            for i in range(3):
                turned = R[3 * i] * x + R[3 * i + 1] * y + R[3 * i + 2] * z
                world[3 * vector + i] = turned if vector else turned + origin[i]

    def update(self) -> None:
        x = array_at(self.x_at, self.x.shape, np.float64)
        for i in range(len(x)):
            x[i] = self.x[i]
        for i in range(len(self.driven)):
            x[self.driven[i]] = self.u[i]
        # MuJoCo prints a warning only as its count leaves 0. The fault will say it better.
        warnings = array_at(self.warnings_at, (self.kinds_of_warning, 2), np.int32)
        for i in range(len(warnings)):
            warnings[i, 1] = 1
        for substep in range(1, self.substeps + 1):
            failed = call(self.step, self.batch, 0, 0, 1, self.stage if substep == self.substeps else 0)
            for i in range(len(warnings)):
                if failed or warnings[i, 1] > 1:
                    raise Fault
        self.x = x
        self.origins = array_at(self.origins_at, self.origins.shape, np.float64)
        self.rotations = array_at(self.rotations_at, self.rotations.shape, np.float64)
        self.readings = array_at(self.readings_at, self.readings.shape, np.float64)
        self.efforts = array_at(self.efforts_at, self.efforts.shape, np.float64)

    def explain(self) -> str:
        return self.stepper.failure()


def _check_controls(given: Signal, names: list[str], wanted: list[Any]) -> None:
    """Check u's size, order and units, as for a port of fixed size. Names that are no control's are let pass."""
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    if given.size != len(names):
        found = f"u has {count_of(given.size, 'value')}, but drives {count_of(len(names), 'control')} ({listed})"
        raise Invalid(f"{found}. Give one for each, or name those to drive under `controls`.", param="u")
    for name, unit, other, found in zip(names, wanted, given.axis_names(0) or names, given.element_units, strict=False):
        if other != name and other in names:
            cure = "Reorder it with `select`, or give its order under `controls`."
            raise Invalid(f"u takes the elements {listed}, but has {other} in the place of {name}. {cure}", param="u")
        if units.clash((unit,), (found,)):
            takes = f"the control {name} takes {units.show_unit(unit)}, but is given {units.show_units((found,))}"
            raise Invalid(f"{takes}. Check the wire, or convert with a gain.", param="u")
