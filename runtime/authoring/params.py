"""The kinds of parameter a block can declare. Each reads and checks its own value."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from .. import limits
from ..document import Node, read_numbers
from ..errors import Invalid, located, suggest
from ..files import REPLAYING, input_files, size_and_mtime
from ..units import ONE, UNKNOWN, Unit, Units, compact, expand, product, show_unit, si_unit
from .fields import REQUIRED, Field, Marker

# As a default: the identity matrix, whose two sizes are then the same.
IDENTITY: Final[Any] = Marker.IDENTITY


class Value(NamedTuple):
    """A parameter's value, with the units that it was written in."""

    data: Any
    units: Units = UNKNOWN


class Setting(Field):
    """A parameter of any kind: a field that is given its value in the graph file, under its name or else `key`."""

    def __init__(
        self, *shape: str | int, default: Any = REQUIRED, unit: str = "", key: str = "", doc: str = ""
    ) -> None:
        super().__init__(*shape, unit=unit, doc=doc)
        self.default = default
        self.key = key

    def read(self, node: Node) -> Value:
        """Check and convert the value that a graph gives."""
        raise NotImplementedError

    def fallback(self) -> Value:
        """The value where a graph gives none."""
        return Value(self.default)

    def implied(self, given: Mapping[str, Any]) -> Value | None:
        """In place of the `fallback`, a value that follows from the block's other parameters."""
        return None

    def allowed(self) -> str:
        """The values that are allowed, in words."""
        return ""


class Param(Setting):
    """A number or an array of numbers, converted to SI.

    Parameters
    ----------
    min, max, above
        The range of every element; `above` leaves out its own value.
    spread
        One number serves for every element. A default always does.
    infinite
        Takes `.inf`, as a limit does.
    integer
        Whole numbers, for use as an index or a count. They take no unit, unless one is declared.
    long
        Its length is data, so that changing it compiles nothing.
    """

    def __init__(
        self,
        *shape: str | int,
        default: Any = REQUIRED,
        unit: str = "",
        min: float = -math.inf,
        max: float = math.inf,
        above: float | None = None,
        spread: bool = False,
        infinite: bool = False,
        integer: bool = False,
        long: bool = False,
        doc: str = "",
    ) -> None:
        super().__init__(*shape, default=default, unit=unit, doc=doc)
        self.min = min
        self.max = max
        self.above = above
        self.spread = spread
        self.infinite = infinite
        self.integer = integer
        self.variable_length = long

    def read(self, node: Node) -> Value:
        data, units = read_numbers(node, frequency=self.unit == "Hz")
        if self.integer and not self.unit and any(units) and not REPLAYING.get():
            cure = "Give a whole number; for a time, that is the time multiplied by the block's rate."
            raise Invalid(f"expected a number with no unit, found {node.shown()}. {cure}")
        self.check(data, node)
        return Value(data, units)

    def check(self, data: Any, node: Node) -> None:
        """Refuse the numbers of a node if one is out of range."""
        for number in (data,) if isinstance(data, float) else (data.min(), data.max()):
            if math.isnan(number) or (math.isinf(number) and not self.infinite):
                raise Invalid(f"expected a finite number, found {number}. Correct it.")
            if not self.min <= number <= self.max or (self.above is not None and number <= self.above):
                raise Invalid(f"must be {self.allowed()}, but is {number:g}. Correct it.")
        if self.integer and (np.any(data % 1) or np.any(np.abs(data) > 2**53)):
            raise Invalid(f"expected whole numbers, found {node.shown()}. Correct it.")

    def fallback(self) -> Value:
        if self.default is IDENTITY:
            return Value(IDENTITY, (ONE,))
        return Value(None) if self.default is None else Value(*read_numbers(Node.of(self.default)))

    def allowed(self) -> str:
        bounds = {"above": self.above, "at least": self.min, "at most": self.max}
        return " and ".join(f"{word} {at:g}" for word, at in bounds.items() if at is not None and math.isfinite(at))

    def fit(self, data: Any, shape: tuple[int, ...]) -> Any:
        """The value in the shape that the rest of the block settled on."""
        if data is IDENTITY:
            return np.eye(shape[0])
        array = np.array(data, dtype=np.int64 if self.integer else np.float64)
        return array.reshape(shape) if array.size == math.prod(shape) else np.full(shape, array.flat[0])


