"""Lets ticks call a function through its address, so that it is compiled once for all graphs, and only if needed."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

ADAPT = "blockrun_adapt"  # the integrator's error control


class DeferredFunction:
    """A function that is built at its first call.

    A tick finds its address in `NAME_address`, and calls `NAME_load` first if that is still 0.
    """

    def __init__(self, name: str, build: Callable[[], Any]) -> None:
        self._name = name
        self._build = build
        self._engine = None
        self._loading = threading.Lock()
        self._address = ctypes.c_void_p()
        self._loader = ctypes.CFUNCTYPE(None)(self.load)
        llvm.add_symbol(f"{name}_address", ctypes.addressof(self._address))
        llvm.add_symbol(f"{name}_load", ctypes.cast(self._loader, ctypes.c_void_p).value)

    def load(self) -> None:
        with self._loading:
            if self._engine is None:
                self._engine = self._build()
                self._address.value = self._engine.get_function_address(self._name)
