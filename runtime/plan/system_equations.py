"""Puts the equations of a system's members together, as the hidden block that advances it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..authoring import Block, Integrated, State, zero_order_hold
from ..continuous import ContinuousLinear, ExactSystem, IntegratedSystem, LinearEquations, LinearMaths
from ..errors import Invalid
from ..files import scipy_linalg
from ..netlist import Instance, OutputRef, elements
from ..usercode import is_blockruns

MOST_STATES = 1000
# Past these, the dense matrices of an exact sampling take too long to make, and the system is integrated.
MOST_SIGNALS = 10_000
MOST_INPUTS = 1000

FieldElement = tuple[tuple[Instance, str], int]  # a block's field, and an index into it that runs on through the lanes


class _Part(NamedTuple):
    """One lane of a member: its object, where its state lies in the joint one, and its ports' elements."""

    block: Instance
    number: int
    lane: Any
    state: range
    inputs: list[FieldElement]
    outputs: list[FieldElement]


class SystemEquations:
    """The members of a system, lane by lane. Those among `objects` take their numbers from there."""

    def __init__(
        self, members: list[Instance], continuous: list[Instance], objects: Mapping[Instance, list[Block]]
    ) -> None:
        self.states = [(block, _state_field(block)) for block in continuous]
        self._members = members
        self._revised = objects
        sizes = {block: np.size(getattr(self._objects(block)[0], field)) for block, field in self.states}
        self._size = sum(size * math.prod(block.lanes) for block, size in sizes.items())
        if self._size > MOST_STATES:
            found = f"it has {self._size:,} states, and the limit is {MOST_STATES:,}"
            raise Invalid(f"{found}. Make separate copies with `each`, or sample some blocks with `method: zoh`.")
        self._parts: dict[Instance, list[_Part]] = {}
        start = 0
        for block, size in sizes.items():
            self._parts[block] = list(self._lanes(block, start, size))
            start += size * len(self._parts[block])
        self._dynamic = [part for parts in self._parts.values() for part in parts]

    def block(self, dt: float) -> tuple[Block, list[FieldElement]]:
        """The hidden block, and the values that it is to be fed."""
        made, fed = self._exact(dt) or self._integrated()
        made.dt = dt
        return made, fed

    def _exact(self, dt: float) -> tuple[Block, list[FieldElement]] | None:
        members = dict.fromkeys(self._members)
        signals = sum(signal.size for block in members for signal in block.signals.values())
        if signals > MOST_SIGNALS or not all(_is_linear(lane) for block in members for lane in self._objects(block)):
            return None
        parts = {block: self._parts.get(block) or list(self._lanes(block, 0, 0)) for block in members}
        read = (value for own in parts.values() for part in own for value in part.inputs)
        fed = [value for value in dict.fromkeys(read) if value[0][0] not in members]
        if len(fed) > MOST_INPUTS:
            return None
        rates = self._rates([part for block in self._members for part in parts[block]], fed)
        if not np.isfinite(rates).all():
            raise Invalid("its gains overflow. Look for a stray exponent.")
        A, driven = zero_order_hold(rates[:, : self._size], rates[:, self._size :], dt)
        return ExactSystem(np.hstack([A, driven[:, :-1]]), driven[:, -1]), fed

    def _rates(self, in_order: list[_Part], fed: list[FieldElement]) -> np.ndarray:
        """The rate of the joint state x, as a matrix that multiplies (x, fed, 1). Each signal is such a row too."""
        unit = np.eye(self._size + len(fed) + 1)
        rows = dict(zip(fed, unit[self._size :], strict=False))
        unknown = np.zeros(len(unit))  # an input that comes later in the order has no feedthrough

        def inputs(part: _Part) -> np.ndarray:
            return np.array([rows.get(value, unknown) for value in part.inputs])

        for part in in_order:
            if isinstance(part.lane, ContinuousLinear):
                own = _equations(part)
                outputs = own.C @ unit[part.state] + own.D @ inputs(part)
            else:
                outputs = part.lane.gain_matrix() @ inputs(part)
            rows.update(zip(part.outputs, outputs, strict=True))
        rates = np.zeros((self._size, len(unit)))
        for part in self._dynamic:
            own = _equations(part)
            rates[part.state] = own.A @ unit[part.state] + own.B @ inputs(part)
            rates[part.state, -1] = own.c
        return rates

    def _integrated(self) -> tuple[Block, list[FieldElement]]:
        fed: list[FieldElement] = []
        entries: list[tuple[int, int, float]] = []
        by_state: list[tuple[Any, ...]] = []
        for part in self._dynamic:
            size = len(part.state)
            first = self._size + len(fed)
            if isinstance(part.lane, Integrated):
                fed += [((part.block, "_rate"), part.number * size + i) for i in range(size)]
                entries += [(row, first + i, 1.0) for i, row in enumerate(part.state)]
                by_state += [(0.0, -math.inf, math.inf, 1.0, part.lane._least_size)] * size
            else:
                own = _equations(part)
                fed += part.inputs
                columns = [*part.state, *range(first, first + len(part.inputs))]
                weights = np.ndenumerate(np.hstack([own.A, own.B]))
                entries += [(part.state[i], columns[j], weight) for (i, j), weight in weights]
                by_state += np.broadcast(own.c, own.least, own.most, _scales(own), 0.0)
        made = IntegratedSystem(self._size, len(fed))
        made.rows, made.columns, made.weights = map(np.array, zip(*entries, strict=True))
        made.constant, made.least, made.most, made.scale, made.least_size = np.array(by_state, float).T
        made.names = [partial(_state_name, part, i) for part in self._dynamic for i in range(len(part.state))]
        made.tolerance = self._strictest("tolerance", min)
        made.max_steps = self._strictest("max_steps", min)
        made.substeps = self._strictest("substeps", max)
        return made, fed

    def _strictest(self, param: str, pick: Any) -> Any:
        """Of the values that members give for one of the integrator's parameters."""
        given = [getattr(part.lane, param) for part in self._dynamic if param in part.block.given]
        return pick(given, default=vars(Integrated)[param].default)

    def _objects(self, block: Instance) -> list[Block]:
        return self._revised.get(block, block.objects)

    def _lanes(self, block: Instance, start: int, size: int) -> Iterator[_Part]:
        """The parts of a block, each with `size` states."""
        declared = block.declared
        objects = self._objects(block)
        inputs = [elements(wire.source) for port in declared.inputs for wire in block.wires.get(port, ())]
        outputs = [elements(OutputRef(block, port)) for port in declared.outputs]

        def in_lane(ports: list[Any], index: int) -> list[FieldElement]:
            if declared.elementwise:
                return [port[index % len(port)] for port in ports]
            return [value for port in ports for value in port]

        for index in range(math.prod(block.lanes)):
            state = range(start + index * size, start + (index + 1) * size)
            lane = objects[index % len(objects)]
            yield _Part(block, index, lane, state, in_lane(inputs, index), in_lane(outputs, index))


