"""The entries of the maps and the cycles' shapes in a file of what was learned."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Flag, Invalid, Param
from ...runtime.document import Node, check_name
from ...runtime.errors import count_of, located
from ...runtime.learned import read_learned
from ...runtime.signal import show_shape

KEYS = ("rehearsed", "size", "movements", "units")


class Map(NamedTuple):
    """A saved map. `units` is rows x columns x elements, and `movements` has the vectors of Eq. 3 under each label."""

    units: np.ndarray
    movements: dict[str, np.ndarray]
    rehearsed: bool = True

    def entry(self) -> dict[str, Any]:
        """The map as plain data to save. The units come last, as their shape shows whether a file was cut short."""
        movements = {label: vectors.tolist() for label, vectors in self.movements.items()}
        return {
            "rehearsed": self.rehearsed,
            "size": list(self.units.shape[:2]),
            "movements": movements,
            "units": self.units.reshape(-1, self.units.shape[2]).tolist(),
        }


def read_map(path: Path, subject: str, width: int) -> Map:
    """The map that a file holds for the joints `subject`, with `width` values to a unit."""
    node = read_learned(path, subject)
    entry = node.mapping()
    if set(entry) != set(KEYS):
        found = f"expected {subject} to have {', '.join(KEYS)}, found {', '.join(entry) or 'nothing'}"
        raise Invalid(f"{found}. Restore the file, or train again.", node.start)
    with located(entry["rehearsed"].where):
        rehearsed = Flag().read(entry["rehearsed"]).data
    with located(entry["size"].where):
        size = Param(min=1, integer=True).read(entry["size"]).data
        units = _vectors(entry["units"], width)
        if np.shape(size) != (2,) or np.prod(size) != len(units):
            expected = f"the rows and columns of its {count_of(len(units), 'unit')}"
            raise Invalid(f"expected {expected}, found {size}. Restore the file.")
    movements = {
        check_name(label, vectors.start): _vectors(vectors, width)
        for label, vectors in entry["movements"].mapping("{LABEL: [vectors]}").items()
    }
    return Map(units.reshape(*size.astype(int), width), movements, rehearsed)


def read_cycles(path: Path, subject: str, width: int) -> dict[str, np.ndarray]:
    """The shapes that a file holds under each label, with `width` values to a shape. It need hold none."""
    found = {}
    for label, node in read_learned(path, subject, required=False).mapping("{LABEL: [shapes]}").items():
        if node.value != []:
            with located(node.where):
                shapes = Param().read(node).data
                if np.shape(shapes)[1:] != (width,) or not np.allclose(np.linalg.norm(shapes, axis=1), 1, atol=1e-3):
                    raise Invalid(f"expected rows of {width} values, each of unit length. Restore the file.")
            found[check_name(label, node.start)] = shapes
    return found


def _vectors(node: Node, width: int) -> np.ndarray:
    if node.value == []:
        return np.zeros((0, width))
    with located(node.where):
        vectors = Param(min=0, max=1 + 1e-9).read(node).data
        if np.shape(vectors)[1:] != (width,):
            found = f"expected rows of {width} values, found {show_shape(np.shape(vectors))}"
            raise Invalid(f"{found}. Give each joint's frequency, then each one's amplitude.")
    return vectors