class Symmetric(Param):
    """A covariance or a cost: a matrix, a list for its diagonal, or a number for all of its diagonal.

    `{std: ...}` gives the diagonal by its square roots. A covariance is `of` an output, to whose units it is held.
    """

    def __init__(
        self, size: str | int, *, default: Any = REQUIRED, definite: bool = False, of: str = "", doc: str = ""
    ) -> None:
        super().__init__(size, size, default=default, spread=True, doc=doc)
        self.definite = definite
        self.of = of

    def read(self, node: Node) -> Value:
        if isinstance(node.value, dict) and list(node.value) == ["std"]:
            roots, units = Param(min=0, max=1e150).read(node.value["std"])
            if np.ndim(roots) > 1:
                raise Invalid("std is a number or a list, not a matrix. Give the covariance itself.")
            data = roots**2
            units = product(units, units)
        else:
            data, units = super().read(node)
        matrix = self._matrix(data)
        if not self.of or REPLAYING.get():
            return Value(matrix)
        if np.ndim(data) == 2:
            units = expand(units, data.size)[:: len(data) + 1]
        for unit in units:
            if unit and any(power % 2 for power in unit):
                cure = "For a standard deviation, write {std: ...} round it."
                raise Invalid(f"a variance is in a unit squared, but this is in {show_unit(unit)}. {cure}")
        return Value(matrix, units)

    def _matrix(self, data: Any) -> Any:
        """The matrix that these numbers stand for, once it is found to be sound. One number stays as it is."""
        if np.ndim(data) and len(data) ** 2 > limits.SIGNAL_SIZE:
            raise Invalid(f"a matrix of {len(data):,} rows has more than {limits.SIGNAL_SIZE:,} values. Use fewer.")
        matrix = np.diag(np.atleast_1d(data)) if np.ndim(data) < 2 else data
        if matrix.ndim > 2 or matrix.shape[0] != matrix.shape[1]:
            raise Invalid(f"expected a square matrix or its diagonal, found {'×'.join(map(str, matrix.shape))}.")
        half = matrix / 2  # halves cannot overflow when they are added
        rounding = 1e-9 * np.abs(matrix).max()
        row, column = np.unravel_index(np.abs(half - half.T).argmax(), half.shape)
        if abs(half[row, column] - half[column, row]) > rounding / 2:
            found = f"row {row}, column {column} is {matrix[row, column]:g} and its mirror is {matrix[column, row]:g}"
            raise Invalid(f"must be symmetric, but {found}. Make them equal.")
        least = np.linalg.eigvalsh(matrix)[0]
        if least < -rounding or matrix.diagonal().min() < 0 or (self.definite and least <= 0):
            if not self.definite and (unrounded := _before_rounding(half + half.T)) is not None:
                return unrounded
            cure = ", and give more digits if it was rounded" if np.ndim(data) > 1 else ""
            found = f"must be {self.allowed()}, but has the eigenvalue {least:g}"
            raise Invalid(f"{found}. Check its signs and zeros{cure}.")
        return half + half.T if np.ndim(data) else data

    def allowed(self) -> str:
        return "positive definite" if self.definite else "positive semidefinite"

    def fit(self, data: Any, shape: tuple[int, ...]) -> Any:
        return super().fit(data, shape) if np.ndim(data) else data * np.eye(shape[0])


