"""Where a block's numbers lie in each kind of ROS 2 message."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ...runtime.netlist import BadMessage

JOINT_STATE = "JointState"
ARRAY = "Float64MultiArray"
MESSAGES = (JOINT_STATE, "Imu", "Twist", ARRAY)
QUANTITIES = ("position", "velocity", "effort")
# The vectors of a message, and their units.
VECTORS = {
    "Twist": {"linear": "m/s", "angular": "rad/s"},
    "Imu": {"orientation": "1", "angular_velocity": "rad/s", "linear_acceleration": "m/s^2"},
}
ABSENT = -1.0  # as the first element of a covariance, it marks a vector that an Imu does not give
LENGTH_ERROR = 0.05  # of a quaternion. Rounding leaves far less, and a message that was never filled in has 1


def components(vector: str) -> list[str]:
    """A vector's fields. A quaternion's are in blockrun's order, which is not that of ROS."""
    return [f"{vector}.{axis}" for axis in ("wxyz" if vector == "orientation" else "xyz")]


def is_rotation(q: Any) -> bool:
    return abs(math.hypot(q.w, q.x, q.y, q.z) - 1) <= LENGTH_ERROR


class Layout:
    """Takes numbers from one kind of message, and puts them in one. `ros` is the module of the message types."""

    kind: str

    def unpack(self, message: Any) -> list[float]:
        raise NotImplementedError

    def pack(self, ros: Any, header: Any, values: list[float]) -> Any:
        raise NotImplementedError


class JointLayout(Layout):
    """Some quantities, one after another, of some joints."""

    kind = JOINT_STATE

    def __init__(self, joints: Sequence[str], quantities: Sequence[str]) -> None:
        self.joints = list(joints)
        self.quantities = quantities

    def unpack(self, message: Any) -> list[float]:
        for joint in self.joints:
            if message.name.count(joint) != 1:
                raise BadMessage(f"with {joint} twice" if joint in message.name else f"without {joint}")
        values = []
        for quantity in self.quantities:
            column = getattr(message, quantity)
            if len(column) != len(message.name):
                raise BadMessage(f"without each joint's {quantity}")
            values += [column[message.name.index(joint)] for joint in self.joints]
        return values

    def pack(self, ros: Any, header: Any, values: list[float]) -> Any:
        count = len(self.joints)
        given = {quantity: values[i * count : (i + 1) * count] for i, quantity in enumerate(self.quantities)}
        return ros.JointState(header, self.joints, *(given.get(quantity, []) for quantity in QUANTITIES))


class VectorLayout(Layout):
    """Some components, like `linear.x`, of a Twist or an Imu."""

    def __init__(self, kind: str, fields: Sequence[str]) -> None:
        self.kind = kind
        self.fields = [tuple(field.split(".")) for field in fields]
        self.vectors = dict.fromkeys(vector for vector, _ in self.fields)

    def unpack(self, message: Any) -> list[float]:
        for vector in self.vectors:
            if self.kind == "Imu" and getattr(message, f"{vector}_covariance")[0] == ABSENT:
                raise BadMessage(f"without {vector}")
        if "orientation" in self.vectors and not is_rotation(message.orientation):
            raise BadMessage("with an orientation that is no unit quaternion")
        return [getattr(getattr(message, vector), axis) for vector, axis in self.fields]

    def pack(self, ros: Any, header: Any, values: list[float]) -> Any:
        given: Mapping[tuple[str, ...], float] = dict(zip(self.fields, values, strict=True))
        members = {}
        for vector in VECTORS[self.kind]:
            xyz = [given.get((vector, axis), 0.0) for axis in "xyz"]
            is_quaternion = vector == "orientation"
            members[vector] = (
                ros.Quaternion(*xyz, given.get((vector, "w"), 1.0)) if is_quaternion else ros.Vector3(*xyz)
            )
        if self.kind == "Twist":
            return ros.Twist(**members)
        present = [name for name in self.vectors if name != "orientation" or is_rotation(members[name])]
        covariances = {f"{name}_covariance": [0.0 if name in present else ABSENT, *[0.0] * 8] for name in members}
        return ros.Imu(header, **members, **covariances)


class ArrayLayout(Layout):
    """All the data of an array."""

    kind = ARRAY

    def __init__(self, size: int) -> None:
        self.size = size

    def unpack(self, message: Any) -> list[float]:
        values = message.data[message.layout.data_offset :]
        if len(values) != self.size:
            raise BadMessage(f"without {self.size} values")
        return values

    def pack(self, ros: Any, header: Any, values: list[float]) -> Any:
        return ros.Float64MultiArray(ros.Layout([], 0), values)
