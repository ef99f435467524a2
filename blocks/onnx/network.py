"""The block `onnx`, whose ports are those of its file. This module imports without onnxruntime."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from ...runtime import Block, Fault, File, Handle, Input, Invalid, Output, Scratch, State
from ...runtime.authoring import Routine, Setting, Value
from ...runtime.document import Node
from ...runtime.errors import suggest
from ...runtime.foreign import array_at, call
from ...runtime.formula import Program
from ...runtime.signal import show_shape
from ..common import Place, copy_routines, places_in, port_names
from .binding import Binding, function_table, tensor_table
from .model import BOOL, DOUBLE, FLOAT, INT32, Tensor, load_model

Pairs = tuple[tuple[str, str], ...]


class TensorPairs(Setting):
    """A mapping from inputs of a model to outputs of it."""

    def read(self, node: Node) -> Value:
        return Value(tuple((name, item.text()) for name, item in node.mapping("{INPUT: OUTPUT}").items()))


class Onnx(Block):
    """A neural network from an ONNX file, run by onnxruntime on one thread. It needs the extra `onnx`.

    outputs[k], h[k+1] = network(inputs[k], h[k]),  h[0] = 0

    It has a port for each input and output of the file, under that name. h are the inputs named under `recurrent`,
    which are no ports. docs/onnx.md has the details.
    """

    file = File(doc="The ONNX file.")
    recurrent = TensorPairs(default=None, doc="{input: output}: each such input is given that output of the last run.")

    ports_follow_parameters: ClassVar[bool] = True

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        model = load_model(given["file"])
        function_table()
        pairs = given.get("recurrent", ())
        for fed, source in pairs:
            _check_pair(_named(fed, model.inputs, "input"), _named(source, model.outputs, "output"))
        return _subclass(model.inputs, model.outputs, pairs)


class Network(Onnx):
    """What every variant of `onnx` does. Its routines copy between the ports and all tensors' values, end to end."""

    _run, _session, _options, _inputs_at, _outputs_at = (Handle() for _ in range(5))
    _bound = Handle(made_from=("file", "recurrent"))
    _given, _results = Scratch(), Scratch()
    _gather, _scatter = Routine(), Routine()
    _programs: ClassVar[Mapping[str, Program]]
    _wired_to: ClassVar[Mapping[str, Tensor]]

    def setup(self) -> None:
        self._model = model = load_model(self.file)
        for port, tensor in self._wired_to.items():
            [signal] = self.wired[port]
            if _squeezed(signal.shape) not in (_squeezed(tensor.shape), _squeezed((tensor.size,))):
                found = f"{self.file.name} takes {tensor}, but {port} is given {show_shape(signal.shape)}"
                raise Invalid(f"{found}. Join what the network was trained on with a `mux`, in its order.")
        self._inputs = tensor_table(model.inputs)
        self._outputs = tensor_table(model.outputs)
        vars(self).update(self._programs)

    def reset(self) -> None:
        self._binding = binding = Binding(self._model)
        self._run = binding.run
        self._session = binding.session.address
        self._options = binding.options.address
        self._bound = binding.bound.address
        self._inputs_at = binding.inputs.ctypes.data
        self._outputs_at = binding.outputs.ctypes.data

    def close(self) -> None:
        del self._binding

    def output(self) -> None:
        self._gather()
        for i in range(len(self._inputs)):
            kind, size, start = self._inputs[i, 0], self._inputs[i, 1], self._inputs[i, 2]
            _put(self._inputs_at + 8 * start, kind, self._given[start : start + size])
        if call(self._run, self._session, self._options, self._bound):
            raise Fault
        for i in range(len(self._outputs)):
            kind, size, start = self._outputs[i, 0], self._outputs[i, 1], self._outputs[i, 2]
            _take(self._outputs_at + 8 * start, kind, self._results[start : start + size])
        self._scatter()

    def explain(self) -> str:
        try:
            self._binding.try_once()
        except RuntimeError as error:
            return f"onnxruntime failed: {error}"
        return "onnxruntime failed"


