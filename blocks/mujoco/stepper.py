"""One MuJoCo simulation behind C addresses, for compiled code to step.

It is a batch of one. `mjb_step` returns MuJoCo's errors where `mj_step` would end the process, and it computes the new
state's positions and sensors as the first half of the next step, so that they cost nothing.
"""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import ctypes
import weakref
from ctypes import byref, c_char_p, c_int, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from ...runtime import Invalid
from ...runtime.foreign import array_at, call
from .ports import control_signal, joint_signal

StatePart = mujoco.mjtState
WarningKind = mujoco.mjtWarning
WARNINGS = int(WarningKind.mjNWARNING)
# How far to compute at a new state. Accelerations would cost another step, so they stay those of the last one.
STAGE = int(mujoco.mjtStage.mjSTAGE_VEL)
_UNSTABLE = {
    WarningKind.mjWARN_BADQPOS: "position",
    WarningKind.mjWARN_BADQVEL: "velocity",
    WarningKind.mjWARN_BADQACC: "acceleration",
}
# From mjbatch.h: each function's result, then its arguments.
SIGNATURES = {
    "mjb_defaultConfig": (None, c_void_p),
    "mjb_makeBatch": (c_void_p, c_void_p, c_int, c_void_p, c_char_p, c_int),
    "mjb_deleteBatch": (None, c_void_p),
    "mjb_nthread": (c_int, c_void_p),
    "mjb_nstate": (c_int, c_void_p),
    "mjb_state": (c_void_p, c_void_p),
    "mjb_warning": (c_void_p, c_void_p),
    "mjb_output": (c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
    "mjb_expand": (c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
    "mjb_forward": (c_int, c_void_p, c_void_p, c_int, c_int),
    "mjb_step": (c_int, c_void_p, c_void_p, c_int, c_int, c_int),
    "mjb_error": (c_char_p, c_void_p, c_int),
}
TRIAL_MODEL = """<mujoco><worldbody><body><joint name="j" axis="0 1 0"/><geom pos="1 0 0" size="0.1"/></body>
</worldbody><actuator><motor joint="j"/></actuator><sensor><jointvel joint="j"/></sensor></mujoco>"""


class _Config(ctypes.Structure):
    """mjBatchConfig, with room for the fields that a later version may add and `mjb_defaultConfig` would fill."""

    _fields_ = (("nthread", c_int), ("persistent", ctypes.c_bool), ("room_to_grow", ctypes.c_char * 256))


@cache
def _library() -> Any:
    [file] = Path(mujoco.__file__).parent.glob("*mujoco.*")  # libmujoco.so.X, libmujoco.X.dylib or mujoco.dll
    library = ctypes.CDLL(str(file))
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = arguments
    return library


@cache
def check_interface() -> None:
    """Refuse a MuJoCo whose C interface is not the one that `Stepper` was written for."""
    try:
        _compare_one_step()
    except (AttributeError, OSError, RuntimeError, ValueError) as error:
        found = f"this block cannot use the C interface of MuJoCo {mujoco.__version__}: {error}"
        raise Invalid(f'{found}. Install a version that is known to work: `pip install "mujoco==4.2.*"`.') from error


def _compare_one_step() -> None:
    """Step a small model as the block does and with `mj_step`. No address is used until its size has been checked."""
    model = mujoco.MjModel.from_xml_string(TRIAL_MODEL)
    data = mujoco.MjData(model)
    if data.warning.number.strides != (8,):
        raise RuntimeError("a warning is not two 32-bit numbers")
    data.ctrl = 1
    start = state_of(model, data)
    mujoco.mj_step(model, data)
    mujoco.mj_forward(model, data)
    stepper = Stepper(model)
    outputs = [(stepper.output(name, getattr(data, name).size), getattr(data, name)) for name in ("xpos", "sensordata")]
    array_at(stepper.state, start.shape, np.float64)[:] = start
    failed = call(stepper.step, stepper.batch, 0, 0, 1, STAGE)
    pairs = [*outputs, (stepper.state, state_of(model, data))]
    if failed or not all(np.array_equal(array_at(at, wanted.shape, np.float64), wanted) for at, wanted in pairs):
        raise RuntimeError("a trial step differs from mj_step")


def state_of(model: Any, data: Any) -> np.ndarray:
    """MuJoCo's state as one vector: all that the next step depends on."""
    state = np.zeros(mujoco.mj_stateSize(model, StatePart.mjSTATE_INTEGRATION))
    mujoco.mj_getState(model, data, state, StatePart.mjSTATE_INTEGRATION)
    return state


def start_of(model: Any, part: str) -> int:
    """Where a part such as QVEL starts in the state, whose parts go by their bits."""
    before = int(getattr(StatePart, f"mjSTATE_{part}")) - 1
    return mujoco.mj_stateSize(model, int(StatePart.mjSTATE_INTEGRATION) & before)


def late_readings(model: Any) -> np.ndarray:
    """The elements of sensordata that need accelerations, and so are left by the last step."""
    return np.flatnonzero(np.repeat(model.sensor_needstage > STAGE, model.sensor_dim))


class Stepper:
    """A batch of one simulation. `step`, `forward`, `batch`, `state` and `warnings` are addresses, until `close`."""

    def __init__(self, model: Any) -> None:
        library = _library()
        config = _Config()
        error = ctypes.create_string_buffer(1000)
        library.mjb_defaultConfig(byref(config))
        config.nthread = 1
        config.persistent = True
        self.model = model
        self.batch = library.mjb_makeBatch(model._address, 1, byref(config), error, len(error))
        if not self.batch:
            raise RuntimeError(error.value.decode(errors="replace"))
        self.close = weakref.finalize(self, library.mjb_deleteBatch, self.batch)
        size = mujoco.mj_stateSize(model, StatePart.mjSTATE_INTEGRATION)
        if library.mjb_nthread(self.batch) != 1 or library.mjb_nstate(self.batch) != size:
            raise RuntimeError("the batch is not laid out as expected")
        self.step = ctypes.cast(library.mjb_step, c_void_p).value or 0
        self.forward = ctypes.cast(library.mjb_forward, c_void_p).value or 0
        self.state = library.mjb_state(self.batch)
        self.warnings = library.mjb_warning(self.batch)

    def output(self, field: str, size: int) -> int:
        """The address to which each step copies a field of mjData, which must hold `size` doubles."""
        return self._address(_library().mjb_output, field, size, 8)

    def setting(self, field: str, size: int, width: int = 8) -> int:
        """The address from which each step takes a field of mjModel, of `size` numbers of `width` bytes."""
        return self._address(_library().mjb_expand, field, size, width)

    def _address(self, function: Any, field: str, size: int, width: int) -> int:
        if not size:
            return self.state  # any address serves, as nothing is read
        found = c_int()
        found_width = c_int()
        address = function(self.batch, field.encode(), byref(found), byref(found_width))
        if not address or (found.value, found_width.value) != (size, width):
            raise RuntimeError(f"{field} is not laid out as expected")
        return address

    def failure(self) -> str:
        """Why the last step failed."""
        if error := _library().mjb_error(self.batch, 0):
            return f"MuJoCo failed: {' '.join(error.decode(errors='replace').split())}"
        counts = array_at(self.warnings, (WARNINGS, 2), np.int32)
        kind = max(np.flatnonzero(counts[:, 1] > 1), key=lambda kind: (kind == WarningKind.mjWARN_BADCTRL, -kind))
        warning = WarningKind(kind)
        element = int(counts[kind, 0])
        if warning == WarningKind.mjWARN_BADCTRL:
            name = control_signal(self.model).suffixes()[element][1:]
            return f"the control {name} is beyond {mujoco.mjMAXVAL:g}, which MuJoCo refuses. Limit it"
        if warning in _UNSTABLE:
            quantity = _UNSTABLE[warning]
            joints = joint_signal(self.model, "position" if quantity == "position" else "velocity")
            name = joints.suffixes()[element][1:]
            found = f"MuJoCo's simulation is unstable: the {quantity} of {name} is NaN or beyond {mujoco.mjMAXVAL:g}"
            return f"{found}. Lower the gains, or give a max_step under {self.model.opt.timestep:g} s"
        return f"MuJoCo's result cannot be trusted: {mujoco.mju_warningText(int(kind), element)}"
