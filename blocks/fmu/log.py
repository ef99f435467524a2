"""Keeps the last messages of each running FMU, for the fault that may follow them."""

from __future__ import annotations

import ctypes
import itertools
import textwrap
from collections import deque
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

from .archive import fmpy

_FAILURES = {"logStatusDiscard", "logStatusError", "logStatusFatal"}
_QUIET = {*_FAILURES, "logStatusWarning", "logAll"}

_numbers = itertools.count(1)
_by_instance: WeakValueDictionary[bytes, Log] = WeakValueDictionary()


class Log:
    """The latest messages of the instance called `name`. An FMU is given `fmi2_callbacks` or `fmi3_callback`."""

    def __init__(self) -> None:
        self.name = f"blockrun{next(_numbers)}"
        self.messages: deque[bytes] = deque(maxlen=3)
        _by_instance[self.name.encode()] = self

    def fmi3_callback(self, _environment: int, _status: int, _category: bytes, message: bytes | None) -> None:
        self.messages.append(message or b"")

    def fmi2_callbacks(self) -> Any:
        callbacks = fmpy().fmi2.fmi2CallbackFunctions.from_buffer_copy(fmpy().fmi2.defaultCallbacks)
        callbacks.logger = _fmi2_logger()
        with suppress(OSError):  # FMPy has no proxy for some platforms, and a message then keeps its %g
            import_module("fmpy.logging").addLoggerProxy(ctypes.byref(callbacks))
        return callbacks

    def quoted(self) -> str:
        """The messages as a sentence to follow another, or nothing."""
        text = textwrap.shorten(b" ".join(self.messages).decode(errors="replace"), 1000, placeholder=" [...]")
        return f". It says: {''.join(filter(str.isprintable, text)).rstrip('.')}" if text else ""


def turn_on(fmu: Any, declared: set[str]) -> None:
    """Ask for the messages about failures, but not for categories that might call Python in every tick."""
    if declared & _FAILURES:  # PythonFMU puts an exception in no category, so any filter would drop it
        fmu.setDebugLogging(True, [] if declared <= _QUIET else sorted(declared & _FAILURES))


@cache
def _fmi2_logger() -> Any:
    """One function for all instances, as FMPy's proxy, which fills in a message's numbers, remembers only one."""

    def logger(environment: int, name: bytes, status: int, category: bytes, message: bytes | None) -> None:
        if log := _by_instance.get(name):
            log.messages.append(message or b"")
        else:  # an instance that the user's program made
            fmpy().fmi1.printLogMessage(environment, name, status, category, message)

    return fmpy().fmi2.fmi2CallbackLoggerTYPE(logger)
