"""The logs that are plain tables: CSV, NPZ and raw rows."""

from __future__ import annotations

import os
import tempfile
import zipfile
from contextlib import suppress
from io import FileIO
from pathlib import Path

import numpy as np
import orjson

from ..files import atomic_write, sync
from .columns import LoggedSignal, total_width


def append_whole(file: FileIO, data: bytes) -> None:
    """Append all of the data or, if the disk is full, none."""
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError:
        with suppress(OSError):  # a pipe cannot take anything back
            file.truncate(file.seek(len(rest) - len(data), os.SEEK_CUR))
        raise


class CsvLog:
    """A CSV log. It grows in place, so that it can be followed, and holds whole rows however the run ends."""

    def __init__(self, path: Path, signals: list[LoggedSignal], rate: float) -> None:
        self.path = path
        self.rate = rate
        self.width = total_width(signals)
        self.new = not path.exists()
        self.header = ",".join(["t", *(name for signal in signals for name in signal.names)]).encode() + b"\n"
        self.file = FileIO(path, "a")  # an earlier log stays until this run has something to put in its place

    def write(self, ticks: np.ndarray, rows: np.ndarray, timing: np.ndarray) -> None:
        self._begin()
        table = np.column_stack([ticks / self.rate, rows[:, : self.width]])
        # JSON's numbers are CSV's, and orjson finds the shortest exact ones many times faster than repr.
        append_whole(
            self.file, orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b"],[", b"\n") + b"\n"
        )

    def close(self) -> None:
        with self.file:
            self._begin()
            sync(self.file)

    def discard(self) -> None:
        self.file.close()
        if self.new:
            self.path.unlink(missing_ok=True)

    def _begin(self) -> None:
        if self.header:
            if self.path.is_file():
                self.file.truncate(0)
            append_whole(self.file, self.header)
            self.header = b""


class NpzLog:
    """An NPZ log, with `t`, the `columns` and `units` of the elements, and an array per signal.

    The rows wait in a temporary file, in pieces sorted by signal, with the times last.
    """

    PIECE_VALUES = 2**19

    def __init__(self, path: Path, signals: list[LoggedSignal], rate: float) -> None:
        self.path = path
        self.signals = signals
        self.rate = rate
        self.width = total_width(signals)
        self.time = LoggedSignal("t", (), slice(self.width, self.width + 1), ["t"], ["s"])
        self.piece = np.empty((max(1, self.PIECE_VALUES // (self.width + 1)), self.width + 1))
        self.pieces = self.filled = 0
        self.spool = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115

    def write(self, ticks: np.ndarray, rows: np.ndarray, timing: np.ndarray) -> None:
        while len(rows):
            if self.filled == len(self.piece):
                self.spool.seek(self.pieces * self.piece.nbytes)
                self.spool.writelines(self.piece[:, each.columns].tobytes() for each in [*self.signals, self.time])
                self.pieces += 1
                self.filled = 0
            room = self.piece[self.filled :][: len(rows)]
            room[:, :-1] = rows[: len(room), : self.width]
            room[:, -1] = ticks[: len(room)] / self.rate
            self.filled += len(room)
            ticks = ticks[len(room) :]
            rows = rows[len(room) :]

    def close(self) -> None:
        with self.spool, atomic_write(self.path) as file, zipfile.ZipFile(file, "w") as archive:
            self._copy(self.time, archive)
            names = [name for signal in self.signals for name in signal.names]
            units = [unit for signal in self.signals for unit in signal.units]
            for name, texts in (("columns", names), ("units", units)):
                with archive.open(f"{name}.npy", "w") as member:
                    np.lib.format.write_array(member, np.array(texts, dtype=str))
            for signal in self.signals:
                self._copy(signal, archive)

    def discard(self) -> None:
        self.spool.close()

    def _copy(self, signal: LoggedSignal, archive: zipfile.ZipFile) -> None:
        rows = len(self.piece)
        shape = self.pieces * rows + self.filled, *signal.shape
        with archive.open(f"{signal.label}.npy", "w", force_zip64=True) as member:
            header = {"descr": self.piece.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(member, header)
            for piece in range(self.pieces):
                self.spool.seek(piece * self.piece.nbytes + 8 * rows * signal.columns.start)
                member.write(self.spool.read(8 * rows * len(signal.names)))
            member.write(self.piece[: self.filled, signal.columns].tobytes())


class RawLog:
    """A log of bare float64 rows, in which row k is tick k. A row that was dropped is NaN."""

    def __init__(self, path: Path, signals: list[LoggedSignal]) -> None:
        self.path = path
        self.width = total_width(signals)
        self.file = FileIO(path, "w")
        self.ticks = 0

    def write(self, ticks: np.ndarray, rows: np.ndarray, timing: np.ndarray) -> None:
        while missing := min(int(ticks[0]) - self.ticks, len(rows)):
            self._add(np.full((missing, self.width), np.nan))
        self._add(rows[:, : self.width])

    def close(self) -> None:
        self.file.close()

    discard = close

    def _add(self, rows: np.ndarray) -> None:
        append_whole(self.file, rows.tobytes())
        self.ticks += len(rows)
