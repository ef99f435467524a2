"""Translates the commonest statements for numba, with the same checks in fewer instructions, which compile sooner."""

from __future__ import annotations

import operator
from functools import cache
from typing import Any

from numba.core import cgutils, ir, ir_utils, types
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from . import ranges
from .editor import operation, parts_of

_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv)
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)


@register_pass(mutates_CFG=True, analysis_only=False)
class LeanLowering(NativeLowering):
    """numba's lowering pass, with our own indexing of arrays, loops and counting of references."""

    _name = "blockrun_lowering"

    @property
    def lowering_class(self) -> Any:
        return _Lower

    def run_pass(self, state: Any) -> Any:
        changed = super().run_pass(state)
        # As in numba's own cache: no caller needs these, and the collector would search them until the process ends.
        description = state.cr.fndesc
        description.typemap = description.calltypes = state.type_annotation = None
        return changed


class _Lower(Lower):
    def init(self) -> None:
        super().init()
        self.out_of_bounds: dict[object, Any] = {}  # the block that raises, by function and by what catches it

    def incref(self, typ: Any, val: Any) -> None:
        if self._owns_memory(typ):
            super().incref(*self._owner(typ, val))

    def decref(self, typ: Any, val: Any) -> None:
        if self._owns_memory(typ):
            super().decref(*self._owner(typ, val))

    def pre_lower(self) -> None:
        """Drop the `del` of each variable that has nothing to release. Such statements are the commonest of all."""
        super().pre_lower()
        for block in self.blocks.values():
            block.body = [each for each in block.body if not self._releases_nothing(each)]

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if found := self._size(expr) or self._loop_step(expr):
            return self.context.cast(self.builder, *found, resty)
        return super().lower_expr(resty, expr)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        signature = self.fndesc.calltypes[expr]
        if op not in (*_ARITHMETIC, *_COMPARISONS) or not {*signature.args} <= {types.int64, types.float64}:
            return super().lower_binop(resty, expr, op)
        operands = list(map(self._cast_var, (expr.lhs, expr.rhs), signature.args))
        result = self.context.get_function(op, signature)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if not self._is_element(value, index):
            return super().lower_getitem(resty, expr, value, index, signature)
        return self.context.cast(self.builder, self.builder.load(self._element(value, index)), types.float64, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        if not self._is_element(target_var, index_var) or self.typeof(value_var.name) != types.float64:
            return super().lower_setitem(target_var, index_var, value_var, signature)
        return self.builder.store(self.loadvar(value_var.name), self._element(target_var, index_var))

    def _size(self, expr: Any) -> tuple[Any, Any] | None:
        """The value and type of an array's `shape`, `size` or `len`, if that is what the expression is."""
        if expr.op == "getattr" and expr.attr in ("shape", "size"):
            array = expr.value
        elif self._calls(expr, len):
            (array,) = expr.args
        else:
            return None
        kind = self.typeof(array.name)
        if type(kind) is not types.Array or not kind.ndim:
            return None
        model = self.context.data_model_manager[kind]
        name = "nitems" if expr.op == "getattr" and expr.attr == "size" else "shape"
        member = model.get(self.builder, self.loadvar(array.name), name)
        if expr.op == "call":
            return self.builder.extract_value(member, 0), types.intp
        return member, model.get_type(name)

    def _loop_step(self, expr: Any) -> tuple[Any, Any] | None:
        """The value and type of a step in a loop over a range, if that is what the expression is."""
        if expr.op not in ("getiter", "iternext", "pair_first", "pair_second"):
            return None
        kind = self.typeof(expr.value.name)
        if expr.op == "getiter" and kind == ranges.RANGE:
            source: Any = ir_utils.guard(ir_utils.get_definition, self.func_ir, expr.value)
            if self._calls(source, range) and len(source.args) < 3:
                return ranges.unit_iterator(self.context, self.builder, self.loadvar(expr.value.name)), ranges.ITERATOR
        if expr.op == "iternext" and kind == ranges.ITERATOR:
            return ranges.advance(self.context, self.builder, self.loadvar(expr.value.name)), ranges.NEXT
        if kind == ranges.NEXT:
            index, member = (0, kind.first_type) if expr.op == "pair_first" else (1, kind.second_type)
            return self.builder.extract_value(self.loadvar(expr.value.name), index), member
        return None

    def _calls(self, expr: Any, function: Any) -> bool:
        if operation(expr) != "call" or expr.vararg:
            return False
        called = self.typeof(expr.func.name)
        return isinstance(called, types.Function) and called.typing_key is function

    def _releases_nothing(self, statement: Any) -> bool:
        return isinstance(statement, ir.Del) and not self._owns_memory(self.typeof(statement.value))

    def _owns_memory(self, kind: Any) -> bool:
        return _owns_memory(self.context.data_model_manager[kind])

    def _owner(self, kind: Any, value: Any) -> tuple[Any, Any]:
        """The part of a value that has a count of references. numba would take out every other part too."""
        if type(kind) is not types.Array:
            return kind, value
        model = self.context.data_model_manager[kind]
        return model.get_type("meminfo"), model.get(self.builder, value, "meminfo")

    def _is_element(self, array: Any, index: Any) -> bool:
        """Whether the index picks one number from contiguous reals."""
        kind = self.typeof(array.name)
        indices = parts_of(self.typeof(index.name))
        contiguous = type(kind) is types.Array and (kind.dtype, kind.layout) == (types.float64, "C")
        return contiguous and 0 < len(indices) == kind.ndim and all(types.unliteral(i) == types.int64 for i in indices)

    def _element(self, array: Any, index: Any) -> Any:
        """The element's address. A negative index counts from the end, and one out of range raises."""
        builder = self.builder
        kind = self.typeof(array.name)
        struct = self.loadvar(array.name)
        model = self.context.data_model_manager[kind]
        given = self.loadvar(index.name)
        is_tuple = isinstance(self.typeof(index.name), types.BaseTuple)
        offset = outside = None
        for axis, i in enumerate(cgutils.unpack_tuple(builder, given, kind.ndim) if is_tuple else [given]):
            size = builder.extract_value(struct, [model.get_field_position("shape"), axis])
            position = builder.select(builder.icmp_signed("<", i, i.type(0)), builder.add(i, size), i)
            beyond = builder.icmp_unsigned(">=", position, size)
            offset = builder.add(builder.mul(offset, size), position) if axis else position
            outside = builder.or_(outside, beyond) if axis else beyond
        self._raise_if(outside)
        return builder.gep(builder.extract_value(struct, model.get_field_position("data")), [offset], inbounds=True)

    def _raise_if(self, outside: Any) -> None:
        builder = self.builder
        scope = builder.function, getattr(builder, "_in_try_block", {}).get("target")
        if scope not in self.out_of_bounds:
            self.out_of_bounds[scope] = builder.append_basic_block("out_of_bounds")
            with builder.goto_block(self.out_of_bounds[scope]):
                self.return_exception(IndexError, ("index is out of bounds",))
        inside = builder.append_basic_block("inside")
        builder.cbranch(outside, self.out_of_bounds[scope], inside).set_weights([1, 99])
        builder.position_at_end(inside)


@cache
def _owns_memory(model: Any) -> bool:
    return model.contains_nrt_meminfo()
