"""Builds an export with this computer's C compiler, and steps it from Python."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...runtime.errors import Fault, Invalid, suggest
from .interface import Export

FLAGS = ("-std=c99", "-O1")


def build_library(code: Export, library: Path, flags: Sequence[str] = FLAGS, others: Sequence[Path] = ()) -> None:
    """Compile an export, and some other C files that may include its header, with `$CC` or else `cc`."""
    compiler = shlex.split(os.environ.get("CC", "cc"))
    with tempfile.TemporaryDirectory() as folder:
        code.write(folder)
        sources = [Path(folder, f"{code.name}.c"), *others]
        command = [*compiler, *flags, "-shared", "-fPIC", "-iquote", folder, *sources, "-o", library, "-lm"]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        except FileNotFoundError:
            raise Invalid(f"there is no C compiler called {compiler[0]}. Install one, or name it in CC.") from None
    if done.returncode:
        raise Fault(f"{compiler[0]} could not build {code.name}.c:\n{done.stderr[:2000]}")


class HostController:
    """An export that is built and loaded, with a state of its own. A row holds the numbers of a struct."""

    def __init__(self, code: Export, flags: Sequence[str] = FLAGS) -> None:
        self.code = code
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, "controller.so")
            build_library(code, path, flags)
            self._library = ctypes.CDLL(str(path))
        self.state = ctypes.create_string_buffer(code.state_bytes)
        self._inputs = np.zeros(sum(port.size for port in code.inputs), code.dtype)
        self._outputs = np.zeros(sum(port.size for port in code.outputs), code.dtype)
        self._step = self._library[f"{code.name}_step"]
        self._arguments = self.state, self._inputs.ctypes, self._outputs.ctypes
        self.reset()

    def reset(self) -> None:
        """Go back to before the first step, and to the params as they were exported."""
        self._library[f"{self.code.name}_init"](self.state)

    def step(self, inputs: ArrayLike = ()) -> np.ndarray:
        """Take one step, and return its outputs. Raises `Fault`, which names the block, if it fails."""
        self._inputs[:] = inputs
        if failed := self._step(*self._arguments):
            raise Fault(f"{self.code.blocks[failed - 1]} failed in {self.code.name}_step.")
        return self._outputs.copy()

    def run(self, inputs: np.ndarray) -> np.ndarray:
        """Take a step for each row of inputs, and return a row of outputs for each."""
        return np.array([self.step(row) for row in inputs])

    def set(self, name: str, value: ArrayLike) -> None:
        """Change one of the export's `params`, to a value in SI."""
        params = {param.name: param for param in self.code.params}
        if name not in params:
            raise Invalid(f"the export cannot change {name}. {suggest(name, params)}")
        param = params[name]
        numbers = np.full(len(param.values), value, self.code.dtype)
        argument = numbers.ctypes if len(numbers) > 1 else np.ctypeslib.as_ctypes_type(numbers.dtype)(numbers[0])
        if self._library[param.setter](self.state, argument):
            raise Invalid(f"{name} takes {param.low:g} to {param.high:g}, found {value}. Keep within that.")
