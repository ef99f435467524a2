"""Runs each block's `setup`, the pure step from its parameters to its derived values and first state."""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from .. import limits
from ..authoring import Block, Latency, Param, State, Table
from ..errors import Invalid, Problems
from ..netlist import Instance, Wire, report_block_errors
from ..signal import Shape, Signal
from ..usercode import GlobalGenerators, is_blockruns
from .lockstep import Lockstep
from .step_rows import check_step_rows

_TOO_LARGE = f"with it the graph holds more than {limits.MEMORY_VALUES:,} values. Use smaller signals or delays."


def input_wires(block: Instance) -> dict[str, list[Wire]]:
    """The wires of the block's inputs, without those that a finished plan adds for freshness flags."""
    return {port: wires for port, wires in block.wires.items() if port in block.declared.inputs}


def input_signals(block: Instance) -> dict[str, list[Signal | None]]:
    return {port: [wire.source.signal() for wire in wires] for port, wires in input_wires(block).items()}


def bare_object(block: Instance, inputs: Mapping[str, Sequence[Signal | None]]) -> Block:
    """The block with its parameters as they were written."""
    made = block.declared.cls()
    vars(made).update(_written(block, inputs))
    return made


def _written(block: Instance, inputs: Mapping[str, Sequence[Signal | None]]) -> dict[str, Any]:
    attributes = block.declared.attributes
    written = {attributes.get(key, key): value.data for key, value in block.values.items() if key not in block.wires}
    wired = {port: tuple(signal or Signal(()) for signal in signals) for port, signals in inputs.items()}
    return written | {"wired": wired, "given": block.given.keys()}


def set_up_all(blocks: list[Instance], rate: float, problems: Problems) -> None:
    """Set up every sound block, unless they outgrow the memory limit first."""
    held = 0
    for block in blocks:
        if not block.broken:
            with problems.at(block.where, block.name):
                check_step_rows(block, rate)
                set_up(block, rate)
                held += _values_held(block, block.objects[0])
        if held > limits.MEMORY_VALUES:
            problems.add(block.where, f"{block.name}: {_TOO_LARGE}")
            return


def _values_held(block: Instance, lane: Block) -> int:
    """The size of the block's outputs and state, if every lane is like this one."""
    state = sum(np.size(vars(lane)[name]) for name in block.declared.of_kind(State))
    return state * math.prod(block.lanes) + sum(signal.size for signal in block.signals.values())


def set_up(block: Instance, rate: float) -> None:
    """Fill the block's `objects`: one for each lane whose parameters differ."""
    with report_block_errors(block, "setup"):
        block.objects = convert_arrays(block, Setups(block, rate).run(0))


def set_up_again(block: Instance, rate: float) -> list[Block]:
    """An object for every lane, which shares nothing with another or with the block's `objects`."""
    lanes = math.prod(block.lanes)
    setups = Setups(block, rate, count=lanes)
    with report_block_errors(block, "setup"), np.errstate(all="ignore"), _setups_generators(threading.get_ident()):
        return convert_arrays(block, [setups.run_lane(lane, lane) for lane in range(lanes)])


def convert_arrays(block: Instance, objects: list[Block]) -> list[Block]:
    """Make arrays of the states and tables that `setup` gave some objects, and return those."""
    kinds = {name: np.int64 if state.integer else np.float64 for name, state in block.declared.of_kind(State).items()}
    tables = block.declared.of_kind(Table)
    for held in {id(lane): vars(lane) for lane in objects}.values():
        held.update({name: np.array(held[name], dtype=kind) for name, kind in kinds.items()})
        held.update({name: np.asarray(held[name], dtype=np.float64) for name in tables})
    return objects


