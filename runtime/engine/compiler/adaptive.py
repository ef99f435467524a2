"""The compiled form of `adapt_block`: a call of `adapt`, which is compiled once for every block and size."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model

from ...integration import adapt_block, sliding, sticking
from .deferred import ADAPT_ADDRESS, ADAPT_LOAD
from .self_type import compiled_form

PASSED = (types.float64, types.int64)  # to a callback
MATRIX = types.float64[:, ::1]
# With their many callers, these modules' functions would make `adapt` ten times as long.
NOT_INLINED = (sliding.__name__, sticking.__name__)


def compact(text: str) -> str:
    """The module of `adapt`, with its loops kept small. It counts no references, as its arrays are a block's own."""
    text = re.sub(r"^ .*call void @NRT_(in|de)cref\(.*\n", "", text, flags=re.MULTILINE)
    return text.replace("alwaysinline", "alwaysinline optsize")


class CallbackType(types.Callable):
    """A block's method, as the address of its code and that of its `self`. It is the same type for every block."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return types.none(*PASSED).replace(recvr=self)

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, sig: Any) -> Any:
        return CallbackType


CALLBACK = CallbackType("callback")
SIGNATURE = types.int64(CALLBACK, MATRIX, MATRIX, MATRIX, types.float64, types.float64, types.int64, types.int64)


@register_model(CallbackType)
class _Addresses(models.StructModel):
    def __init__(self, manager: Any, kind: CallbackType) -> None:
        super().__init__(manager, kind, [("code", types.voidptr), ("block", types.voidptr)])


def _prototype(context: Any) -> Any:
    return context.call_conv.get_function_type(types.none, (types.voidptr, *PASSED))


@lower_builtin(CallbackType, CallbackType, *PASSED)
def _call_back(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    callback = cgutils.create_struct_proxy(CALLBACK)(context, builder, value=values[0])
    code = builder.bitcast(callback.code, _prototype(context).as_pointer())
    return _call(context, builder, code, types.none(types.voidptr, *PASSED), [callback.block, *values[1:]])


def _call(context: Any, builder: Any, function: Any, signature: Any, values: Any) -> Any:
    """Call compiled code, and pass on what it raises."""
    status, result = context.call_conv.call_function(builder, function, signature.return_type, signature.args, values)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


def _callback(context: Any, builder: Any, method: Callable[..., Any], block_type: Any, block: Any) -> Any:
    """Write a function that calls the method, and pair it with the block."""
    function = ir.Function(builder.module, _prototype(context), builder.module.get_unique_name("callback"))
    function.linkage = "internal"
    inside = ir.IRBuilder(function.append_basic_block())
    address, *passed = context.call_conv.decode_arguments(inside, (types.voidptr, *PASSED), function)
    method(inside, [inside.load(inside.bitcast(address, context.get_value_type(block_type).as_pointer())), *passed])
    context.call_conv.return_native_none(inside)
    callback = cgutils.create_struct_proxy(CALLBACK)(context, builder)
    callback.code = builder.bitcast(function, cgutils.voidptr_t)
    callback.block = builder.bitcast(cgutils.alloca_once_value(builder, block), cgutils.voidptr_t)
    return callback._getvalue()


def _address_of_adapt(context: Any, builder: Any) -> Any:
    """Write the code that finds `adapt`, and has it built if need be. See `DeferredAdapt`."""
    address = cgutils.add_global_variable(builder.module, cgutils.voidptr_t, ADAPT_ADDRESS)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(address))):
        load = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), ADAPT_LOAD)
        builder.call(load, [])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(address))):
            context.call_conv.return_user_exc(builder, RuntimeError)
    prototype = context.call_conv.get_function_type(SIGNATURE.return_type, SIGNATURE.args)
    return builder.bitcast(builder.load(address), prototype.as_pointer())


@intrinsic
def _adapt(typing: Any, method: Any, block: Any, arguments: Any) -> Any:
    method_signature = method.get_call_type(typing, (block, *PASSED), {})

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        callback = _callback(context, builder, context.get_function(method, method_signature), block, values[1])
        passed = [callback, *cgutils.unpack_tuple(builder, values[2])]
        return _call(context, builder, _address_of_adapt(context, builder), SIGNATURE, passed)

    if tuple(arguments) == SIGNATURE.args[1:]:
        return types.int64(method, block, arguments), lower


@compiled_form(adapt_block)
def _adapt_by_type(take_rate: Any, block: Any, *arguments: Any) -> Any:
    return lambda take_rate, block, *arguments: _adapt(take_rate, block, arguments)  # pyright: ignore[reportCallIssue]