class RecurrentNetwork(Network):
    """A network with inputs that come from its last outputs."""

    _remember = Routine()

    def update(self) -> None:
        self._remember()


def _copy(to: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(to)):
        to[i] = source[i]


def _put(address: int, kind: int, values: np.ndarray) -> None:
    """Write a tensor. A whole number is the nearest, and true is all but 0."""
    if kind == FLOAT:
        _copy(array_at(address, values.shape, np.float32), values)
    elif kind == DOUBLE:
        _copy(array_at(address, values.shape, np.float64), values)
    else:
        for i in range(len(values)):
            if kind == BOOL:
                array_at(address, values.shape, np.uint8)[i] = values[i] != 0
            elif kind == INT32:
                array_at(address, values.shape, np.int32)[i] = _whole(values[i], 2.0**31 - 1)
            else:
                array_at(address, values.shape, np.int64)[i] = _whole(values[i], 2.0**62)


def _whole(value: float, most: float) -> int:
    return int(np.rint(min(max(value, -most), most))) if value == value else 0


def _take(address: int, kind: int, values: np.ndarray) -> None:
    """Read a tensor."""
    if kind == FLOAT:
        _copy(values, array_at(address, values.shape, np.float32))
    elif kind == DOUBLE:
        _copy(values, array_at(address, values.shape, np.float64))
    elif kind == BOOL:
        _copy(values, array_at(address, values.shape, np.uint8))
    elif kind == INT32:
        _copy(values, array_at(address, values.shape, np.int32))
    else:
        _copy(values, array_at(address, values.shape, np.int64))


def _named(name: str, tensors: tuple[Tensor, ...], role: str) -> Tensor:
    by_name = {tensor.name: tensor for tensor in tensors}
    if name not in by_name:
        raise Invalid(f"the network has no {role} {name}. {suggest(name, by_name)}", param="recurrent")
    return by_name[name]


def _check_pair(fed: Tensor, source: Tensor) -> None:
    if fed.size != source.size:
        raise Invalid(f"the input {fed} cannot take the output {source}. Pair two of one size.", param="recurrent")


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


@cache
def _subclass(inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...], pairs: Pairs) -> type[Block]:
    """The block with a port for each tensor, or a state for a recurrent input. Outputs that go back come last."""
    fed_by = dict(pairs)
    tensors = (*inputs, *outputs)
    names = dict(zip(tensors, port_names((tensor.name for tensor in tensors), Network, "tensor"), strict=True))
    members: dict[str, Any] = {"__module__": __name__, "__doc__": Onnx.__doc__}
    wired_to = {names[tensor]: tensor for tensor in inputs if tensor.name not in fed_by}
    members |= {port: Input(f"rows_of_{port}", f"columns_of_{port}") for port in wired_to}
    for tensor in sorted(outputs, key=lambda tensor: tensor.name in fed_by.values()):
        shape = _squeezed(tensor.shape)
        members[names[tensor]] = Output(*(shape if len(shape) == 2 else (tensor.size,)))
    places = {tensor.name: places_in(names[tensor], tensor.size) for tensor in tensors}
    members |= {names[tensor]: State(tensor.size) for tensor in inputs if tensor.name in fed_by}

    def joined(tensor_names: Iterable[str]) -> list[Place]:
        return [place for name in tensor_names for place in places[name]]

    given = joined(tensor.name for tensor in inputs)
    results = joined(tensor.name for tensor in outputs)
    members |= {"_given": Scratch(len(given)), "_results": Scratch(len(results)), "_wired_to": wired_to}
    copies = {
        "_gather": (places_in("_given", len(given)), given),
        "_scatter": (results, places_in("_results", len(results))),
    }
    if pairs:
        copies["_remember"] = joined(fed_by), joined(fed_by.values())
    members |= copy_routines(copies)
    base: Any = RecurrentNetwork if pairs else Network
    return type(Onnx.__name__, (base,), members)
