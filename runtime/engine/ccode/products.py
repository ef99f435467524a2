"""Has the matrix templates of `compiler/` written for a processor with no vectors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir

from ..compiler.matrix_code import Matrix, MatrixCode, Number, vector
from ..compiler.product import Product
from ..compiler.specialise import PRODUCT, SINCOS, SOLUTION, WHITENING, Template

_TEMPLATES = {template.name: template for template in (PRODUCT, WHITENING, SOLUTION, SINCOS)}
_DEFINITION = re.compile(r'^define internal void @"((blockrun\.[a-z]+)\.([-\w.]+))"\(.*?^}', re.MULTILINE | re.DOTALL)


class _ScalarCode(MatrixCode):
    """Takes every range one number at a time, so each vector has one element."""

    def pieces(self, start: Number, stop: Number, *steps: int) -> Iterator[tuple[Number, int]]:
        return super().pieces(start, stop, 1) if isinstance(stop, int) else super().pieces(start, stop)

    def shuffle(self, first: Any, second: Any, picks: Sequence[int]) -> Any:
        return second if picks[0] else first

    def splat(self, number: Any, width: int) -> Any:
        return self.builder.bitcast(number, vector(1))


def with_scalar_templates(text: str) -> str:
    """A kernel's module, with each function that `specialise` wrote for the host written again."""
    return _DEFINITION.sub(_scalar_function, text)


def _scalar_function(found: re.Match[str]) -> str:
    template = _TEMPLATES[found[2]]
    function = ir.Function(ir.Module(), template.prototype, found[1])
    known = [None if word == "None" else int(word) for word in found[3].split(".")]
    _write(template._replace(write=_product) if template is PRODUCT else template, function, known)
    scalar = re.sub(r"<double ([^>]*)>", r"\1", str(function))
    return scalar.replace("<1 x double>", "double").replace(".v1f64", ".f64")


def _write(template: Template, function: Any, known: list[int | None]) -> None:
    function.linkage = "internal"
    function.attributes.add("alwaysinline")
    integers = [given if number is None else number for number, given in zip(known, function.args, strict=False)]
    strides = integers[template.numbers :]
    matrices = list(map(Matrix, function.args[-template.matrices :], strides[::2], strides[1::2]))
    code = _ScalarCode(function)
    template.write(code, integers[: template.numbers], matrices, *function.args[template.integers : -template.matrices])
    code.builder.ret_void()


def _product(code: MatrixCode, numbers: list[Number], matrices: list[Matrix], scale: Any) -> None:
    """A product in tiles of one number, each of which is one sum."""
    adds, symmetric, rows, depth, columns = numbers
    out, base, A, B = matrices
    product = Product(code, out, base if adds else None, scale, A, B, depth)
    for j, _ in code.pieces(0, columns):
        for i, _ in code.pieces(j if symmetric else 0, rows):
            product.tile(code.corner(B, 0, j), i, j, 1, 1, large=True)
    if symmetric:
        product.mirror(rows)
