"""Translates `array[i, j]` for numba, with the same checks in fewer instructions, which compile sooner."""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from .editor import parts_of


@register_pass(mutates_CFG=True, analysis_only=False)
class LeanLowering(NativeLowering):
    """numba's lowering pass, with our own indexing of arrays."""

    _name = "blockrun_lowering"

    @property
    def lowering_class(self) -> Any:
        return _Lower


class _Lower(Lower):
    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if not self._is_element(value, index):
            return super().lower_getitem(resty, expr, value, index, signature)
        return self.context.cast(self.builder, self.builder.load(self._element(value, index)), types.float64, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        if not self._is_element(target_var, index_var) or self.typeof(value_var.name) != types.float64:
            return super().lower_setitem(target_var, index_var, value_var, signature)
        return self.builder.store(self.loadvar(value_var.name), self._element(target_var, index_var))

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
        with cgutils.if_unlikely(builder, outside):
            self.return_exception(IndexError, ("index is out of bounds",))
        return builder.gep(builder.extract_value(struct, model.get_field_position("data")), [offset], inbounds=True)
