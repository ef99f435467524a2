"""Seeds the global random generators for users' Python code, and keeps its draws apart from the program's own.

A `step()` exchanges them twice. `getstate` and `get_state` would make that take ten times as long, so the generators'
words are copied in place. Neither library has a public way to seed a generator that is made without a seed.
"""

from __future__ import annotations

import _random
import ctypes
import hashlib
import importlib
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from .random_scan import Reach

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
    """In a `with`, the global generators follow `seed`. Outside it they are the program's own.

    They are `np.random`, `random`, the source of a generator that is made without a seed, and any generator among
    `reached`. `drew` says whether the last `with` used one of the first three.
    """

    def __init__(self, seed: int, reached: Sequence[Any] = ()) -> None:
        self._numpy = _NumpyGlobal(seed_for(seed, "np.random"))
        python = random.Random(seed_for(seed, "random"))
        self._python = _Swap(_python_state, _set_python_state, (_python_words(python).tobytes(), None))
        self._swaps = [self._python, _Swap(_entropy, _set_entropy, (random.getrandbits, _seed_from_run))]
        self._swaps += _swaps_for(reached, seed)
        self._depth = 0
        self._installed = False
        self.drew = False

    @classmethod
    def for_blocks(cls, seed: int, classes: Iterable[type]) -> Self | None:
        """The generators for a run of these block classes, or None if they cannot draw, and so need pay nothing."""
        reach = Reach(classes)
        return cls(seed, reach.values) if reach.may_draw else None

    def __enter__(self) -> Self:
        self._depth += 1
        self.drew = False
        if self._depth == 1 and _in_use.acquire(blocking=False):
            self._installed = True
            self._first_python_state = self._python.held
            self._numpy.install()
            for swap in self._swaps:
                swap.exchange()
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0 and self._installed:
            for swap in reversed(self._swaps):
                swap.exchange()
            self.drew = self._numpy.withdraw() or self._python.held != self._first_python_state
            self._installed = False
            _in_use.release()

    def snapshot(self) -> object:
        return self._numpy.snapshot(), [swap.held for swap in self._swaps]

    def restore(self, snapshot: Any) -> None:
        self._numpy.restore(snapshot[0])
        for swap, state in zip(self._swaps, snapshot[1], strict=True):
            swap.held = state


class _Swap:
    """Exchanges the state of a generator with `held`: the run's state for the program's, and then back."""

    def __init__(self, get: Callable[[], Any], put: Callable[[Any], object], held: Any) -> None:
        self._get = get
        self._put = put
        self.held = held

    def exchange(self) -> None:
        present = self._get()
        self._put(self.held)
        self.held = present


class _NumpyGlobal:
    """The generator behind `np.random`, which is exchanged whole.

    NumPy makes normal numbers in pairs, and an exchange drops the second. `_with_spare` is a state that has one.
    """

    def __init__(self, seed: int) -> None:
        self._own = np.random.MT19937(seed)
        self._words = _bytes_at(self._own.ctypes.state_address, _MT19937_BYTES)
        self._with_spare: Any = None

    def install(self) -> None:
        self._programs = _np_random.get_bit_generator()
        _np_random.set_bit_generator(self._own)
        if self._with_spare:
            np.random.set_state(self._with_spare)
        self._before = self.snapshot()

    def withdraw(self) -> bool:
        """Give the program its generator back, and say whether this one has moved on."""
        if self._with_spare or self.snapshot() != self._before:
            name, words, position, has_spare, spare = np.random.get_state()
            self._with_spare = (name, np.asarray(words).tolist(), position, has_spare, spare) if has_spare else None
        _np_random.set_bit_generator(self._programs)
        return self.snapshot() != self._before

    def snapshot(self) -> tuple[bytes, Any]:
        return self._words.tobytes(), self._with_spare

    def restore(self, snapshot: tuple[bytes, Any]) -> None:
        self._words[:], self._with_spare = snapshot


def _bytes_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")


def _python_words(generator: random.Random) -> memoryview:
    """A view of a generator's state, which is all that its C object holds after the header."""
    header = object.__basicsize__
    return _bytes_at(id(generator) + header, _random.Random.__basicsize__ - header)


_PYTHON_WORDS = _python_words(_PYTHON_GLOBAL)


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
