"""Which of a model's controls a wire drives, and the joints that they act on."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from ...runtime import Elements, Invalid, Signal, units
from ...runtime.errors import count_of
from ...runtime.robots import plain
from ...runtime.signal import show_names
from .names import index_of
from .ports import Joint, control_signal, joint_signal


class Motors(NamedTuple):
    """The elements of u that are torques on a hinge or forces on a slide, with each joint's place in q and in v."""

    element: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    gear: np.ndarray  # the joint's effort for a control of 1


def chosen(model: Any, controls: Sequence[str] | None) -> np.ndarray:
    """The control that each element of u drives."""
    names = _names(model, range(model.nu))
    picked = [index_of(name, names, "control", "controls") for name in controls or names]
    if len(set(picked)) < len(picked):
        raise Invalid("a control is named twice. Remove one.", param="controls")
    return np.array(picked, dtype=int)


def elements(model: Any, driven: np.ndarray) -> Elements:
    """The elements of u. Each goes by its control's name, or by its joint's if no other of them drives that joint.

    A joint's name always means that joint, so a control that bears the name of another loses it.
    """
    joints = [_joint_of(model, actuator) for actuator in _actuators(model, driven)]
    own = ["" if joint is None else plain(model.joint(joint).name) for joint in joints]
    every_joint = joint_signal(model, "velocity").axis_names(0) or ()
    names = []
    for control, name, joint in zip(driven, _names(model, driven), own, strict=True):
        misleads = name != joint and name in (every_joint if joint else own)
        names.append((joint if joint and own.count(joint) == 1 else f"control{control}") if misleads else name)
    aliases = {joint: name for name, joint in zip(names, own, strict=True) if joint and own.count(joint) == 1}
    foreign = {*_names(model, range(model.nu)), *every_joint}
    advice = "Pick its elements with `select`, or name those to drive under `controls`."
    hinges = [joint is not None and model.jnt_type[joint] == Joint.mjJNT_HINGE for joint in joints]
    others = [name for name, hinge in zip(names, hinges, strict=True) if not hinge] if any(hinges) else []
    return Elements(names, foreign=foreign, aliases=aliases, optional=others, advice=advice)


def served(model: Any, driven: np.ndarray, given: Signal) -> np.ndarray:
    """The controls that servos drive. They turn hinges, so they may leave out others, such as a gripper's slide."""
    every = elements(model, driven)
    return driven[np.isin(every.names, every.on(given).names)]


def check_wire(model: Any, driven: np.ndarray, given: Signal) -> None:
    """Check u's size and units, as for a port of fixed size."""
    every = control_signal(model)
    names = _names(model, driven)
    if given.size != len(names):
        found = f"u has {count_of(given.size, 'value')}, but drives {count_of(len(names), 'control')}"
        cure = "Give one for each, or name those to drive under `controls`."
        raise Invalid(f"{found} ({show_names(names)}). {cure}", param="u")
    for name, control, found in zip(names, driven, given.element_units, strict=True):
        unit = every.element_units[control]
        if unit and units.clash((unit,), (found,)):
            takes = f"the control {name} takes {units.show_unit(unit)}, but is given {units.show_units((found,))}"
            raise Invalid(f"{takes}. Check the wire, or convert with a gain.", param="u")


def make_motors(model: Any, driven: np.ndarray) -> None:
    """Make each control its joint's torque, for servos with a loop of their own. The limits on force stay."""
    for actuator, control in zip(_actuators(model, driven), driven, strict=True):
        bias = model.actuator_biastype[actuator]
        gear = _gear(model, actuator)
        if _joint_of(model, actuator) is None or not gear:
            continue
        if not _acts_at_once(model, actuator):
            if bias or model.actuator_gaintype[actuator] or gear * model.actuator_gainprm[actuator, 0] != 1:
                found = f"the actuator {_names(model, [control])[0]} has dynamics of its own, and takes no torque"
                cure = "Make it a <motor> in the file, or wire the servos' `applied` if it takes their command."
                raise Invalid(f"{found}. {cure}", param="u")
            continue
        if bias == mujoco.mjtBias.mjBIAS_AFFINE:  # a position or velocity actuator
            model.actuator_biastype[actuator] = mujoco.mjtBias.mjBIAS_NONE
            model.actuator_biasprm[actuator] = 0
            model.actuator_ctrlspec[actuator] = 0
            model.actuator_ctrllimited[control] = False
        elif bias:
            continue
        torques = model.actuator_ctrlrange[control] * gear * model.actuator_gainprm[actuator, 0]
        model.actuator_ctrlrange[control] = np.sort(torques)
        model.actuator_gainprm[actuator, 0] = 1 / gear
        model.key_ctrl[:, control] = 0


def motors(model: Any, driven: np.ndarray) -> Motors:
    """The motors among some controls."""
    rows = [
        (element, joint, _gear(model, actuator) * model.actuator_gainprm[actuator, 0])
        for element, actuator in enumerate(_actuators(model, driven))
        if (joint := _joint_of(model, actuator)) is not None
        and _acts_at_once(model, actuator)
        and not model.actuator_biastype[actuator]
    ]
    element, joint, gear = np.reshape(rows, (-1, 3)).T
    joint = joint.astype(int)
    return Motors(element.astype(int), model.jnt_qposadr[joint].astype(int), model.jnt_dofadr[joint].astype(int), gear)


def lag(model: Any) -> float:
    """How late a torque acts that is held over a step. The other integrators move with the new speed, and have none."""
    return model.opt.timestep / 2 if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else 0.0


def _names(model: Any, controls: Iterable[int]) -> list[str]:
    every = list(control_signal(model).axis_names(0) or ())
    return [every[control] for control in controls]


def _actuators(model: Any, controls: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(model.nactuator), model.actuator_ctrlnum)[controls]


def _joint_of(model: Any, actuator: int) -> int | None:
    """The hinge or slide that an actuator of one control drives."""
    joint = int(model.actuator_trnid[actuator, 0])
    on_joint = model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_JOINT and model.actuator_ctrlnum[actuator] == 1
    return joint if on_joint and model.jnt_type[joint] in (int(Joint.mjJNT_HINGE), int(Joint.mjJNT_SLIDE)) else None


def _acts_at_once(model: Any, actuator: int) -> bool:
    """Whether its force is a fixed multiple of its control, apart from a bias."""
    return not (model.actuator_dyntype[actuator] or model.actuator_gaintype[actuator] or model.actuator_delay[actuator])


def _gear(model: Any, actuator: int) -> float:
    return model.actuator_gear[model.actuator_outadr[actuator], 0]