class Setups:
    """Runs a block's `setup` for `count` variants, which share no array. What they have in common is done once.

    `varied` has a column for each parameter or other attribute in which they differ.
    """

    def __init__(self, block: Instance, rate: float, varied: Mapping[str, Sequence[Any]] = {}, count: int = 1) -> None:
        declared = block.declared
        self._block = block
        self._cls = declared.cls
        self._may_draw = not is_blockruns(declared.cls.setup)
        self._written = _written(block, input_signals(block))
        self._varied = {declared.attributes.get(name, name): varied[name] for name in varied if name not in block.wires}
        self._shared = self._written | {"dt": block.period / rate} | dict.fromkeys(declared.of_kind(Latency), (0,))
        self._by_variant = dict(self._varied)
        self._by_lane: dict[str, Sequence[list[Any]]] = {}
        for name, ages in block.latencies.items():
            self._give_lanes(name, [ages] * count)
        for name, setting in declared.settings.items():
            data = block.values[name].data
            if isinstance(setting, Param) and data is not None and name not in block.wires:
                self._fit_param(name, setting, varied.get(name, [data]), count)
        self._states: list[tuple[str, str | None, Shape]] = []  # those that each object needs its own of
        for name, state in declared.of_kind(State).items():
            self._start_state(name, state.initial, block.shape(name))
        self._rows = list(zip(*self._by_variant.values(), strict=True)) or [()] * count
        self._names = [*self._by_variant, *self._by_lane]

    def bare(self, variant: int) -> Block:
        """The object that `describe` is called on."""
        made = self._cls()
        vars(made).update(self._written, **{name: column[variant] for name, column in self._varied.items()})
        return made

    def run(self, variant: int) -> list[Block]:
        """A variant's objects, before `convert_arrays`: one for each lane, or one for all."""
        row = self._rows[variant]
        make = self._make_without_draws if self._may_draw else self._make
        if not self._by_lane:
            return [make(row)]
        lanes = list(zip(*(column[variant] for column in self._by_lane.values()), strict=True))
        made: dict[tuple[Any, ...], Block] = {}
        for lane in dict.fromkeys(lanes):
            made[lane] = make(row + lane)
            if len(made) == 1 and _values_held(self._block, made[lane]) > limits.MEMORY_VALUES:
                raise Invalid(_TOO_LARGE)
        _check_shapes_agree(self._block, list(made.values()))
        return [made[lane] for lane in lanes]

    def run_lane(self, variant: int, lane: int) -> Block:
        """An object for one lane of a variant."""
        own = tuple(column[variant][lane] for column in self._by_lane.values())
        return self._make(self._rows[variant] + own)

    def attributes_read(self) -> set[str]:
        """The names of the attributes that `setup` reads from an object."""
        read: set[str] = set()
        cls = self._cls

        def noted(made: Block, name: str) -> Any:
            read.update(object.__getattribute__(made, name) if name == "__dict__" else [name])
            return cls.__getattribute__(made, name)

        def setup(made: Block) -> None:
            made.__class__ = watched
            cls.setup(made)

        watched = type(cls.__name__, (cls,), {"__getattribute__": noted})
        watching = copy.copy(self)
        watching._cls = type(cls.__name__, (cls,), {"setup": setup})
        watching.run(0)
        return read

    def _fit_param(self, name: str, setting: Param, column: Sequence[Any], count: int) -> None:
        """Fit a parameter to the block. Its column has a value for each variant, or one for all."""
        first = column[0]
        copies = count // len(column)
        if setting.shape:
            shape = self._block.shape(name)
            fitted = [setting.fit(data, shape) for data in column]
            self._by_variant[name] = fitted + [fitted[0].copy() for _ in range(copies - 1)]
        elif isinstance(first, np.ndarray) and first.size > 1:
            self._by_variant.pop(name, None)
            self._give_lanes(name, [setting.fit(data, self._block.lanes).ravel().tolist() for data in column] * copies)
        elif setting.integer or not isinstance(first, float | Lockstep):
            self._by_variant[name] = [setting.fit(data, ()).item() for data in column] * copies

    def _give_lanes(self, name: str, column: Sequence[list[Any]]) -> None:
        if len(column[0]) == 1:
            self._by_variant[name] = [lanes[0] for lanes in column]
        else:
            self._by_lane[name] = column

    def _start_state(self, name: str, initial: Any, shape: Shape) -> None:
        """Give a state its first value, which may be that of the parameter `initial`."""
        if isinstance(initial, str) and (initial in self._by_variant or initial in self._by_lane):
            self._states.append((name, initial, shape))
            return
        first = self._shared[initial] if isinstance(initial, str) else initial
        self._shared[name] = _first_state(first, shape)
        if shape:
            self._states.append((name, None, shape))

    def _make(self, row: tuple[Any, ...]) -> Block:
        made = self._cls()
        held = vars(made)
        held.update(self._shared)
        held.update(zip(self._names, row))  # noqa: B905
        for name, initial, shape in self._states:
            held[name] = _first_state(held[initial], shape) if initial else held[name].copy()
        made.setup()
        return made

    def _make_without_draws(self, row: tuple[Any, ...]) -> Block:
        """Make an object, and refuse a `setup` that draws at random: it comes before any run's seed."""
        for _ in range(2):  # the first time, a library may draw as it is imported
            with _setups_generators(threading.get_ident()) as generators:
                made = self._make(row)
            if not generators.drew:
                return made
        cure = "Draw, or make the generator, in reset(), or give a generator a seed of its own."
        raise Invalid(f"setup() draws random numbers, which the run's seed cannot reach. {cure}")


def _first_state(initial: Any, shape: Shape) -> Any:
    if not shape and isinstance(initial, float | int | Lockstep):
        return initial
    first = np.asarray(initial)
    state = first.reshape(shape).copy() if first.size == math.prod(shape) else np.full(shape, first)
    return state if shape else state.item()


def _check_shapes_agree(block: Instance, objects: list[Block]) -> None:
    first, *others = objects
    if not others:
        return
    for name, value in vars(first).items():
        field = block.declared.fields.get(name)
        variable_length = bool(field and field.variable_length)
        values = (vars(other).get(name, 0) for other in others)
        shapes = (() if type(each) is float else np.shape(each)[variable_length:] for each in values)
        if is_numeric(value) or isinstance(field, State | Table):
            shape = np.shape(value)[variable_length:]
            if any(each != shape for each in shapes):
                raise Invalid(f"setup gives {name} a different shape for different elements. Use a block for each.")


@cache
def _setups_generators(thread: int) -> GlobalGenerators:
    """What a `setup` finds in place of the program's generators. Making them takes longer than most setups."""
    return GlobalGenerators(0)


def is_numeric(value: object) -> bool:
    return isinstance(value, float | int) or (isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub")
