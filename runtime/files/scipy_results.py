"""Keeps what SciPy gave while a graph file was loaded, as importing SciPy takes longer than the rest of a load."""

from __future__ import annotations

import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from . import cache as disk
from .inputs import set_context

MOST_BYTES = 1_000_000

_Results = dict[bytes, bytes]  # pickled, by a hash of the call
_RESULTS: ContextVar[tuple[_Results, _Results] | None] = ContextVar("results", default=None)  # stored, and used
_latest: _Results = {}  # those of the latest load, whose plan is made again for the first change of its params


def scipy_linalg(name: str, *arguments: Any, **options: Any) -> Any:
    """Call a function of `scipy.linalg`, unless the last load of this graph file made the very same call."""

    def call() -> Any:
        return getattr(import_module("scipy.linalg"), name)(*arguments, **options)

    results = _RESULTS.get()
    if results is None and "scipy.linalg" in sys.modules:
        return call()
    stored, used = results or (_latest, {})
    key = hashlib.sha256(pickle.dumps((_libraries(), name, arguments, options))).digest()
    used[key] = stored.get(key) or pickle.dumps(call())
    return pickle.loads(used[key])


@contextmanager
def keeping_scipy_results(graph: Path) -> Iterator[None]:
    """A context for loading a graph file, which has one file of results in the cache."""
    if "scipy.linalg" in sys.modules:  # there is nothing left to save
        yield
        return
    key = disk.digest("scipy", str(graph.absolute()), sys.version)
    stored: _Results = pickle.loads(data) if (data := disk.read(key)) else {}
    used: _Results = {}
    with set_context(_RESULTS, (stored, used)):
        yield
    _latest.clear()
    _latest.update(used)
    if used.keys() - stored.keys() and sum(map(len, used.values())) <= MOST_BYTES:
        disk.write(key, pickle.dumps(used))


@cache
def _libraries() -> tuple[str, ...]:
    """What a result depends on beside its call. The rounding of BLAS differs from one processor to another."""
    return version("scipy"), np.__version__, *disk.processor()