class ModuleSymmetric(Param):
    """A `Symmetric` for all the modules of a model file, or a mapping with one for each. `size` names its own sizes."""

    def __init__(self, size: str, *, definite: bool = False, doc: str = "") -> None:
        super().__init__(f"{size}M", size, size, doc=doc)
        self._one = Symmetric(size, definite=definite)

    def read(self, node: Node) -> Value:
        each = node.value.values() if isinstance(node.value, dict) and list(node.value) != ["std"] else [node]
        read = [self._one.read(item).data for item in each]
        sizes = {len(data) for data in read if np.ndim(data)} or {1}
        if len(sizes) > 1 or not read:
            raise Invalid("expected a matrix of one size for every module. Make them agree.")
        return Value(np.array([self._one.fit(data, (max(sizes),) * 2) for data in read]))

    @staticmethod
    def for_each(name: str, matrices: np.ndarray, count: int, size: int) -> np.ndarray:
        """The value of the parameter `name` as `count` matrices of this size."""
        if len(matrices) not in (1, count) or matrices.shape[1] not in (1, size):
            found = f"{name} has {len(matrices)} of {matrices.shape[1]} rows"
            raise Invalid(f"{found}, but takes 1 or {count} matrices of {size} rows. Make them agree.", param=name)
        return np.broadcast_to(matrices * np.eye(size) if matrices.shape[1] == 1 else matrices, (count, size, size))


def _before_rounding(matrix: np.ndarray) -> np.ndarray | None:
    """The nearest semidefinite matrix, if writing that to three digits could have given this one."""
    if matrix.diagonal().min() < 0 or matrix[matrix.diagonal() == 0].any():
        return None
    roots = np.sqrt(matrix.diagonal())
    scale = np.outer(roots, roots)  # so that the elements' units do not matter
    correlation = matrix / np.where(scale > 0, scale, 1)
    if np.abs(correlation).max() > 1.01:
        return None
    values, vectors = np.linalg.eigh(correlation)
    nearest = (vectors * values.clip(0)) @ vectors.T
    return scale * ((nearest + nearest.T) / 2) if np.abs(nearest - correlation).max() <= 0.01 else None


class Flag(Setting):
    """A parameter that is true or false."""

    def read(self, node: Node) -> Value:
        if not isinstance(node.value, bool):
            raise Invalid(f"expected true or false, found {node.shown()}.")
        return Value(node.value)


class Text(Setting):
    """Text, for `setup` to read; one of `choices` if there are any."""

    def __init__(self, *, default: Any = REQUIRED, choices: Sequence[str] = (), doc: str = "") -> None:
        super().__init__(default=default, doc=doc)
        self.choices = choices

    def read(self, node: Node) -> Value:
        text = node.text()
        if self.choices and text not in self.choices:
            raise Invalid(f"{text!r} is not a choice. {suggest(text, self.choices)}")
        return Value(text)

    def allowed(self) -> str:
        return " or ".join(self.choices)


class Texts(Setting):
    """A list of texts, for `setup` to read."""

    def read(self, node: Node) -> Value:
        if not node.listed():
            raise Invalid("expected at least one entry, found none.")
        return Value(tuple(item.text() for item in node.listed()))


class File(Setting):
    """A file to read, relative to the graph file that names it."""

    def read(self, node: Node) -> Value:
        path = node.path()
        input_files().stamps[path.absolute()] = size_and_mtime(path)
        return Value(path)


class Names(Setting):
    """Names the elements along one size of the block: a list, or a mapping from each name to its unit."""

    def __init__(self, size: str, *, default: Any = None, doc: str = "") -> None:
        super().__init__(size, default=default, doc=doc)

    def fallback(self) -> Value:
        return Value(None) if self.default is None else self.read(Node.of(self.default))

    def read(self, node: Node) -> Value:
        if not isinstance(node.value, dict):
            return Value(node.names())
        units: list[Unit | None] = []
        for unit in node.value.values():
            with located(unit.where):
                units.append(None if unit.value is None else si_unit(unit.text()))
        return Value(node.names(), compact(tuple(units)))
