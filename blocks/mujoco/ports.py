"""Names each number that goes into or comes out of a MuJoCo model, and gives its SI unit where that is certain."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import mujoco

from ...runtime import Signal
from ...runtime.robots import plain
from ...runtime.units import compact, si_unit
from .fittings import PREFIX

Joint = mujoco.mjtJoint

# What follows the owner's name in an element's name, and the element's unit.
Parts = Sequence[tuple[str, str | None]]


def _vector(unit: str, prefix: str = "") -> Parts:
    return [(prefix + axis, unit) for axis in "xyz"]


_QUATERNION: Parts = [("qw", "1"), *_vector("1", "q")]

# By a joint's type: its position, its velocity and the effort on it.
_JOINTS: dict[int, dict[str, Parts]] = {
    int(kind): dict(zip(("position", "velocity", "effort"), parts, strict=True))
    for kind, *parts in [
        (Joint.mjJNT_HINGE, [("", "rad")], [("", "rad/s")], [("", "N m")]),
        (Joint.mjJNT_SLIDE, [("", "m")], [("", "m/s")], [("", "N")]),
        (Joint.mjJNT_BALL, _QUATERNION, _vector("rad/s"), _vector("N m")),
        (
            Joint.mjJNT_FREE,
            [*_vector("m"), *_QUATERNION],
            [*_vector("m/s"), *_vector("rad/s", "r")],
            [*_vector("N"), *_vector("N m", "r")],
        ),
    ]
}
_SENSORS: dict[str, Parts] = {
    kind: parts
    for kinds, parts in {
        "ACCELEROMETER FRAMELINACC": _vector("m/s^2"),
        "VELOCIMETER FRAMELINVEL SUBTREELINVEL": _vector("m/s"),
        "FRAMEPOS SUBTREECOM": _vector("m"),
        "FRAMEANGACC": _vector("rad/s^2"),
        "GYRO BALLANGVEL FRAMEANGVEL": _vector("rad/s"),
        "BALLQUAT FRAMEQUAT": _QUATERNION,
        "FRAMEXAXIS FRAMEYAXIS FRAMEZAXIS GEOMNORMAL": _vector("1"),
        "FORCE": _vector("N"),
        "TORQUE": _vector("N m"),
        "SUBTREEANGMOM": _vector("N m s"),
        "MAGNETOMETER": _vector("kg/A/s^2"),
        "TOUCH": [("", "N")],
        "RANGEFINDER GEOMDIST": [("", "m")],
        "E_POTENTIAL E_KINETIC": [("", "J")],
        "CLOCK": [("", "s")],
    }.items()
    for kind in kinds.split()
}
_JOINT_SENSORS = {"POS": "position", "VEL": "velocity", "FRC": "effort"}
_INPUTS = {"pos": "position", "vel": "velocity", "ff": "effort"}


def joint_signal(model: Any, quantity: str) -> Signal:
    """Every joint's position, velocity or effort. A free joint without a name takes its body's."""

    def name(index: int) -> str:
        body = model.body(model.jnt_bodyid[index]).name if model.jnt_type[index] == Joint.mjJNT_FREE else ""
        return model.joint(index).name or body or f"joint{index}"

    return _signal((name(index), _joint(model, index, quantity)) for index in range(model.njnt))


def sensor_signal(model: Any) -> Signal:
    """The readings of the file's own sensors, end to end."""

    def parts(index: int) -> Parts:
        kind = mujoco.mjtSensor(model.sensor_type[index]).name.removeprefix("mjSENS_")
        size = model.sensor_dim[index]
        if kind.startswith("JOINT"):
            return _joint(model, model.sensor_objid[index], _JOINT_SENSORS[kind[-3:]])
        known = _SENSORS.get(kind, ())
        return known if len(known) == size else [(str(i) if size > 1 else "", None) for i in range(size)]

    own = (index for index in range(model.nsensor) if not model.sensor(index).name.startswith(PREFIX))
    return _signal((model.sensor(index).name or f"sensor{index}", parts(index)) for index in own)


def control_signal(model: Any) -> Signal:
    """Every actuator's controls. One without a name takes its joint's."""
    return _signal(_controls(model, index) for index in range(model.nactuator))


def _controls(model: Any, index: int) -> tuple[str, Parts]:
    on_joint = model.actuator_trntype[index] == mujoco.mjtTrn.mjTRN_JOINT
    joint = model.actuator_trnid[index, 0]
    size = model.actuator_ctrlnum[index]
    name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_ACTUATOR, index) or (on_joint and model.joint(joint).name)
    direct = on_joint and len(_joint(model, joint, "position")) == 1
    direct = direct and model.actuator_gear[model.actuator_outadr[index], 0] == 1
    parts: list[tuple[str, str | None]] = []
    for position in range(size):
        label = mujoco.mj_actuatorInputName(model, index, position)
        quantity = _INPUTS.get(label) or (_is_motor(model, index) and "effort")
        unit = _joint(model, joint, quantity)[0][1] if direct and quantity else None
        parts.append((label or str(position) if size > 1 else "", unit))
    return name or f"actuator{index}", parts


def _is_motor(model: Any, index: int) -> bool:
    """Whether the force is the control itself. Each of these types is 0 where it does nothing."""
    kinds = model.actuator_dyntype[index], model.actuator_gaintype[index], model.actuator_biastype[index]
    return not any(kinds) and model.actuator_gainprm[index, 0] == 1


def _joint(model: Any, index: int, quantity: str) -> Parts:
    return _JOINTS[model.jnt_type[index]][quantity]


def _signal(owners: Iterable[tuple[str, Parts]]) -> Signal:
    elements = [(plain(f"{name}_{part}" if part else name), unit) for name, parts in owners for part, unit in parts]
    units = compact(tuple(si_unit(unit) if unit else None for _, unit in elements))
    return Signal((len(elements),), units, (distinct(name for name, _ in elements),))


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The names made unique: one that is already taken gets its element's number."""
    kept: dict[str, None] = {}
    for index, name in enumerate(names):
        while name in kept:
            name = f"{name}_{index}"
        kept[name] = None
    return tuple(kept)
