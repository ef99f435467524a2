"""Data files as named columns: CSV tables, NPZ archives with an array per signal, and MCAP recordings.

Each class has `names`, `find` for the columns of a key, `unit` for one column, and `read` for the values.
"""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...runtime.csv import CsvFile, column_conversion, in_seconds, is_time, key_and_unit
from ...runtime.errors import Invalid, Where, located, suggest
from ...runtime.replay import read_recording
from ...runtime.units import show_units

Read = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # times, values, labels


def open_source(path: Path, time: str | None = None) -> DataFile:
    """Open a data file by its suffix. `time` names the column or array of times; an MCAP recording has its own."""
    if path.suffix.lower() == ".mcap":
        return McapData(path)
    return NpzData(path, time) if path.suffix.lower() == ".npz" else CsvData(path, time)


class CsvData:
    def __init__(self, path: Path, time: str | None) -> None:
        self.file = CsvFile(path, time)
        if not self.file.timed:
            raise _no_time(path, "column", [column.name for column in self.file.possible_times()])
        self.columns = list(self.file.columns)
        self.names = [column.stem for column in self.columns]

    def find(self, key: str) -> list[int]:
        """The column of this name, or else the elements of the signal of this name."""
        try:
            column = self.file.column(key)
        except Invalid:
            if elements := _elements(key, self.names):
                return elements
            raise
        index = [each.position for each in self.columns].index(column.position)
        self.columns[index] = column  # with any unit that the key gives it
        return [index]

    def unit(self, index: int) -> str:
        return show_units((self.file.unit(self.columns[index]),))

    def read(self, indices: Sequence[int], label: int | None) -> Read:
        label_column = None if label is None else self.columns[label]
        times, values, texts, _ = self.file.read([self.columns[i] for i in indices], label_column)
        assert times is not None
        if label is None:
            return times, values, None
        labels = np.array(texts)
        kinds, index = np.unique(labels, return_inverse=True)
        with suppress(ValueError):  # as numbers, 1 and 1.0 are one label
            numbers = kinds.astype(float)
            if np.isfinite(numbers).all():
                labels = numbers[index]
        return times, values, labels


class NpzData:
    def __init__(self, path: Path, time: str | None) -> None:
        self.path = path
        arrays = _arrays(path)
        self.times = _take_times(arrays, time, path)
        self.scales: dict[int, float] = {}
        described = {key: arrays.pop(key) for key in ("columns", "units") if key in arrays}
        self.columns: list[np.ndarray] = []
        self.names: list[str] = []
        self.signals: dict[str, list[int]] = {}
        for key, array in arrays.items():
            if array.shape[:1] == self.times.shape and array.size:
                self.signals[key] = list(range(len(self.columns), len(self.columns) + array[0].size))
                self.columns += list(array.reshape(len(array), -1).T)
                elements = np.ndindex(array.shape[1:] if array[0].size > 1 else ())
                self.names += [".".join([key, *map(str, element)]) for element in elements]
        texts = {key: each.astype(str).tolist() for key, each in described.items() if each.shape == (len(self.names),)}
        self.names = texts.get("columns", self.names)
        self.units = texts.get("units", [""] * len(self.names))

    def find(self, key: str) -> list[int]:
        """The columns of a signal or element. The key may end in its unit, as for a CSV file."""
        name, unit = (key, "") if key in self.names or key in self.signals else key_and_unit(key)
        found = [self.names.index(name)] if name in self.names else self.signals.get(name)
        found = found or _elements(name, self.names)
        if not found:
            cure = suggest(name, dict.fromkeys([*self.signals, *self.names]))
            raise Invalid(f"{self.path.name} has no signal {name!r} with a row for each time. {cure}")
        # An array with no stated unit has only its name to tell it.
        if unit or not all(self.units[index] for index in found):
            with located(Where(str(self.path))):
                scale, known = column_conversion(name, *key_and_unit(name), unit)
            if known:
                for index in found:
                    self.scales[index] = float(scale)
                    self.units[index] = show_units((known,))
        return found

    def unit(self, index: int) -> str:
        return self.units[index]

    def read(self, indices: Sequence[int], label: int | None) -> Read:
        where = Where(str(self.path))
        for name, column in [("the time", self.times), *((self.names[i], self.columns[i]) for i in indices)]:
            if column.dtype.kind not in "biuf":
                raise Invalid(f"{name} does not hold real numbers. Choose another signal.", where)
            wild = np.flatnonzero(~np.isfinite(column))
            if len(wild):
                raise Invalid(f"{name} is {column[wild[0]]} in row {wild[0]:,}. Remove that row.", where)
        back = np.flatnonzero(np.diff(self.times) < 0) + 1
        if len(back):
            cure = "Sort the rows, or keep one recording to a file."
            raise Invalid(f"the time goes back in row {back[0]:,}. {cure}", where)
        values = np.column_stack([self.columns[i] for i in indices]).astype(float)
        values *= [self.scales.get(i, 1.0) for i in indices]
        return self.times, values, None if label is None else self.columns[label]


