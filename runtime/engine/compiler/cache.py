"""Gives a kernel's code: from this process, from the disk, or else from numba."""

from __future__ import annotations

import json
import sys
import uuid
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from ...files import cache as disk
from .fingerprint import Fingerprint
from .kernel import Kernel, NotCompilable


class KernelCode(NamedTuple):
    """A kernel in LLVM's intermediate form, or else the `reason` why it runs as Python."""

    symbol: str
    text: str = ""
    reason: str = ""
    portable: bool = True  # whether another process may use it


_kernels: dict[str, KernelCode] = {}


def kernel_code(kernel: Kernel, mark: Fingerprint, announce: Callable[[], None]) -> KernelCode:
    """The code of a kernel with this fingerprint. Calls `announce` first if it has to be compiled."""
    slots = [slot._replace(taped=False) for slot in kernel.slots]
    key = disk.digest(toolchain(), mark.digest, slots, kernel.is_built_in)
    refusal_key = disk.digest(key, mark.location)  # a refusal names a file and a line, and code does not
    if code := _stored(key) or _stored(refusal_key):
        return code
    announce()
    from .jit import compile_kernel

    symbol = f"kernel_{key if mark.exact else uuid.uuid4().hex}"
    try:
        text = compile_kernel(kernel, mark.methods, symbol)
        code = KernelCode(symbol, text, portable=mark.exact and "numba.dynamic.globals" not in text)
    except NotCompilable as error:
        if kernel.is_built_in:
            raise
        code = KernelCode(f"python_{key}", reason=str(error), portable=mark.exact)
        key = refusal_key
    if code.portable or code.reason:
        _kernels[key] = code
    if code.portable:
        disk.write(key, json.dumps(code).encode())
    return code


def _stored(key: str) -> KernelCode | None:
    if key not in _kernels and (stored := disk.read(key)):
        _kernels[key] = KernelCode(*json.loads(stored))
    return _kernels.get(key)


@cache
def toolchain() -> str:
    """A hash of all that shapes a kernel's code besides its source: this package, the compilers and the processor."""
    versions = [sys.version, *map(version, ("numba", "llvmlite", "numpy"))]
    return disk.digest(source_digest(Path(__file__).parent), versions, disk.processor())


@cache
def source_digest(folder: Path) -> str:
    return disk.digest([path.read_bytes() for path in sorted(folder.rglob("*.py"))])
