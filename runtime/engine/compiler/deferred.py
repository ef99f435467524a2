"""Lets ticks call `adapt` through its address, so that it is compiled once for all graphs, and only if needed."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

ADAPT = "blockrun_adapt"  # the integrator's error control
ADAPT_ADDRESS = f"{ADAPT}_address"
ADAPT_LOAD = f"{ADAPT}_load"


class DeferredAdapt:
    """The error control, compiled on first use. A tick finds it in ADAPT_ADDRESS, and calls ADAPT_LOAD if that is 0."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._engine = None
        self._loading = threading.Lock()
        self._address = ctypes.c_void_p()
        self._loader = ctypes.CFUNCTYPE(None)(self.load)
        llvm.add_symbol(ADAPT_ADDRESS, ctypes.addressof(self._address))
        llvm.add_symbol(ADAPT_LOAD, ctypes.cast(self._loader, ctypes.c_void_p).value)

    def load(self) -> None:
        with self._loading:
            if self._engine is None:
                self._engine = self._build()
                self._address.value = self._engine.get_function_address(ADAPT)
