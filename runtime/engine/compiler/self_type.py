"""Teaches numba the `self` of a kernel: a pointer per slot, read and written as attributes of constant shape."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, models, overload, register_model

from .kernel import ROUTINE, Kernel, Slot
from .pipeline import LeanCompiler

OPTIONS: Any = {
    "error_model": "numpy",  # dividing by zero gives infinity, which the finite check then names
    "boundscheck": True,  # shapes are constants, so nearly every check folds away
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": LeanCompiler,
}
# Decorates a function that is given the types of a call, and returns what to compile in place of the Python body.
compiled_form: Any = partial(overload, jit_options=OPTIONS, strict=False)


class SelfType(types.Type):
    """The numba type of `self`. `methods` are the block's others, ready to compile, and `key` stands for their code."""

    def __init__(self, kernel: Kernel, methods: dict[str, Any], key: str) -> None:
        self.slots = {slot.name: slot for slot in kernel.slots}
        self.arguments = kernel.arguments
        self.methods = methods
        self.routines = [name for name, _ in kernel.routines]
        super().__init__(f"self_{key}")


def _number(slot: Slot) -> Any:
    return types.int64 if slot.integer else types.float64


def _value_type(slot: Slot) -> Any:
    if slot.many:
        return types.UniTuple(_number(slot), slot.many)
    axes = len(slot.shape) + slot.variable_length
    return types.Array(_number(slot), axes, "C", readonly=not slot.writable) if axes else _number(slot)


@register_model(SelfType)
class _Pointers(models.PrimitiveModel):
    """One value to numba, which would take a structure apart for every call and every count of references."""

    def __init__(self, manager: Any, self_type: SelfType) -> None:
        super().__init__(manager, self_type, ir.ArrayType(cgutils.voidptr_t, len(self_type.arguments)))


def entry(symbol: str, inner: str, self_type: SelfType) -> str:
    """A module with the function `symbol`, which takes a pointer per slot and calls `inner` with them as its `self`."""
    pointer = cgutils.voidptr_t
    count = len(self_type.arguments)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(cgutils.int32_t, [pointer] * (2 + count)), symbol)
    function.attributes.add("alwaysinline")
    builder = ir.IRBuilder(function.append_basic_block())
    arguments = [*function.args[:2], cgutils.pack_array(builder, function.args[2:], pointer)]
    called = ir.Function(module, ir.FunctionType(cgutils.int32_t, [each.type for each in arguments]), inner)
    builder.ret(builder.call(called, arguments))
    return str(module)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = SelfType

    def generic_resolve(self, self_type: SelfType, name: str) -> Any:
        if name in self_type.methods:
            return types.BoundFunction(_method_template(name), self_type)
        if name in self_type.routines:
            return types.BoundFunction(_routine_template(name), self_type)
        return _value_type(self_type.slots[name]) if name in self_type.slots else None


@cache
def _method_template(name: str) -> type:
    """Makes `self.name(...)` a call of that method's compiled function."""

    class Method(AbstractTemplate):
        key = (SelfType, name)
        this: SelfType

        def generic(self, arguments: Any, keywords: Any) -> Any:
            function = types.Dispatcher(self.this.methods[name])
            return function.get_call_type(self.context, (self.this, *arguments), keywords).as_method()

    @lower_builtin(Method.key, SelfType, types.VarArg(types.Any))
    def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = context.get_function(types.Dispatcher(signature.args[0].methods[name]), signature)
        return function(builder, arguments)

    return Method


@cache
def _routine_template(name: str) -> type:
    """Makes `self.name()` a call, with every pointer, of a function that engine/routines.py writes later."""

    class Routine(AbstractTemplate):
        key = (SelfType, ROUTINE, name)
        this: SelfType

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return types.none().replace(recvr=self.this)

    @lower_builtin(Routine.key, SelfType)
    def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [builder.extract_value(arguments[0], i) for i in range(len(signature.args[0].arguments))]
        prototype = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, ROUTINE + name), pointers)
        return context.get_dummy_value()

    return Routine


def _pointers(builder: Any, self_type: SelfType, value: Any, name: str) -> list[Any]:
    number = cgutils.intp_t if self_type.slots[name].integer else ir.DoubleType()
    indices = (i for i, slot in enumerate(self_type.arguments) if slot.name == name)
    return [builder.bitcast(builder.extract_value(value, i), number.as_pointer()) for i in indices]


@lower_getattr_generic(SelfType)
def _get(context: Any, builder: Any, self_type: SelfType, value: Any, name: str) -> Any:
    slot = self_type.slots[name]
    pointers = _pointers(builder, self_type, value, name)
    if slot.many:
        return context.make_tuple(builder, _value_type(slot), [builder.load(pointer) for pointer in pointers])
    if not slot.is_array:
        return builder.load(pointers[0])
    return _array(context.data_model_manager[_value_type(slot)], builder, slot, pointers[0])


def _array(model: Any, builder: Any, slot: Slot, data: Any) -> Any:
    """numba's structure for an array at an address. What is known goes in as one constant, which compiles sooner."""
    whole = cgutils.intp_t
    shape = (0, *slot.shape) if slot.variable_length else slot.shape
    strides = [8 * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    known = {"nitems": math.prod(shape), "itemsize": 8, "shape": shape, "strides": strides}
    at = model.get_field_position
    members: list[Any] = [None] * model.field_count
    for name, value in known.items():
        members[at(name)] = value
    array = ir.Constant(model.get_value_type(), members)
    if slot.variable_length:
        header = builder.bitcast(data, whole.as_pointer())
        distance, length = (builder.load(builder.gep(header, [whole(i)])) for i in range(2))
        builder.assume(builder.icmp_signed(">=", length, whole(0)))
        data = builder.gep(data, [distance])
        array = builder.insert_value(array, length, [at("shape"), 0])
        size = builder.mul(length, whole(math.prod(slot.shape)), flags=["nsw"])
        array = builder.insert_value(array, size, at("nitems"))
    return builder.insert_value(array, data, at("data"))


@lower_setattr_generic(SelfType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    self_type = signature.args[0]
    if not self_type.slots[name].writable:
        raise errors.TypingError(f"{name} may not be written here")
    builder.store(arguments[1], _pointers(builder, self_type, arguments[0], name)[0])
