"""Moves values between a block and an FMU, inside the tick, with one call for each type of number.

A `Transfer` lays out in memory all that the calls need, so that compiled code has only its address.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...runtime.foreign import array_at, call
from .variables import Variable

WARNING = 1  # the worst status of a call that succeeded
DOUBLE, FLOAT, SIGNED, UNSIGNED, FLAG = range(5)
# The columns of a transfer's table. It has a row for each call, and then one whose FUNCTION is 0.
FUNCTION, INSTANCE, REFERENCES, VARIABLES, BUFFER, VALUES, KIND, WIDTH, PLACES, SCALES = range(10)
COLUMNS = 10


class Transfer:
    """Gets or sets some variables, each of which has its values at `places` in a block's array.

    `function` gives the address of the FMU's function for a variable's `accessor`.
    """

    def __init__(self, places: Sequence[tuple[Variable, range]], instance: int, function: Callable[[str], int]) -> None:
        by_type: dict[tuple[str, str], list[tuple[Variable, range]]] = {}
        for variable, indices in places:
            by_type.setdefault((variable.accessor, variable.dtype), []).append((variable, indices))
        self._arrays: list[np.ndarray] = []
        table = np.zeros((len(by_type) + 1, COLUMNS), np.int64)
        for row, ((accessor, dtype), group) in zip(table, by_type.items(), strict=False):
            scales = [(variable.scale.factor, variable.scale.offset) for variable, indices in group for _ in indices]
            row[FUNCTION] = function(accessor)
            row[INSTANCE] = instance
            row[REFERENCES] = self._keep(np.array([variable.reference for variable, _ in group], np.uint32))
            row[VARIABLES] = len(group)
            row[BUFFER] = self._keep(np.zeros(len(scales), dtype))
            row[VALUES] = len(scales)
            row[KIND] = _kind(accessor, dtype)
            row[WIDTH] = np.dtype(dtype).itemsize
            row[PLACES] = self._keep(np.array([index for _, indices in group for index in indices], np.int64))
            row[SCALES] = self._keep(np.array(scales))
        self.address = self._keep(table)

    def _keep(self, array: np.ndarray) -> int:
        self._arrays.append(array)
        return array.ctypes.data


def _kind(accessor: str, dtype: str) -> int:
    whole = FLAG if accessor == "Boolean" else UNSIGNED if dtype.startswith("u") else SIGNED
    return {"float64": DOUBLE, "float32": FLOAT}.get(dtype, whole)


def send(transfer: int, values: np.ndarray) -> int:
    """Set a transfer's variables from values in SI. Gives the status of a call that failed, or else 0."""
    row = array_at(transfer, (COLUMNS,), np.int64)
    while row[FUNCTION]:
        places = array_at(row[PLACES], (row[VALUES],), np.int64)
        scales = array_at(row[SCALES], (row[VALUES], 2), np.float64)
        for i in range(row[VALUES]):
            _put(row[BUFFER] + i * row[WIDTH], row[KIND], row[WIDTH], (values[places[i]] - scales[i, 1]) / scales[i, 0])
        status = _access(row)
        if status > WARNING:
            return status
        transfer += 8 * COLUMNS
        row = array_at(transfer, (COLUMNS,), np.int64)
    return 0


def receive(transfer: int, values: np.ndarray) -> int:
    """Get a transfer's variables as values in SI. Gives what `send` does."""
    row = array_at(transfer, (COLUMNS,), np.int64)
    while row[FUNCTION]:
        status = _access(row)
        if status > WARNING:
            return status
        places = array_at(row[PLACES], (row[VALUES],), np.int64)
        scales = array_at(row[SCALES], (row[VALUES], 2), np.float64)
        for i in range(row[VALUES]):
            values[places[i]] = scales[i, 0] * _take(row[BUFFER] + i * row[WIDTH], row[KIND], row[WIDTH]) + scales[i, 1]
        transfer += 8 * COLUMNS
        row = array_at(transfer, (COLUMNS,), np.int64)
    return 0


def _access(row: np.ndarray) -> int:
    """Call a row's function. That of FMI 2 has no last argument, and in C's conventions a spare one does no harm."""
    return call(row[FUNCTION], row[INSTANCE], row[REFERENCES], row[VARIABLES], row[BUFFER], row[VALUES])


def _put(address: int, kind: int, width: int, value: float) -> None:
    """Write one value. A whole number is the nearest that fits, and true is all but 0."""
    if kind == DOUBLE:
        array_at(address, (1,), np.float64)[0] = value
    elif kind == FLOAT:
        array_at(address, (1,), np.float32)[0] = value
    else:
        beyond = float(1 << min(8 * width - int(kind == SIGNED), 62))
        fitting = min(max(value, -beyond if kind == SIGNED else 0.0), beyond - 1) if value == value else 0.0
        whole = int(value != 0) if kind == FLAG else int(np.rint(fitting))
        for i in range(width):  # the lowest byte comes first on every platform that FMPy has
            array_at(address, (width,), np.uint8)[i] = (whole >> 8 * i) & 255


def _take(address: int, kind: int, width: int) -> float:
    """Read one value."""
    if kind == DOUBLE:
        return array_at(address, (1,), np.float64)[0]
    if kind == FLOAT:
        return np.float64(array_at(address, (1,), np.float32)[0])
    digits = array_at(address, (width,), np.uint8)
    value = np.float64(digits[width - 1])
    if kind == SIGNED and value >= 128:
        value -= 256
    for i in range(width - 2, -1, -1):
        value = 256 * value + digits[i]
    return min(value, 1.0) if kind == FLAG else value