class McapData:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.recording = read_recording(path)
        self.names: list[str] = self.recording.manifest["columns"]

    def find(self, key: str) -> list[int]:
        try:
            return self.recording.find(key)[1]
        except KeyError as error:
            raise Invalid(error.args[0], Where(str(self.path))) from None

    def unit(self, index: int) -> str:
        return self.recording.units[self.names[index]]

    def read(self, indices: Sequence[int], label: int | None) -> Read:
        rows = self.recording.rows
        return self.recording.t, rows[:, indices], None if label is None else rows[:, label]

    def measured(self, keys: Sequence[str]) -> np.ndarray:
        """The rows in which these signals all hold new samples."""
        new = np.all([self.recording.fresh(key) for key in keys], axis=0)
        return np.flatnonzero(new & ~self.recording.timing.get("skipped", np.False_))


DataFile = CsvData | NpzData | McapData


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {key: np.asarray(archive[key]) for key in archive.files}
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise Invalid(f"the arrays of {path} do not fit in memory. Save fewer rows or signals.") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise Invalid(f"{path} is not a whole NPZ archive of plain arrays. Save it again with numpy.savez.") from None


def _take_times(arrays: dict[str, np.ndarray], time: str | None, path: Path) -> np.ndarray:
    """Remove the array of times, and give it in seconds."""
    rows = {key: each.ravel() for key, each in arrays.items() if each.dtype.kind in "iuf" and each.squeeze().ndim == 1}
    known = next((key for key in rows if key != "T" and is_time(key)), "")
    name, unit = (time, "") if time in rows else key_and_unit(time or known)
    if time and name not in rows:
        raise Invalid(f"{path.name} has no array of times called {name!r}. {suggest(name, rows)}")
    if name not in rows:
        raise _no_time(path, "array", [key for key, row in rows.items() if (row[1:] > row[:-1]).all()])
    del arrays[name]
    with located(Where(str(path))):
        return in_seconds(rows[name], name, unit, known_si="units" in arrays)  # a run's log has those, and is in SI


def _elements(key: str, names: Sequence[str]) -> list[int]:
    """The columns that are elements of the signal `key`."""
    found = [i for i, name in enumerate(names) if name.startswith(key + ".")]
    parts = [names[i][len(key) + 1 :].split(".") for i in found]
    ports = dict.fromkeys(part[0] for part in parts)
    if len(ports) > 1 and any(len(part) > 1 and not part[0].isdecimal() for part in parts):
        raise Invalid(f"{key} stands for several signals. Write {' or '.join(f'{key}.{port}' for port in ports)}.")
    return found


def _no_time(path: Path, kind: str, rising: list[str]) -> Invalid:
    cure = "Add one called t, in seconds."
    if rising:
        cure = f"If it is {rising[0]}, add `--time {rising[0]}`, or with its unit `--time '{rising[0]} (ms)'`."
    return Invalid(f"there is no {kind} of times, so dt is unknown. {cure}", Where(str(path)))
