"""Forward kinematics and statics of a robot from its own file."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...runtime import Elements, Input, Invalid, Output, Scratch, Signal
from ...runtime.robots import Joint, read_robot
from .articulated import AXIS, ORIENTATION, ORIGIN, WXYZ, XYZ, NamedFrames
from .rotations import add, add_to, cross, dot, put, quaternion_at, rotate, scale, subtract, vector_at
from .tree import BASE, Tree

MASS = 3  # its place in a row of mass moments


class Kinematics(NamedFrames):
    """The pose and Jacobian of a robot's frames, and the torque that holds it against gravity.

    position[k], orientation[k] = the frame's pose at q[k]
    (v, w) = jacobian[k] q',  for the velocity v of the frame's origin and its angular velocity w
    gravity[k] = dU/dq,  for the potential energy U of the links and the payload

    All is in the axes of the world, or of the base if that has a free joint.
    Several frames lie end to end. A mimic joint moves with its leader, which
    bears its load. U leaves out what the robot bears by itself, by an MJCF
    file's `gravcomp`. It needs the extra `mujoco`, to read the file.
    """

    q = Input("m", doc="The joints' positions, by name. It may lack a finger's slide, which then rests at zero.")
    payload = Input("f", default=0, unit="kg", doc="A point mass at each frame's origin.")
    down = Input(3, default=None, doc="The unit vector of gravity, as from `attitude`. Left out, the file's.")
    position = Output("p", unit="m", needs=("q",), doc="The frame's x, y and z.")
    orientation = Output("o", needs=("q",), doc="Its quaternion: qw, qx, qy and qz.")
    jacobian = Output("r", "n", needs=("q",), doc="Six rows for each frame: vx, vy, vz, wx, wy and wz.")
    gravity = Output("n", doc="The torque or force at each joint that holds the robot still.")
    carried = Scratch()  # the mass moments of each body and all beyond it

    def optional_joints(self) -> list[Joint]:
        """The joints that q may lack. Those include fingers: slides that carry no frame and no other joint."""
        joints = self.moving_joints()
        tree = Tree(read_robot(self.robot), [joint.name for joint in joints])
        carried = [*map(tree.frame, self.frame), *(body.place for body in tree.bodies)]
        carriers = set().union(*map(tree.leaders_above, carried))
        fingers = [joint for joint in joints if joint.kind == "slide" and joint.name not in carriers]
        return [*self.other_joints(), *(() if self.joints else fingers)]

    def input_elements(self) -> Mapping[str, Elements]:
        return {"q": self.joint_elements()}

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        gravity = self.joint_signal("N m", "N")
        rows = self.frame_signal(("vx", "vy", "vz", "wx", "wy", "wz"), "")
        return {
            "position": self.frame_signal(XYZ, "m"),
            "orientation": self.frame_signal(WXYZ, "1"),
            "jacobian": Signal((rows.size, gravity.size), names=(*rows.names, *gravity.names)),
            "gravity": gravity,
        }

    def setup(self) -> None:
        tree = self.build_tree("q", self.frame)
        self.moments = tree.mass_moments()
        self.carried = np.zeros(self.moments.shape)
        self.g = float(np.linalg.norm(tree.robot.gravity))
        if "down" not in {*self.wired, *self.given}:
            self.down = tree.robot.gravity / (self.g or 1)
        if "payload" not in self.wired and self.payload.size <= 1:
            self.payload = np.full(len(self.frame), self.payload.sum())
        masses = self.wired["payload"][0].size if "payload" in self.wired else self.payload.size
        if masses != len(self.frame):
            found = f"payload has {masses} masses for the frames {', '.join(self.frame)}"
            raise Invalid(f"{found}. Give one for each.", param="payload")

    def output(self) -> None:
        self.take_positions(self.q)
        self.place_bodies()
        self.weigh_bodies()
        self.jacobian[:] = 0.0
        for f in range(len(self.frames)):
            position, orientation = self.frame_pose(f)
            put(self.position, 3 * f, position)
            put(self.orientation, 4 * f, orientation)
            i = self.frame_body[f]
            add_to(self.carried[i], 0, scale(self.payload[f], position))
            self.carried[i, MASS] += self.payload[f]
            while i != BASE:
                v, w = self.motion(i, position)
                if self.leader[i] < len(self.gravity):  # its joint is one of those that move
                    for axis in range(3):
                        self.jacobian[6 * f + axis, self.leader[i]] += v[axis]
                        self.jacobian[6 * f + 3 + axis, self.leader[i]] += w[axis]
                i = self.parent[i]
        self.hold_bodies()

    def weigh_bodies(self) -> None:
        """Fill `carried` with each body's own mass, and its moment about the base."""
        for i in range(len(self.bodies)):
            mass = self.moments[i, MASS]
            own = rotate(quaternion_at(self.bodies[i], ORIENTATION), vector_at(self.moments[i], 0))
            put(self.carried[i], 0, add(own, scale(mass, vector_at(self.bodies[i], ORIGIN))))
            self.carried[i, MASS] = mass

    def hold_bodies(self) -> None:
        """Pass the weights down to the base, and give each joint its share."""
        lift = scale(-self.g, vector_at(self.down, 0))
        self.gravity[:] = 0.0
        for i in range(len(self.bodies) - 1, BASE, -1):
            mass = self.carried[i, MASS]
            moment = vector_at(self.carried[i], 0)
            if self.slides[i]:
                load = scale(mass, lift)
            else:
                load = cross(subtract(moment, scale(mass, vector_at(self.bodies[i], ORIGIN))), lift)
            if self.leader[i] < len(self.gravity):
                self.gravity[self.leader[i]] += self.multiplier[i] * dot(vector_at(self.bodies[i], AXIS), load)
            add_to(self.carried[self.parent[i]], 0, moment)
            self.carried[self.parent[i], MASS] += mass
