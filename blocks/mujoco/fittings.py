"""Adds an IMU, contact sensors, and places for payloads and pushes to a model before it is compiled."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from typing import Any, NamedTuple

import mujoco
import numpy as np

from ...runtime.robots import plain
from .names import index_of

Kind = mujoco.mjtSensor
Object = mujoco.mjtObj

PREFIX = "blockrun:"  # of the names of all that is added
IMU = {
    "gyro": Kind.mjSENS_GYRO,
    "accelerometer": Kind.mjSENS_ACCELEROMETER,
    "orientation": Kind.mjSENS_FRAMEQUAT,
    "local_velocity": Kind.mjSENS_VELOCIMETER,
}
# A contact sensor's `data` is the force, its `reduce` is netforce, and its `num` is 1.
NET_FORCE = (1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1)


class Fittings(NamedTuple):
    """What to add, by the names of the block's parameters."""

    imu: str | None
    contacts: tuple[str, ...]
    payload_at: tuple[str, ...]
    push_at: tuple[str, ...]

    def add_to(self, spec: Any) -> None:
        """Add them to a model. Its own sensors are followed by those of `IMU` in order, and then the contacts'."""
        sites = list(spec.sites)
        frames = [*sites, *spec.bodies]
        solids = [*spec.bodies, *spec.geoms]
        if any(self):
            spec.compiler.fusestatic = False
        if self.imu:
            _add_imu(spec, _named(self.imu, frames, "site or body", "imu"))
        for number, name in enumerate(self.contacts):
            solid = _named(name, solids, "body or geom", "contacts")
            kind = Object.mjOBJ_BODY if isinstance(solid, mujoco.MjsBody) else Object.mjOBJ_GEOM
            second = {"reftype": kind, "refname": solid.name}  # of the pair, which is the one that the force acts on
            spec.add_sensor(name=f"{PREFIX}contact{number}", type=Kind.mjSENS_CONTACT, intprm=NET_FORCE, **second)
        for param in ("payload_at", "push_at"):
            for number, name in enumerate(getattr(self, param)):
                _add_massless_body(f"{PREFIX}{param}{number}", _named(name, frames, "site or body", param))


def added_bodies(model: Any, param: str) -> np.ndarray:
    """The bodies that stand at the places which `payload_at` or `push_at` names."""
    count = sum(model.body(body).name.startswith(PREFIX + param) for body in range(model.nbody))
    return np.array([model.body(f"{PREFIX}{param}{number}").id for number in range(count)], dtype=int)


def bearers(model: Any, bodies: np.ndarray) -> np.ndarray:
    """A row for each body: 1 for itself and for every body between it and the world."""
    rows = np.zeros((len(bodies), model.nbody))
    for row, body in zip(rows, bodies, strict=True):
        while not row[body]:
            row[body] = 1
            body = model.body_parentid[body]
    return rows


def _named(name: str, parts: list[Any], what: str, param: str) -> Any:
    return parts[index_of(name, [plain(part.name) for part in parts], what, param)]


def _add_imu(spec: Any, frame: Any) -> None:
    if isinstance(frame, mujoco.MjsBody):
        frame = frame.add_site(name=f"{PREFIX}imu", pos=[0, 0, 0], quat=[1, 0, 0, 0])
        frame.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT  # whatever the file's default is
    for port, kind in IMU.items():
        spec.add_sensor(name=PREFIX + port, type=kind, objtype=Object.mjOBJ_SITE, objname=frame.name)


def _add_massless_body(name: str, frame: Any) -> None:
    """Add a body at a site or body, as MuJoCo takes masses and pushes only at the centres of bodies."""
    if isinstance(frame, mujoco.MjsBody):
        frame.add_body(name=name, ipos=[0, 0, 0])
        return
    body = frame.parent.add_body(name=name, pos=frame.pos, ipos=[0, 0, 0])
    if frame.frame:
        body.set_frame(frame.frame)
