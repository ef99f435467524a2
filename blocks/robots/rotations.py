"""Vectors and unit quaternions (w, x, y, z) as tuples, which a compiled tick keeps in registers."""

from __future__ import annotations

import math

from numpy import ndarray

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

ZERO: Vector = (0.0, 0.0, 0.0)
X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
UNTURNED: Quaternion = (1.0, 0.0, 0.0, 0.0)
TINY = 1e-150  # a length that keeps 0 / 0 away


def vector_at(array: ndarray, start: int) -> Vector:
    return array[start], array[start + 1], array[start + 2]


def quaternion_at(array: ndarray, start: int) -> Quaternion:
    return array[start], array[start + 1], array[start + 2], array[start + 3]


def put(array: ndarray, start: int, values: tuple[float, ...]) -> None:
    for i in range(len(values)):
        array[start + i] = values[i]


def add_to(array: ndarray, start: int, v: Vector) -> None:
    put(array, start, add(vector_at(array, start), v))


def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scale(k: float, a: Vector) -> Vector:
    return k * a[0], k * a[1], k * a[2]


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


def multiply(p: Quaternion, q: Quaternion) -> Quaternion:
    """The Hamilton product."""
    return (
        p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3],
        p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2],
        p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1],
        p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0],
    )


def conjugate(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


def normalized(q: Quaternion) -> Quaternion:
    k = 1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    return k * q[0], k * q[1], k * q[2], k * q[3]


def rotate(q: Quaternion, v: Vector) -> Vector:
    """A body vector in world axes."""
    u = q[1], q[2], q[3]
    twice = scale(2.0, cross(u, v))
    return add(add(v, scale(q[0], twice)), cross(u, twice))


def about(axis: Vector, angle: float) -> Quaternion:
    """The rotation by an angle about a unit vector."""
    sine = math.sin(angle / 2)
    return math.cos(angle / 2), sine * axis[0], sine * axis[1], sine * axis[2]


def shoulder_rotation(aa: float, fe: float, hr: float, mirror: float) -> Quaternion:
    """Rx(AA) Ry(-FE) Rz(HR) for a person's left arm. For the right, `mirror` is -1 and not 1."""
    return multiply(about(X, mirror * aa), multiply(about(Y, -fe), about(Z, mirror * hr)))


def from_rotvec(v: Vector) -> Quaternion:
    angle = norm(v) + TINY
    return about(scale(1 / angle, v), angle)


def to_rotvec(q: Quaternion) -> Vector:
    """The axis times the angle, the short way round. `q` may have any length."""
    u = q[1], q[2], q[3]
    sine = norm(u) + TINY
    angle = 2 * math.atan2(sine, abs(q[0]))
    return scale((angle if q[0] >= 0 else -angle) / sine, u)
