"""Makes a compiled function into a built-in one of Python's, which takes a tenth as long to call as ctypes does."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

import llvmlite.binding as llvm

# What such a function needs, to take its `self` as an address and to give a number back.
TO_ADDRESS = "PyLong_AsVoidPtr"
FROM_NUMBER = "PyLong_FromLongLong"
_NO_ARGUMENTS = 4  # METH_NOARGS
_NEW_FUNCTION = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
_new_function = _NEW_FUNCTION(("PyCFunction_NewEx", ctypes.pythonapi))


class _MethodDef(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


def as_builtin(code: int, address: int) -> tuple[Callable[[], int], object]:
    """A built-in function that runs `code` with an address as its `self`, and an object that has to outlive it.

    The function keeps the interpreter's lock while it runs.
    """
    definition = _MethodDef(b"one_tick", code, _NO_ARGUMENTS, None)
    return _new_function(ctypes.addressof(definition), address, None), definition


def export_symbols() -> None:
    for name in (TO_ADDRESS, FROM_NUMBER):
        llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
