"""Reads and edits one function in numba's intermediate form."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from numba.core import ir, ir_utils, types

from .kernel import NotCompilable

HELD = "$held"  # begins the name of each variable that an edit adds
KERNEL_MARK = "__blockrun_kernel__"  # a name in the globals of each function that we copy to compile
UNSEEDED = "it draws from np.random or random; a Gaussian or Uniform field compiles"


class Editor:
    """Goes through a function's statements, and lets a rule replace or drop the present `statement`, or add others."""

    def __init__(self, state: Any) -> None:
        self.state = state
        self.function = state.func_ir
        self.statement: Any = None
        self._before: list[Any] = []
        self._after: list[Any] = []

    def statements(self) -> Iterator[Any]:
        return (statement for block in self.function.blocks.values() for statement in block.body)

    def edit(self, visit: Callable[[Any], None]) -> bool:
        """Show each statement to `visit`. True if any statement was added."""
        changed = False
        for block in self.function.blocks.values():
            body = []
            for statement in block.body:
                self.statement = statement
                self._before = []
                self._after = []
                visit(statement)
                body += filter(None, [*self._before, self.statement, *self._after])
            changed |= len(body) > len(block.body)
            block.body = body
        self.function._definitions = ir_utils.build_definitions(self.function.blocks)
        return changed

    def type(self, variable: Any) -> Any:
        kind = self.state.typemap[variable.name]
        if isinstance(kind, types.Omitted):
            return self.state.typingctx.resolve_value_type(kind.value)
        return types.unliteral(kind)

    def types_of(self, variables: Any) -> list[Any]:
        return [self.type(variable) for variable in variables]

    def literal(self, variable: Any) -> Any:
        """The variable's value, if that is a constant whole number, and otherwise None."""
        kind = self.state.typemap[variable.name]
        return kind.literal_value if isinstance(kind, types.IntegerLiteral) else None

    def definition(self, variable: Any) -> Any:
        """What was assigned to the variable, or None if that is not one thing."""
        return ir_utils.guard(ir_utils.get_definition, self.function, variable)

    def hold(self, value: Any, *, after: bool = False) -> Any:
        """A new variable with this value, assigned just before or after the statement."""
        at = self.statement.loc
        scope = self.function.blocks[min(self.function.blocks)].scope
        variable = ir.Var(scope, ir_utils.mk_unique_var(HELD), at)
        self.add(ir.Assign(value, variable, at), after=after)
        return variable

    def add(self, statement: Any, *, after: bool = False) -> None:
        (self._after if after else self._before).append(statement)

    def call(self, function: Any, *arguments: Any, after: bool = False) -> Any:
        """A new variable with the result of a call. An argument is a variable or a constant."""
        at = self.statement.loc
        given = [each if isinstance(each, ir.Var) else self.hold(ir.Const(each, at)) for each in arguments]
        callee = self.hold(ir.Global(function.__name__, function, at))
        return self.hold(ir.Expr.call(callee, given, (), at), after=after)

    def as_float(self, variable: Any) -> Any:
        return variable if self.type(variable) == types.float64 else self.call(float, variable)

    def refuse(self, reason: str, error: type[Exception] = NotCompilable) -> NoReturn:
        """Raise with a reason, and the file and line of the present statement."""
        at = self.statement.loc
        raise error(f"{reason} ({Path(at.filename).name}, line {at.line})")

    def refuse_unknown(self, what: str) -> NoReturn:
        self.refuse(f"{what} is not known to compile to what Python does")


def operation(value: Any) -> str:
    """The kind of an expression, such as "binop" or "call", and nothing for any other value."""
    return value.op if isinstance(value, ir.Expr) else ""


def parts_of(kind: Any) -> Any:
    """The types of a tuple's items, or else the one type itself."""
    return kind.types if isinstance(kind, types.BaseTuple) else [kind]  # pyright: ignore[reportAttributeAccessIssue]


def number_types(*kinds: Any) -> set[Any]:
    """The types of the numbers that some values are or hold."""
    found = set()
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            found |= number_types(*parts_of(kind))
        elif isinstance(kind, types.Array | types.List):
            found |= number_types(kind.dtype)
        elif is_number(kind):
            found.add(types.unliteral(kind))
    return found


def is_number(kind: Any) -> bool:
    return isinstance(kind, types.Number | types.Boolean)


def is_array(kind: Any) -> bool:
    return isinstance(kind, types.Array)
