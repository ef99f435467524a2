"""`NumberColumn`, many values of one param, held as an array and not as a node each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Where
from ..units import parse_unit, show_unit
from .node import FROM_PYTHON, Node


class NumberColumn(Sequence[Node]):
    """Numbers in SI, of the kind of `unit`: with `deg` they are in rad. Without a unit they are bare numbers."""

    def __init__(self, values: Any, unit: str = "", where: Where = FROM_PYTHON) -> None:
        self.values = np.asarray(values, dtype=np.float64)
        powers = parse_unit(unit)[1]
        self.unit = show_unit(powers) if any(powers) else ""
        self.where = where

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        """The node that one value stands for, or for a slice or an array of indices, a column."""
        picked = self.values[index]
        if picked.ndim:
            return NumberColumn(picked, self.unit, self.where)
        number = float(picked)
        return Node(f"{number!r} {self.unit}" if self.unit and math.isfinite(number) else number, self.where)
