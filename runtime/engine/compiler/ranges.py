"""Translates the steps of `for i in range(...)` for numba, in a fifth of its instructions."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

RANGE = types.range_state64_type
ITERATOR = types.range_iter64_type
NEXT = types.Pair(types.int64, types.boolean)


def unit_iterator(context: Any, builder: Any, span: Any) -> Any:
    """The iterator of a range whose step is 1."""
    start, stop = (context.data_model_manager[RANGE].get(builder, span, name) for name in ("start", "stop"))
    length = builder.sub(stop, start)
    count = builder.select(builder.icmp_signed(">", length, length.type(0)), length, length.type(0))
    members = {
        "iter": cgutils.alloca_once_value(builder, start),
        "stop": stop,
        "step": start.type(1),
        "count": cgutils.alloca_once_value(builder, count),
    }
    model = context.data_model_manager[ITERATOR]
    iterator = ir.Constant(model.get_value_type(), None)
    for name, value in members.items():
        iterator = model.set(builder, iterator, value, name)
    return iterator


def advance(context: Any, builder: Any, iterator: Any) -> Any:
    """The iterator's next number, paired with whether it had one."""
    model = context.data_model_manager[ITERATOR]
    position, step, remaining = (model.get(builder, iterator, name) for name in ("iter", "step", "count"))
    number = builder.load(position)
    count = builder.load(remaining)
    valid = builder.icmp_signed(">", count, count.type(0))
    with builder.if_then(valid):
        builder.store(builder.sub(count, count.type(1), flags=["nsw"]), remaining)
        builder.store(builder.add(number, step), position)
    return cgutils.make_anonymous_struct(builder, [number, valid])
