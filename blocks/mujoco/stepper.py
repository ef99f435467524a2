"""One MuJoCo simulation behind C addresses, for compiled code to step.

It is a batch of one. `mjb_step` returns MuJoCo's errors where `mj_step` would end the process, and it computes the new
state's positions and sensors as the first half of the next step, so that they cost nothing.
"""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import ctypes
import weakref
from ctypes import c_char_p, c_int, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from ...runtime.foreign import array_at
from .ports import control_signal, joint_signal

Part, Alarm = mujoco.mjtState, mujoco.mjtWarning
WARNINGS = int(Alarm.mjNWARNING)


class _Config(ctypes.Structure):
    _fields_ = (("nthread", c_int), ("persistent", ctypes.c_bool), ("room_to_grow", ctypes.c_char * 256))


@cache
def _library() -> Any:
    folders = map(Path, mujoco.__path__)
    files = (file for folder in folders for name in ("libmujoco.*", "mujoco.dll") for file in folder.glob(name))
    library = ctypes.CDLL(str(next(files)))
    for name, (result, *arguments) in {
        "mjb_makeBatch": (c_void_p, c_void_p, c_int, c_void_p, c_char_p, c_int),
        "mjb_deleteBatch": (None, c_void_p),
        "mjb_state": (c_void_p, c_void_p),
        "mjb_warning": (c_void_p, c_void_p),
        "mjb_output": (c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
        "mjb_error": (c_char_p, c_void_p, c_int),
    }.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def state_of(model: Any, data: Any) -> np.ndarray:
    """All that the next step depends on."""
    state = np.zeros(mujoco.mj_stateSize(model, Part.mjSTATE_INTEGRATION))
    mujoco.mj_getState(model, data, state, Part.mjSTATE_INTEGRATION)
    return state


def starts(model: Any) -> list[int]:
    """Where the positions, the velocities and the controls start in the state, whose parts go by their bits."""
    parts = Part.mjSTATE_QPOS, Part.mjSTATE_QVEL, Part.mjSTATE_CTRL
    return [mujoco.mj_stateSize(model, int(Part.mjSTATE_INTEGRATION) & (int(part) - 1)) for part in parts]


def last_stage(model: Any) -> int:
    """How far to compute at the new state. Accelerations cost nearly another step, so only if a sensor needs them."""
    return int(max([int(mujoco.mjtStage.mjSTAGE_VEL), *model.sensor_needstage]))


class Stepper:
    """`step`, `batch`, `state` and `warnings` are addresses, good until `close`."""

    def __init__(self, model: Any) -> None:
        library = _library()
        config = _Config()
        error = ctypes.create_string_buffer(1000)
        library.mjb_defaultConfig(ctypes.byref(config))
        config.nthread, config.persistent = 1, True
        self.model = model
        self.batch = library.mjb_makeBatch(model._address, 1, ctypes.byref(config), error, 1000)
        if not self.batch:
            raise RuntimeError(error.value.decode(errors="replace"))
        self.close = weakref.finalize(self, library.mjb_deleteBatch, self.batch)
        self.step = ctypes.cast(library.mjb_step, c_void_p).value or 0
        self.state = library.mjb_state(self.batch)
        self.warnings = library.mjb_warning(self.batch)

    def output(self, field: str) -> int:
        """The address to which each step copies a field of mjData. An empty one is never read."""
        return _library().mjb_output(self.batch, field.encode(), None, None) or self.state

    def trouble(self) -> str:
        """Why the last step failed."""
        if error := _library().mjb_error(self.batch, 0):
            return f"MuJoCo failed: {' '.join(error.decode(errors='replace').split())}"
        counts = array_at(self.warnings, (WARNINGS, 2), np.int32)
        kind = max(np.flatnonzero(counts[:, 1] > 1), key=lambda kind: (kind == Alarm.mjWARN_BADCTRL, -kind))
        alarm = Alarm(kind)
        element = int(counts[kind, 0])
        if alarm == Alarm.mjWARN_BADCTRL:
            name = control_signal(self.model).suffixes()[element][1:]
            return f"the control {name} is beyond {mujoco.mjMAXVAL:g}, which MuJoCo refuses. Limit it"
        unstable = {Alarm.mjWARN_BADQPOS: "position", Alarm.mjWARN_BADQVEL: "velocity"}
        if quantity := (unstable | {Alarm.mjWARN_BADQACC: "acceleration"}).get(alarm):
            name = joint_signal(self.model, unstable.get(alarm, "velocity")).suffixes()[element][1:]
            found = f"MuJoCo's simulation is unstable: the {quantity} of {name} is NaN or beyond {mujoco.mjMAXVAL:g}"
            return f"{found}. Lower the gains, or give a max_step under {self.model.opt.timestep:g} s"
        return f"MuJoCo's result cannot be trusted: {mujoco.mju_warningText(int(kind), element)}"
