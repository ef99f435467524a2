"""Memory that several processes share, by way of a file, and the fence that orders their reads and writes."""

from __future__ import annotations

import ctypes
import mmap
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

# In memory where the system has such a folder, so that no write to a shared page waits for a disk.
SHARED_FOLDER = Path("/dev/shm" if sys.platform == "linux" else tempfile.gettempdir())
_FENCE = "define void @fence() {\n  fence acq_rel\n  ret void\n}"


def share(size: int, prefix: str = "blockrun-") -> tuple[Path, mmap.mmap]:
    """New zeroed memory that only this user's processes can `attach` to. Follow it with `unlink_shared`."""
    descriptor, name = tempfile.mkstemp(prefix=prefix, dir=SHARED_FOLDER)
    with open(descriptor, "wb") as file:
        file.write(bytes(size))
    return Path(name), attach(Path(name))


def attach(path: Path) -> mmap.mmap:
    """Map the memory that `share` made."""
    with path.open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def unlink_shared(path: Path) -> None:
    """Remove the file of shared memory. Once all have attached, this keeps a kill from leaving it behind."""
    with suppress(OSError):  # it may be gone already, and Windows removes no open file
        path.unlink()


@cache
def memory_fence() -> Callable[[], None]:
    """A function that is both an acquire and a release fence. Python has none, so LLVM makes it.

    A writer calls it between its data and the counter that announces them, and a reader between the counter and the
    data. Without it, an ARM processor may show the reader the counter first. Unlike a lock, it never waits.
    """
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_FENCE, llvm.create_context()), machine)
    engine.finalize_object()
    fence = ctypes.PYFUNCTYPE(None)(engine.get_function_address("fence"))  # this kind keeps the interpreter's lock
    vars(fence)["engine"] = engine  # which owns the machine code
    return fence
