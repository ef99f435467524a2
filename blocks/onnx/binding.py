"""A model's session in onnxruntime, with buffers bound to it, behind C addresses for compiled code to run."""

from __future__ import annotations

import ctypes
import weakref
from ctypes import byref, c_char_p, c_int64, c_void_p
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.system import missing
from .model import DTYPES, FATAL, REQUIREMENT, Model, Tensor, one_line, onnxruntime

API_VERSION = 5
# Where each function is in the table OrtApi of onnxruntime_c_api.h. Later versions only add to its end.
FUNCTIONS = {
    "GetErrorMessage": 2,
    "CreateEnv": 3,
    "CreateSessionFromArray": 8,
    "CreateSessionOptions": 10,
    "SetSessionLogSeverityLevel": 22,
    "SetIntraOpNumThreads": 24,
    "CreateRunOptions": 39,
    "RunOptionsSetRunLogSeverityLevel": 41,
    "CreateTensorWithDataAsOrtValue": 49,
    "CreateCpuMemoryInfo": 69,
    "ReleaseStatus": 93,
    "ReleaseMemoryInfo": 94,
    "ReleaseSession": 95,
    "ReleaseValue": 96,
    "ReleaseRunOptions": 97,
    "ReleaseSessionOptions": 100,
    "RunWithBinding": 133,
    "CreateIoBinding": 134,
    "ReleaseIoBinding": 135,
    "BindInput": 136,
    "BindOutput": 137,
}


@cache
def function_table() -> Any:
    """The addresses of the C interface's functions, from the library that comes with the Python package."""
    runtime = onnxruntime()
    folder = Path(runtime.__file__).with_name("capi")
    files = [*folder.glob("libonnxruntime.*"), *folder.glob("onnxruntime.dll")]
    if not files:
        raise missing("this block", REQUIREMENT, f"with the C library that this {runtime.__version__} lacks")
    get_base = ctypes.CDLL(str(files[0])).OrtGetApiBase
    get_base.restype = ctypes.POINTER(c_void_p)
    return ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), ctypes.c_uint32)(get_base()[0])(API_VERSION)


def _function(name: str, result: Any) -> Any:
    return ctypes.CFUNCTYPE(result)(function_table()[FUNCTIONS[name]])


def _call(name: str, *arguments: Any) -> None:
    """Call a function that gives a status, and raise `RuntimeError` with its message if it failed."""
    if status := _function(name, c_void_p)(*(c_int64(each) if isinstance(each, int) else each for each in arguments)):
        message = _function("GetErrorMessage", c_char_p)(c_void_p(status))
        _function("ReleaseStatus", None)(c_void_p(status))
        raise RuntimeError(one_line(message.decode(errors="replace")))


class _Owned:
    """An object that the function `create` makes, and that is released along with this one."""

    def __init__(self, kind: str, create: str, *arguments: Any) -> None:
        self._as_parameter_ = made = c_void_p()
        _call(create, *arguments, byref(made))
        self.address = made.value or 0
        # The arguments are held until then, as the object may refer to them.
        weakref.finalize(self, _release, kind, made, arguments).atexit = False


def _release(kind: str, made: c_void_p, _held: object) -> None:
    _function(f"Release{kind}", None)(made)


@cache
def _environment() -> c_void_p:
    environment = c_void_p()
    _call("CreateEnv", FATAL, b"blockrun", byref(environment))
    return environment


@lru_cache(maxsize=4)
def _session(data: bytes) -> _Owned:
    """A session that works in the thread that calls it. It keeps nothing between calls, so runs can share it."""
    environment = _environment()
    options = _Owned("SessionOptions", "CreateSessionOptions")
    _call("SetIntraOpNumThreads", options, 1)
    _call("SetSessionLogSeverityLevel", options, FATAL)
    return _Owned("Session", "CreateSessionFromArray", environment, data, len(data), options)


def tensor_table(tensors: tuple[Tensor, ...]) -> np.ndarray:
    """A row for each tensor: its kind, its size, and how many values come before it. Each value has 8 bytes of room."""
    starts = np.cumsum([0, *(tensor.size for tensor in tensors)])
    rows = [(tensor.kind, tensor.size, start) for tensor, start in zip(tensors, starts, strict=False)]
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


class Binding:
    """A model with a buffer for its inputs and one for its outputs, each laid out as `tensor_table` says.

    The function at `run` takes the addresses of `session`, `options` and `bound`, and gives 0 if it succeeds.
    """

    def __init__(self, model: Model) -> None:
        self.run: int = function_table()[FUNCTIONS["RunWithBinding"]]
        self.session = _session(model.data)
        self.options = _Owned("RunOptions", "CreateRunOptions")
        _call("RunOptionsSetRunLogSeverityLevel", self.options, FATAL)
        self.bound = _Owned("IoBinding", "CreateIoBinding", self.session)
        self.inputs = self._bind("BindInput", model.inputs)
        self.outputs = self._bind("BindOutput", model.outputs)
        for _ in range(2):  # the first runs plan and allocate its working memory
            self.try_once()

    def try_once(self) -> None:
        """Run the model on what the buffer holds. Raises `RuntimeError` with the reason if it fails."""
        _call("RunWithBinding", self.session, self.options, self.bound)

    def _bind(self, bind: str, tensors: tuple[Tensor, ...]) -> np.ndarray:
        buffer = np.zeros(sum(tensor.size for tensor in tensors))
        memory = _Owned("MemoryInfo", "CreateCpuMemoryInfo", 0, 0)
        for tensor, (kind, size, start) in zip(tensors, tensor_table(tensors).tolist(), strict=True):
            data = c_void_p(buffer[start:].ctypes.data), size * np.dtype(DTYPES[kind]).itemsize
            shape = (c_int64 * len(tensor.shape))(*tensor.shape), len(tensor.shape)
            value = _Owned("Value", "CreateTensorWithDataAsOrtValue", memory, *data, *shape, kind)
            _call(bind, self.bound, tensor.name.encode(), value)
        return buffer
