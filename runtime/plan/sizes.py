"""Works out one block's sizes and element names from its parameters and inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..authoring import IDENTITY, Dims, Names, Param
from ..errors import Problems, Where
from ..netlist import Instance, OutputRef, Wire
from ..signal import Labels, Shape, Signal, is_reordered, show_shape

# The size that an elementwise block's ports share.
LANES = "*"


def only_zero_spreads(setting: Param | Names) -> bool:
    """Whether a 0 stands for an array of any size, while another number is an array of one."""
    return bool(setting.shape) and not getattr(setting, "spread", False) and np.array_equal(setting.default, 0)


class Sizes:
    """Binds each named size at its first use, and holds later uses to it."""

    def __init__(self, block: Instance, inputs: Mapping[str, Sequence[Signal | None]], problems: Problems) -> None:
        self.block = block
        self.problems = problems
        self.lanes: Shape = ()
        self.lane_names: tuple[Labels | None, ...] = ()
        self.sizes: dict[str, int] = {}
        self.names: dict[str, Labels] = {}
        self.origins: dict[str, str] = {}
        settings = block.declared.settings
        self.same = {  # a matrix that is the identity has as many rows as columns
            str(settings[name].shape[0]): str(settings[name].shape[1])
            for name, value in block.values.items()
            if value.data is IDENTITY
        }
        for name, setting in settings.items():
            data = block.values[name].data
            if isinstance(setting, Param | Names) and name not in block.unresolved and data is not None:
                self._bind_param(name, setting, data)
        for port, signals in inputs.items():
            for wire, signal in zip(block.wires[port], signals, strict=True):
                if signal:
                    self._bind_input(port, wire, signal)

    def settle(self) -> dict[str, int]:
        """Every size. One that nothing fixes is 0 if it belongs to an input left out, and otherwise 1."""
        block = self.block
        fields = block.declared.fields
        unwired = [field for port, field in block.declared.inputs.items() if port not in block.unresolved]
        absent = {dim for field in unwired for dim in field.shape}
        absent -= {dim for name in block.given for dim in fields[name].shape}
        dims = {dim for field in fields.values() for dim in field.shape if isinstance(dim, str)}
        return {dim: self.sizes.get(self._canonical(dim), int(dim not in absent)) for dim in dims}

    def output(self, port: str, sizes: Mapping[str, int] | None) -> Signal | None:
        """An output's shape and names, or None if `sizes` is None and one of its sizes is still open."""
        if self.block.declared.elementwise:
            return Signal(self.lanes, names=self.lane_names)
        dims = self.block.declared.outputs[port].shape
        shape = [self._size(dim) for dim in dims]
        if sizes is not None:
            shape = [sizes[str(dim)] if size is None else size for dim, size in zip(dims, shape, strict=True)]
        if None in shape:
            return None
        return Signal(
            tuple(size or 0 for size in shape), names=tuple(self.names.get(self._canonical(dim)) for dim in dims)
        )

    def _canonical(self, dim: str | int) -> str:
        return self.same.get(str(dim), str(dim))

    def _size(self, dim: str | int) -> int | None:
        return dim if isinstance(dim, int) else self.sizes.get(self._canonical(dim))

    def _bind_param(self, name: str, setting: Param | Names, data: Any) -> None:
        if data is IDENTITY or (isinstance(data, float) and self._spreads(name, setting, data)):
            return
        where = self.block.given.get(name, self.block.where)
        subject = f"{self.block.name}.{name}"
        signal = Signal((len(data),), names=(data,)) if isinstance(data, tuple) else Signal(np.shape(data))
        if not self._bind(setting.shape, signal, name, subject, where):
            found = f"{subject} has {show_shape(signal.shape)}, but takes {self._wanted(setting.shape)}"
            self.problems.add(where, f"{found}{self._reason(setting.shape)}. Make their sizes agree.")

    def _spreads(self, name: str, setting: Param | Names, number: float) -> bool:
        """Whether one number stands for every element, as a default does, and a 0 where the default is 0."""
        spreads = getattr(setting, "spread", False) or name not in self.block.given or not setting.shape
        return spreads or (number == 0 and only_zero_spreads(setting))

    def _bind_input(self, port: str, wire: Wire, signal: Signal) -> None:
        dims = self.block.declared.inputs[port].shape
        subject = f"{self.block.name}.{port}"
        name = str(wire.source) if isinstance(wire.source, OutputRef) else wire.text
        if self._bind(dims, signal, name, subject, wire.where):
            return
        cure = "Pick elements with `select`, or join signals with `mux`."
        if isinstance(wire.source, OutputRef):
            others = wire.source.block.signals.items()
            fitting = [other for other, found in others if dims and self._arrange(dims, found.shape) is not None]
            cure = f"Did you mean {wire.source.block.name}.{fitting[0]}?" if fitting else cure
        via = f" (through {', '.join(map(str, wire.via))})" if wire.via else ""
        takes = f"{subject} takes {self._wanted(dims)}{self._reason(dims)}"
        self.problems.add(wire.where, f"{takes}, but {name}{via} gives {show_shape(signal.shape)}. {cure}")

    def _bind(self, dims: Dims, signal: Signal, origin: str, subject: str, where: Where) -> bool:
        """Bind some sizes to the shape of a signal that comes from `origin`. Returns whether it fits."""
        if not dims and self.block.declared.elementwise:
            return self._bind_lanes(signal, origin, subject, where)
        axes = self._arrange(dims, signal.shape)
        if axes is None:
            return False
        for dim, axis in zip(dims, axes, strict=True):
            canonical = self._canonical(dim)
            self.sizes[canonical] = 1 if axis is None else signal.shape[axis]
            if isinstance(dim, str):
                self.origins.setdefault(canonical, origin)
                if axis is not None and (names := signal.axis_names(axis)):
                    self._check_order(self.names.setdefault(canonical, names), names, origin, subject, where)
        return True

    def _arrange(self, dims: Dims, shape: Shape) -> list[int | None] | None:
        """Which axis of `shape` each size takes. Axes of length 1 may be added or dropped."""
        axes: list[int | None] = list(range(len(shape)))
        if len(axes) > len(dims):
            axes = [axis for axis, size in enumerate(shape) if size != 1]
        padding = [None] * (len(dims) - len(axes))
        choices = [axes + padding, axes[:1] + padding + axes[1:], padding + axes] if len(axes) <= len(dims) else []
        for choice in choices:
            bound: dict[str, int] = {}
            sizes = [(dim, 1 if axis is None else shape[axis]) for dim, axis in zip(dims, choice, strict=True)]
            fits = all(self._size(dim) in (None, size) for dim, size in sizes)
            if fits and all(bound.setdefault(self._canonical(dim), size) == size for dim, size in sizes):
                return choice
        return None

    def _bind_lanes(self, signal: Signal, origin: str, subject: str, where: Where) -> bool:
        if signal.size == math.prod(self.lanes) == 1:
            if len(signal.shape) >= len(self.lanes) and not any(self.lane_names):
                self.lanes = signal.shape
                self.lane_names = signal.names
        elif math.prod(self.lanes) == 1:
            self.lanes = signal.shape
            self.lane_names = signal.names
            self.origins[LANES] = origin
        elif signal.shape == self.lanes:
            self.lane_names = self.lane_names if any(self.lane_names) else signal.names
            for held, names in zip(self.lane_names, signal.names, strict=False):
                self._check_order(held or (), names or (), origin, subject, where)
        return signal.size == 1 or signal.shape == self.lanes

    def _check_order(self, held: Labels, names: Labels, origin: str, subject: str, where: Where) -> None:
        """Refuse an element's name in another position, which is a mix-up. Wholly other names are allowed."""
        if held != names and is_reordered(held, names):
            found = f"{subject} takes the elements {', '.join(held)}, but {origin} has {', '.join(names)}"
            self.problems.add(where, f"{found}. Reorder them with `select`.")

    def _wanted(self, dims: Dims) -> str:
        if not dims:
            return show_shape(self.lanes)
        sizes = [self._size(dim) for dim in dims]
        if len(dims) == 1:
            return "a vector" if sizes[0] is None else show_shape((sizes[0],))
        shown = (self._canonical(dim) if size is None else str(size) for dim, size in zip(dims, sizes, strict=True))
        return f"{'×'.join(shown)} values"

    def _reason(self, dims: Dims) -> str:
        canonical = [self._canonical(dim) for dim in dims] or [LANES]
        origins = dict.fromkeys(self.origins[dim] for dim in canonical if dim in self.origins)
        return f" to match {' and '.join(origins)}" if origins else ""
