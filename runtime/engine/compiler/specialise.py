"""Writes the functions that `linalg` rests on, for the sizes and strides of each call.

numba's types hold no shapes, so a kernel first calls a function that does not exist. Once LLVM has carried the
constants to that call, `specialise` writes the function. What is still unknown then stays an argument.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir

from .matrix_code import INT, REAL, Matrix, MatrixCode, Number
from .product import Product
from .solution import write_solution
from .whitening import write_whitening


class Template(NamedTuple):
    """A function of some whole numbers, two strides for each matrix, some reals, and each matrix's address."""

    name: str
    write: Callable[..., None]
    numbers: int
    matrices: int
    reals: int = 0

    @property
    def integers(self) -> int:
        return self.numbers + 2 * self.matrices

    @property
    def prototype(self) -> Any:
        pointers = [ir.PointerType()] * self.matrices
        return ir.FunctionType(ir.VoidType(), [*[INT] * self.integers, *[REAL] * self.reals, *pointers])


def _product(code: MatrixCode, numbers: list[Number], matrices: list[Matrix], scale: Any) -> None:
    adds, symmetric, rows, depth, columns = numbers
    out, base, A, B = matrices
    Product(code, out, base if adds else None, scale, A, B, depth).write(rows, columns, symmetric)


def _whitening(code: MatrixCode, numbers: list[Number], matrices: list[Matrix]) -> None:
    size, columns = numbers
    S, V, e = matrices
    write_whitening(code, S, size, [(V, columns), (e.T, 1)])


def _solution(code: MatrixCode, numbers: list[Number], matrices: list[Matrix]) -> None:
    write_solution(code, *matrices, *numbers)


def _sincos(code: MatrixCode, numbers: list[Number], matrices: list[Matrix]) -> None:
    sines, cosines, angles = matrices
    for j, width in code.parts(0, numbers[0]):
        (part,) = code.load(angles, 0, j, 1, width)
        code.store(sines, 0, j, [code.intrinsic("sin", part)])
        code.store(cosines, 0, j, [code.intrinsic("cos", part)])


PRODUCT = Template("blockrun.product", _product, numbers=5, matrices=4, reals=1)
WHITENING = Template("blockrun.whitening", _whitening, numbers=2, matrices=3)
SOLUTION = Template("blockrun.solution", _solution, numbers=1, matrices=2)
SINCOS = Template("blockrun.sincos", _sincos, numbers=1, matrices=3)
_TEMPLATES = {template.name: template for template in (PRODUCT, WHITENING, SOLUTION, SINCOS)}


def specialise(text: str) -> str:
    """A module's text, with a function of its own for each kind of call of a template."""
    module = ir.Module()

    def rename(call: re.Match[str]) -> str:
        template = _TEMPLATES[call[1]]
        arguments = re.sub(r"\(.*?\)", "", call[2]).split(", ")
        words = [argument.split()[-1] for argument in arguments[: template.integers]]
        known = [int(word) if re.fullmatch(r"-?\d+", word) else None for word in words]
        name = ".".join([template.name, *map(str, known)])
        if name not in module.globals:
            _write(template, ir.Function(module, template.prototype, name), known)
        return f'call void @"{name}"({call[2]}'

    text = re.sub(rf"call void @({'|'.join(map(re.escape, _TEMPLATES))})\((.*)", rename, text)
    return "\n".join([text, *map(str, module.functions)])


def _write(template: Template, function: Any, known: list[int | None]) -> None:
    """`known` has each of the integers that is a constant, and None for the others."""
    function.linkage = "internal"
    function.attributes.add("alwaysinline")
    integers = [given if number is None else number for number, given in zip(known, function.args, strict=False)]
    strides = integers[template.numbers :]
    matrices = list(map(Matrix, function.args[-template.matrices :], strides[::2], strides[1::2]))
    code = MatrixCode(function)
    template.write(code, integers[: template.numbers], matrices, *function.args[template.integers : -template.matrices])
    code.builder.ret_void()
