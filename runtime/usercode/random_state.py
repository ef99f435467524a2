"""Seeds the global random generators for users' Python code, and keeps its draws apart from the program's own.

A `step()` exchanges them twice. `getstate` and `get_state` would make that take ten times as long, so the generators'
states are copied in place. Neither library has a public way to seed a generator that is made without a seed.
"""

from __future__ import annotations

import _random
import ctypes
import hashlib
import importlib
import random
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from .random_scan import ReachableValues

_MT19937_BYTES = 4 * 625  # its words, and its position in them
_PYTHON_GLOBAL: Any = random.random.__self__  # pyright: ignore[reportAttributeAccessIssue]
_NUMPY_GLOBAL = np.random.random.__self__  # pyright: ignore[reportAttributeAccessIssue]
LIBRARY_GLOBALS = (_PYTHON_GLOBAL, _NUMPY_GLOBAL)
_np_random: Any = np.random  # its stubs lack what is used here
_seed_from_system = random.Random.seed

# There is one set of globals, so a second thread cannot have its own.
_in_use = threading.RLock()


def seed_for(seed: int, name: str) -> int:
    """The seed of one of a run's streams of random numbers."""
    return int.from_bytes(hashlib.sha256(f"{seed} {name}".encode()).digest())


class GlobalGenerators:
    """A context in which the global random generators follow `seed`. Outside it they are the program's own.

    They are `np.random`, `random`, the source of a generator that is made without a seed, and any generator among
    `reached`. `drew` says whether the last `with` used one of the first three.
    """

    def __init__(self, seed: int, reached: Sequence[Any] = ()) -> None:
        numpy = np.random.MT19937(seed_for(seed, "np.random"))
        python = random.Random(seed_for(seed, "random"))
        self._numpy = _Swap(_numpy_state, _set_numpy_state, (None, _numpy_words(numpy).tobytes(), bytes(len(_SPARE))))
        self._python = _Swap(_python_state, _set_python_state, (_python_words(python).tobytes(), None))
        self._swaps = [self._numpy, self._python, _Swap(_entropy, _set_entropy, (random.getrandbits, _seed_from_run))]
        self._swaps += _swaps_for(reached, seed)
        self._depth = 0
        self._installed = False
        self.drew = False

    @classmethod
    def for_blocks(cls, seed: int, classes: Iterable[type]) -> Self | None:
        """The generators for a run of these block classes, or None if they cannot draw, and so need pay nothing."""
        reach = ReachableValues(classes)
        return cls(seed, reach.values) if reach.may_draw else None

    def __enter__(self) -> Self:
        self._depth += 1
        self.drew = False
        if self._depth == 1 and _in_use.acquire(blocking=False):
            self._installed = True
            self._at_entry = self._numpy.held, self._python.held
            for swap in self._swaps:
                swap.exchange()
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0 and self._installed:
            for swap in reversed(self._swaps):
                swap.exchange()
            self.drew = (self._numpy.held, self._python.held) != self._at_entry
            self._installed = False
            _in_use.release()

    def snapshot(self) -> object:
        return [swap.held for swap in self._swaps]

    def restore(self, snapshot: Any) -> None:
        for swap, state in zip(self._swaps, snapshot, strict=True):
            swap.held = state


@dataclass
class _Swap:
    """Exchanges the state of a generator with `held`: the run's state for the program's, and then back."""

    get: Callable[[], Any]
    put: Callable[[Any], object]
    held: Any

    def exchange(self) -> None:
        present = self.get()
        self.put(self.held)
        self.held = present


def _bytes_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")


def _python_words(generator: random.Random) -> memoryview:
    """A view of a generator's state, which is all that its C object holds after the header."""
    header = object.__basicsize__
    return _bytes_at(id(generator) + header, _random.Random.__basicsize__ - header)


def _numpy_words(bits: np.random.MT19937) -> memoryview:
    return _bytes_at(bits.ctypes.state_address, _MT19937_BYTES)


def _spare_normal() -> memoryview:
    """A view of where `np.random` keeps the second of a pair of normal numbers, found in a generator that has one."""
    sample = _np_random.RandomState(0)
    sample.normal()
    flag_and_value = struct.pack("id", *sample.get_state()[3:])
    offset = _bytes_at(id(sample), type(sample).__basicsize__).tobytes().index(flag_and_value)
    return _bytes_at(id(_NUMPY_GLOBAL) + offset, len(flag_and_value))


_PYTHON_WORDS = _python_words(_PYTHON_GLOBAL)
_RUN_BITS = np.random.MT19937(0)  # is behind `np.random` in every run, as the program's own may be of another kind
_RUN_WORDS = _numpy_words(_RUN_BITS)
_SPARE = _spare_normal()


def _numpy_state() -> tuple[Any, bytes, bytes]:
    """The state of `np.random`. None stands for `_RUN_BITS`, so that a snapshot can be copied."""
    bits = _np_random.get_bit_generator()
    return None if bits is _RUN_BITS else bits, _RUN_WORDS.tobytes(), _SPARE.tobytes()


def _set_numpy_state(state: tuple[Any, bytes, bytes]) -> None:
    bits, words, spare = state
    _np_random.set_bit_generator(bits or _RUN_BITS)  # this clears the spare
    _RUN_WORDS[:] = words
    _SPARE[:] = spare


def _python_state() -> tuple[bytes, float | None]:
    return _PYTHON_WORDS.tobytes(), _PYTHON_GLOBAL.gauss_next


def _set_python_state(state: tuple[bytes, float | None]) -> None:
    _PYTHON_WORDS[:], _PYTHON_GLOBAL.gauss_next = state


def _entropy() -> tuple[Any, Any]:
    """What seeds `np.random.default_rng()` and `random.Random()`."""
    return _np_random.bit_generator.randbits, random.Random.seed


def _set_entropy(sources: tuple[Any, Any]) -> None:
    _np_random.bit_generator.randbits, random.Random.seed = sources


def _seed_from_run(self: random.Random, a: Any = None, version: int = 2) -> None:
    _seed_from_system(self, random.getrandbits(128) if a is None else a, version)


def _swaps_for(values: Sequence[Any], seed: int) -> Iterator[_Swap]:
    """A swap for each generator among the values, and for numba's if one is a function that numba compiled."""
    own = (value for value in values if not any(value is each for each in LIBRARY_GLOBALS))
    kinds = np.random.Generator, np.random.RandomState, random.Random
    for index, generator in enumerate(value for value in own if issubclass(type(value), kinds)):
        number = seed_for(seed, f"global {index}")
        if isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
            yield _Swap(partial(getattr, bits, "state"), partial(setattr, bits, "state"), type(bits)(number).state)
        elif isinstance(generator, np.random.RandomState):
            yield _Swap(generator.get_state, generator.set_state, np.random.RandomState(number % 2**32).get_state())
        elif not isinstance(generator, random.SystemRandom):
            yield _Swap(generator.getstate, generator.setstate, random.Random(number).getstate())
    if any(type(value).__module__.startswith("numba.") for value in values):
        yield from (_numba_swap(kind, seed) for kind in ("np", "py"))


def _numba_swap(kind: str, seed: int) -> _Swap:
    helpers = importlib.import_module("numba._helperlib")
    address = getattr(helpers, f"rnd_get_{kind}_state_ptr")  # each thread has its own
    *words, position = random.Random(seed_for(seed, f"numba {kind}")).getstate()[1]
    return _Swap(
        lambda: helpers.rnd_get_state(address()),
        lambda state: helpers.rnd_set_state(address(), state),
        (position, words),
    )
