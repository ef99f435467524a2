"""Runs a command, whose module is imported only then, and turns what it raises into an exit status."""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from .exit_status import BAD_INPUT, FAULT, SIGNALLED
from .usage import parse


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the `blockrun` command with these arguments, or else the process's own, and return its exit status."""
    _open_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    given = parse(list(sys.argv[1:] if arguments is None else arguments))
    if getattr(given, "json", False) and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # as JSON is, in any locale
    # The matrices here are small, and BLAS threads would only wait on one another.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        if arguments is None:
            _import_and_freeze(given.command)
        status = _dispatch(given)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return SIGNALLED + signal.SIGINT
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        _drop_output()
        return SIGNALLED + 13  # SIGPIPE, which Windows does not define
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"blockrun: {place}{error.strerror or error}.", file=sys.stderr)
    except MemoryError:
        print("blockrun: out of memory. Use smaller signals, delays or files, or allow it more.", file=sys.stderr)
    except Exception:  # left to Python it would be status 1, which is a broken bound
        traceback.print_exc()
    try:
        sys.stdout.flush()
    except OSError:
        _drop_output()
    return FAULT


def _open_closed_streams() -> None:
    """Put the null device in place of each closed standard stream. Else a log or a port would get its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            null = open(os.devnull, mode)  # noqa: SIM115  (it takes the lowest free descriptor, for good)
            os.set_inheritable(null.fileno(), True)
            setattr(sys, name, null)


def _drop_output() -> None:
    """Discard what standard output cannot take, or Python would try again as it exits, and change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _import_and_freeze(command: str) -> None:
    """Import a command, and keep the collector from searching what that made, during the import, later and at exit."""
    gc.disable()
    importlib.import_module(f".commands.{command}", __package__)
    gc.freeze()
    gc.set_threshold(100_000)  # a large graph is millions of objects, none of them garbage
    gc.enable()


def _dispatch(given: argparse.Namespace) -> int:
    from ...runtime import Fault, GraphError, Invalid
    from ..printing import print_error, print_message

    try:
        return importlib.import_module(f".commands.{given.command}", __package__).main(given)
    except GraphError as error:
        total = f"\n{len(error.problems)} problems; nothing ran." if len(error.problems) > 1 else ""
        print_message(f"{error}{total}")
        return BAD_INPUT
    except Invalid as error:
        print_error(error)
        return BAD_INPUT
    except Fault as error:
        print_message(error)
        return FAULT
