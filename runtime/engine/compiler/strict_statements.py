"""The statements that a user's code may hold and stay compiled, and the guards that each needs."""

from __future__ import annotations

from typing import Any

from numba.core import ir, types

from . import strict_guards as guards
from .editor import Editor, is_array, is_number, operation, parts_of
from .self_type import SelfType
from .strict_arithmetic import Arithmetic, describe
from .strict_calls import Calls
from .strict_origins import Origins

_ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "T", "flat", "ctypes")
_ONLY_MOVE_VALUES = ("build_tuple", "iternext", "pair_first", "pair_second", "exhaust_iter", "null", "undef")


class Statements:
    """Checks each statement of a typed function: it passes, gets a guard, or is refused."""

    def __init__(self, code: Editor) -> None:
        self.code = code
        self.arithmetic = Arithmetic(code, Origins(code))
        self.calls = Calls(code, self.arithmetic)

    def check(self, statement: Any) -> None:
        code = self.code
        if isinstance(statement, ir.Assign):
            self._keeps_its_type(statement)
            if isinstance(statement.value, ir.Expr):
                self._expression(statement.value, code.type(statement.target))
        elif isinstance(statement, ir.SetAttr):
            self._set_attribute(statement)
        elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
            self._set_item(statement)
        elif isinstance(statement, ir.Print):
            code.refuse("it needs the Python interpreter, as print does")
        elif not statement.is_terminator:
            code.refuse_unknown("this statement")

    def _keeps_its_type(self, assignment: Any) -> None:
        """Refuse a list of integers that numba takes for one of floats, on seeing what is appended to it later."""
        code = self.code
        value = assignment.value
        kind = code.type(assignment.target)
        if not isinstance(kind, types.List):
            return
        made = []
        if isinstance(value, ir.Var):
            made = [code.type(value)]
        elif operation(value) == "phi":
            made = code.types_of(value.list_vars())
        elif operation(value) and code.state.calltypes.get(value):
            made = [code.state.calltypes[value].return_type]
        if any(each.dtype != kind.dtype for each in made):
            code.refuse("it keeps integers and floats in one list. Write 0.0 for 0, or use float()")

    def _expression(self, value: Any, kind: Any) -> None:
        code = self.code
        match value.op:
            case "inplace_binop" | "binop" | "unary":
                self._operator(value)
            case "call":
                self.calls.call(value)
            case "getattr":
                self._attribute(code.type(value.value), value.attr, kind)
            case "getitem" | "static_getitem":
                self._get_item(value)
            case "phi":
                self.calls.merge(kind, [each for each in value.incoming_values if isinstance(each, ir.Var)])
            case "cast":
                self.calls.merge(code.state.return_type, [value.value])
            case "build_list":
                self.calls.merge(kind.dtype, value.items)
            case "getiter":
                if isinstance(code.type(value.value), types.Optional | types.UnicodeType):
                    code.refuse(f"it loops over {describe(code.type(value.value))}")
            case other if other not in _ONLY_MOVE_VALUES:
                code.refuse_unknown(describe(kind))

    def _operator(self, value: Any) -> None:
        operands = [value.value] if value.op == "unary" else [value.lhs, value.rhs]
        if value.op != "inplace_binop":
            self.arithmetic.operator(value.fn, operands)
        elif is_array(self.code.type(value.lhs)):
            self.arithmetic.elementwise(value.fn, operands)
            self.arithmetic.write_into(*operands)
        else:
            self.arithmetic.operator(value.immutable_fn, operands)

    def _get_item(self, value: Any) -> None:
        if value.op == "getitem":
            value.index = self._index(value.value, value.index)
        elif value.index_var is not None and not isinstance(self.code.type(value.value), types.BaseTuple):
            index = self._index(value.value, value.index_var)
            if index is not value.index_var:
                self.code.statement.value = ir.Expr.getitem(value.value, index, value.loc)

    def _attribute(self, owner: Any, name: str, kind: Any) -> None:
        known = (
            isinstance(owner, SelfType | types.Module | types.BaseNamedTuple | types.ArrayCTypes | types.EnumClass)
            or isinstance(kind, types.BoundFunction)  # checked when it is called
            or (is_array(owner) and name in _ARRAY_ATTRIBUTES)
            or (isinstance(owner, types.Complex) and name in ("real", "imag"))
        )
        if not known:
            self.code.refuse_unknown(f".{name} of {describe(owner)}")

    def _index(self, sequence: Any, index: Any) -> Any:
        """The index to use in place of this one."""
        code = self.code
        kind = code.type(sequence)
        index_kind = code.type(index)
        if is_array(kind):
            self._array_index(sequence, index)
        elif isinstance(kind, types.NumpyFlatType | types.List | types.UniTuple) and index_kind == types.int64:
            return code.call(guards.position, sequence, index)
        elif not (isinstance(kind, types.List) and isinstance(index_kind, types.SliceType)):
            code.refuse(f"{describe(kind)} indexed by {describe(index_kind)} would not compile to what Python does")
        return index

    def _array_index(self, array: Any, index: Any) -> None:
        """Guard an array of indices or a mask. numba checks only whole numbers and slices."""
        code = self.code
        kind = code.type(index)
        parts = parts_of(kind)
        simple = types.Integer | types.SliceType | types.EllipsisType | types.NoneType
        if all(isinstance(part, simple) for part in parts):
            return
        if not (is_array(kind) and kind.ndim == 1 and kind.dtype in (types.boolean, types.int64)):
            code.refuse_unknown(f"an array indexed by {describe(kind)}")
        code.call(guards.mask_fits if kind.dtype == types.boolean else guards.indices_fit, array, index)

    def _set_attribute(self, statement: Any) -> None:
        owner = self.code.type(statement.target)
        slot = owner.slots[statement.attr] if isinstance(owner, SelfType) else None
        if slot is None or not slot.writable or slot.is_array or slot.many:
            self.code.refuse(f"{statement.attr} may not be written here")
        self.calls.store(types.int64 if slot.integer else types.float64, statement.value)

    def _set_item(self, statement: Any) -> None:
        code = self.code
        static = isinstance(statement, ir.StaticSetItem)
        index = statement.index_var if static else statement.index
        kind = code.type(statement.target)
        value = statement.value
        if isinstance(kind, types.List) and code.type(index) == types.int64:
            self.calls.merge(kind.dtype, [value])
        elif is_array(kind) or isinstance(kind, types.NumpyFlatType):
            array = getattr(kind, "array_type", kind)
            self.arithmetic.require_writable(array)
            self.calls.store(array.dtype, value)
            if is_array(code.type(index)) and not is_number(code.type(value)):
                code.refuse("it assigns an array through a mask or a list of indices")
        else:
            code.refuse_unknown(f"this assignment into {describe(kind)}")
        checked_index = self._index(statement.target, index)
        if checked_index is not index:
            code.statement = ir.SetItem(statement.target, checked_index, value, statement.loc)