def _state_field(block: Instance) -> str:
    return "x_now" if issubclass(block.declared.cls, Integrated) else next(iter(block.declared.of_kind(State)))


def _equations(part: _Part) -> LinearEquations:
    return part.lane.equations


def _is_linear(lane: Block) -> bool:
    if not is_blockruns(type(lane).output):  # a user's subclass inherits equations that may not be its own
        return False
    if isinstance(lane, ContinuousLinear) and lane.equations:
        return lane.equations.least == -math.inf and lane.equations.most == math.inf
    return isinstance(lane, LinearMaths) and lane.gain_matrix() is not None


def _scales(own: LinearEquations) -> np.ndarray:
    """Powers of two that raise small states to the size of the signals. A filter may hold 1e-30 to give 1."""
    drive = np.abs(own.B).max(axis=1, keepdims=True)
    readout = np.abs(own.C).max(axis=0, keepdims=True)
    joined = np.block([[own.A, drive], [readout, 0]])
    _, (sizes, _) = scipy_linalg("matrix_balance", joined, permute=False, separate=True)
    return np.maximum(sizes[-1] / sizes[:-1], 1)


def _state_name(part: _Part, index: int) -> str:
    name = part.block.name + (f" (element {part.number})" if math.prod(part.block.lanes) > 1 else "")
    if isinstance(part.lane, Integrated):
        return f"{part.lane._state_name(index)} of {name}"
    if labels := getattr(part.lane, "state", None):
        return f"x.{labels[index]} of {name}"
    return f"state {index} of {name}" if len(part.state) > 1 else f"the state of {name}"
