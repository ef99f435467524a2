"""Calls a C library from a block's methods, compiled or not, through addresses held in `Handle` fields.

An address is data, so the compiled code holds none and can be kept on disk. The compiler has its own form of both.
"""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np


def call(function: int, *arguments: float) -> int:
    """Call the C function at an address. It takes up to six integers or pointers, and doubles, and returns an `int`."""
    kinds = (ctypes.c_double if isinstance(argument, float) else ctypes.c_int64 for argument in arguments)
    return ctypes.CFUNCTYPE(ctypes.c_int, *kinds)(int(function))(*arguments)


def array_at(address: int, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """The memory at an address, as an array to read or write."""
    memory: Any = (ctypes.c_char * (math.prod(shape) * np.dtype(dtype).itemsize)).from_address(int(address))
    return np.ndarray(shape, dtype, memory)
