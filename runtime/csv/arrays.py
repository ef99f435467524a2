"""Reads the arrays of an NPZ archive or a MAT-file as named columns of SI numbers."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .. import limits
from ..errors import Invalid, Where, located, suggest
from ..units import show_units
from .header_units import column_conversion
from .layout import is_time, key_and_unit
from .matlab import MatFile, is_vector
from .time_column import in_seconds

ARRAY_SUFFIXES = (".npz", ".mat")


class ArrayFile:
    """The columns of the arrays that have a sample for each time, with their `names` and `units`.

    `time` names the array of times, or a matrix's column like `data.0`, or is `none`.
    `times` is None if there are none, and `possible_times` then suggests some.
    """

    def __init__(self, path: Path, time: str | None = None) -> None:
        self.path = path
        self.columns: list[np.ndarray] = []
        self.names: list[str] = []
        self.units: list[str] = []
        self.signals: dict[str, list[int]] = {}
        self.times: np.ndarray | None = None
        self.misfits: dict[str, int] = {}  # the lengths of the vectors that nearly have a sample for each time
        self._scales: dict[int, float] = {}
        self._remark = ""
        if path.suffix.lower() == ".mat":
            self._open_mat(time)
        else:
            self._open_npz(time)

    def find(self, key: str) -> list[int]:
        """The columns of a signal or element. The key may end in its unit, as for a CSV file."""
        name, unit = (key, "") if key in self.names or key in self.signals else key_and_unit(key)
        found = [self.names.index(name)] if name in self.names else self.signals.get(name)
        found = found or elements_of(name, self.names)
        if not found:
            cure = f"{suggest(name, dict.fromkeys([*self.signals, *self.names]))} {self._remark}".strip()
            raise Invalid(f"{self.path.name} has no signal {name!r} with a row for each time. {cure}")
        # An array with no stated unit has only its name to tell it.
        if unit or not all(self.units[index] for index in found):
            with located(Where(str(self.path))):
                scale, known = column_conversion(name, *key_and_unit(name), unit)
            if known:
                for index in found:
                    self._scales[index] = float(scale)
                    self.units[index] = show_units((known,))
        return found

    def read(self, indices: Sequence[int]) -> np.ndarray:
        """These columns in SI, with a row for each time."""
        where = Where(str(self.path))
        times = np.zeros(0) if self.times is None else self.times
        for name, column in [("the time", times), *((self.names[i], self.columns[i]) for i in indices)]:
            if column.dtype.kind not in "biuf":
                raise Invalid(f"{name} does not hold real numbers. Choose another signal.", where)
            wild = np.flatnonzero(~np.isfinite(column))
            if len(wild):
                raise Invalid(f"{name} is {column[wild[0]]} in row {wild[0]:,}. Remove that row.", where)
        back = np.flatnonzero(np.diff(times) < 0) + 1
        if len(back):
            cure = "Sort the rows, or keep one recording to a file."
            raise Invalid(f"the time goes back in row {back[0]:,}. {cure}", where)
        values = np.column_stack([self.columns[i] for i in indices]).astype(float)
        values *= [self._scales.get(i, 1.0) for i in indices]
        return values

    def possible_times(self) -> list[str]:
        """The columns that rise from each row to the next."""
        columns = zip(self.names, self.columns, strict=True)
        return [name for name, column in columns if is_vector(column) and (column[1:] > column[:-1]).all()]

    def _open_npz(self, time: str | None) -> None:
        arrays = _npz_arrays(self.path)
        described = {key: arrays.pop(key) for key in ("columns", "units") if key in arrays}
        known = next((key for key in arrays if key != "T" and is_time(key) and is_vector(arrays[key])), None)
        self._split(arrays, time or known, is_log="units" in described)
        texts = {key: each.astype(str).tolist() for key, each in described.items() if each.shape == (len(self.names),)}
        self.names = texts.get("columns", self.names)
        self.units = texts.get("units", self.units)

    def _open_mat(self, time: str | None) -> None:
        mat = MatFile(self.path)
        time = time or next(iter(mat.clocks), None)
        self._split(mat.sampled_at(key_and_unit(time or "")[0]), time, is_log=bool(mat.described))
        self._remark = " ".join(mat.remarks)
        for variable, elements in mat.described.items():
            indices = self.signals.get(variable, [])
            if len(indices) == len(elements):
                for index, (name, unit) in zip(indices, elements, strict=True):
                    self.names[index] = name
                    self.units[index] = unit

    def _split(self, arrays: dict[str, np.ndarray], time: str | None, is_log: bool) -> None:
        """Take the times and the columns from the arrays. A run's log is known to be in SI."""
        rows = max((size for array in arrays.values() for size in array.shape), default=0)
        across = False
        if time and time != "none":
            name, unit = (time, "") if time in arrays else key_and_unit(time)
            counts = self._take_vector(arrays, name)
            rows = counts.size
            across = len(counts) == 1
            with located(Where(str(self.path))):
                self.times = in_seconds(counts.ravel(), name, unit, known_si=is_log)
        for key, array in arrays.items():
            # Where either way would fit, the samples run the way that the times do.
            if array.shape[-1:] == (rows,) and (across or len(array) != rows):
                self._add(key, np.moveaxis(array, -1, 0))
            elif array.shape[:1] == (rows,):
                self._add(key, array)
            elif is_vector(array) and rows / 2 < array.size < 2 * rows:
                self.misfits[key] = array.size
        self.units = [""] * len(self.names)

    def _take_vector(self, arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
        """Remove and give a vector. If it is part of a matrix, that is first taken apart along its longer side."""
        whole = name.rpartition(".")[0]
        if name not in arrays and whole in arrays and arrays[whole].ndim == 2:
            matrix = arrays.pop(whole)
            vectors = matrix.T if len(matrix) >= matrix.shape[1] else matrix
            arrays |= {f"{whole}.{i}": vector for i, vector in enumerate(vectors)}
        known = [key for key, array in arrays.items() if is_vector(array)]
        if name not in known:
            cure = suggest(name, known) if known else "Name a column of a matrix like `data.0`."
            raise Invalid(f"{self.path.name} has no array of times called {name!r}. {cure}")
        return arrays.pop(name)

    def _add(self, key: str, array: np.ndarray) -> None:
        """Add the columns of an array that has a row for each time."""
        if not array.size:
            return
        first = len(self.columns)
        width = array[0].size
        if first + width > limits.SIGNAL_SIZE:
            found = f"there are more than {limits.SIGNAL_SIZE:,} columns"
            raise Invalid(f"{found}. Save fewer signals.", Where(str(self.path)))
        self.signals[key] = list(range(first, first + width))
        self.columns += list(array.reshape(len(array), width).T)
        elements = np.ndindex(array.shape[1:] if width > 1 else ())
        self.names += [".".join([key, *map(str, element)]) for element in elements]


def elements_of(key: str, names: Sequence[str]) -> list[int]:
    """The columns that are elements of the signal `key`."""
    found = [i for i, name in enumerate(names) if name.startswith(key + ".")]
    parts = [names[i][len(key) + 1 :].split(".") for i in found]
    ports = dict.fromkeys(part[0] for part in parts)
    if len(ports) > 1 and any(len(part) > 1 and not part[0].isdecimal() for part in parts):
        raise Invalid(f"{key} stands for several signals. Write {' or '.join(f'{key}.{port}' for port in ports)}.")
    return found


def _npz_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {key: np.asarray(archive[key]) for key in archive.files}
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise Invalid(f"the arrays of {path} do not fit in memory. Save fewer rows or signals.") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise Invalid(f"{path} is not a whole NPZ archive of plain arrays. Save it again with numpy.savez.") from None
