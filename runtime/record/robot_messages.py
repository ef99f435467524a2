"""The standard ROS 2 messages with which viewers show a robot, as definitions and as little-endian CDR."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence

import numpy as np

from .messages import CDR

_USED = {
    "std_msgs/Header": "builtin_interfaces/Time stamp\nstring frame_id",
    "builtin_interfaces/Time": "int32 sec\nuint32 nanosec",
    "geometry_msgs/TransformStamped": "std_msgs/Header header\nstring child_frame_id\nTransform transform",
    "geometry_msgs/Transform": "geometry_msgs/Vector3 translation\ngeometry_msgs/Quaternion rotation",
    "geometry_msgs/Vector3": "float64 x\nfloat64 y\nfloat64 z",
    "geometry_msgs/Quaternion": "float64 x 0\nfloat64 y 0\nfloat64 z 0\nfloat64 w 1",
}
_PARTS = [f"{'=' * 80}\nMSG: {name}\n{fields}\n" for name, fields in _USED.items()]
_JOINT_FIELDS = "std_msgs/Header header\nstring[] name\nfloat64[] position\nfloat64[] velocity\nfloat64[] effort\n"

# Each is a schema's name and its definition.
JOINT_STATE = "sensor_msgs/msg/JointState", "".join([_JOINT_FIELDS, *_PARTS[:2]])
TRANSFORMS = "tf2_msgs/msg/TFMessage", "".join(["geometry_msgs/TransformStamped[] transforms\n", *_PARTS])
STRING = "std_msgs/msg/String", "string data\n"


class _Batch:
    """Messages of one layout, at some times in nanoseconds, which are written side by side, a field at a time."""

    def __init__(self, times: np.ndarray) -> None:
        self._stamps = np.column_stack(np.divmod(times, 10**9)).astype("<u4")
        self._parts = [np.frombuffer(CDR, "u1")]
        self._size = 0

    def count(self, number: int) -> None:
        self._add(np.frombuffer(struct.pack("<I", number), "u1"), 4)

    def text(self, text: str) -> None:
        data = text.encode(errors="replace") + b"\0"
        self.count(len(data))
        self._add(np.frombuffer(data, "u1"), 1)

    def header(self, frame: str) -> None:
        self._add(self._stamps.view("u1"), 4)
        self.text(frame)

    def numbers(self, rows: np.ndarray) -> None:
        self._add(np.ascontiguousarray(rows, "<f8").view("u1"), 8)

    def payloads(self) -> np.ndarray:
        return np.hstack([np.broadcast_to(part, (len(self._stamps), part.shape[-1])) for part in self._parts])

    def _add(self, part: np.ndarray, alignment: int) -> None:
        if padding := -self._size % alignment:
            self._parts.append(np.zeros(padding, "u1"))
        self._parts.append(part)
        self._size += padding + part.shape[-1]


def encode_joint_states(times: np.ndarray, names: Sequence[str], states: np.ndarray) -> np.ndarray:
    """`states` is by time, then by joint, then position, velocity and effort."""
    batch = _Batch(times)
    batch.header("")
    batch.count(len(names))
    for name in names:
        batch.text(name)
    for quantity in range(3):
        batch.count(len(names))
        batch.numbers(states[:, :, quantity])
    return batch.payloads()


def encode_transforms(times: np.ndarray, frames: Mapping[tuple[str, str], np.ndarray]) -> np.ndarray:
    """For each parent and child, `frames` has a row of (x, y, z, qx, qy, qz, qw) for each time."""
    batch = _Batch(times)
    batch.count(len(frames))
    for (parent, child), rows in frames.items():
        batch.header(parent)
        batch.text(child)
        batch.numbers(rows)
    return batch.payloads()


def encode_string(text: str) -> np.ndarray:
    batch = _Batch(np.zeros(1, "<u8"))
    batch.text(text)
    return batch.payloads()
