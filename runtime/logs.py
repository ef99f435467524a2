"""Writes a run's log to a file as the run goes."""

from __future__ import annotations

import tempfile
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
import orjson

from .check.plan import Plan
from .files import replacing
from .instance import Tap
from .metrics import Probe
from .units import show_all


def column_names(probe: Probe) -> list[str]:
    """A name for each element, which is also a source that picks it: `held`, `kf.x.gyro`, `kf.P.0.1`."""
    suffixes, label = probe.signal.suffixes(), probe.label
    if suffixes != [""] and isinstance(probe.source, Tap) and label == probe.source.block.name:
        label = str(probe.source)
    return [label + suffix for suffix in suffixes]


class CsvLog:
    """Grows in place, so that it can be followed, and holds whole rows however the run ends."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self.rate, self.width = plan.rate, plan.log_width
        self.file = path.open("wb")
        self.file.write(",".join(["t", *(name for probe in plan.log for name in column_names(probe))]).encode() + b"\n")

    def write(self, tick: int, rows: np.ndarray) -> None:
        table = np.column_stack([np.arange(tick, tick + len(rows)) / self.rate, rows[:, : self.width]])
        # JSON's numbers are CSV's, and orjson finds the shortest exact ones many times faster than repr.
        self.file.write(orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b"],[", b"\n") + b"\n")
        self.file.flush()

    def close(self) -> None:
        self.file.close()


class NpzLog:
    """Holds `t`, the `columns` and `units` of the elements, and an array per signal.

    The rows wait in a temporary file, in pieces sorted by signal.
    """

    PIECE_VALUES = 2**19

    def __init__(self, path: Path, plan: Plan) -> None:
        self.path, self.plan, self.ticks = path, plan, 0
        self.piece = np.empty((max(1, self.PIECE_VALUES // max(plan.log_width, 1)), plan.log_width))
        self.spool = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115

    def write(self, tick: int, rows: np.ndarray) -> None:
        while len(rows):
            at = self.ticks % len(self.piece)
            taken = rows[: len(self.piece) - at]
            self.piece[at : at + len(taken)] = taken[:, : self.plan.log_width]
            if at + len(taken) == len(self.piece):
                self.spool.writelines(self.piece[:, probe.columns].tobytes() for probe in self.plan.log)
            self.ticks, rows = self.ticks + len(taken), rows[len(taken) :]

    def close(self) -> None:
        rows = len(self.piece)
        pieces, rest = divmod(self.ticks, rows)
        with self.spool, replacing(self.path) as file, zipfile.ZipFile(file, "w") as archive:
            with self._member(archive, "t", ()) as member:
                for start in range(0, self.ticks, rows):
                    member.write((np.arange(start, min(start + rows, self.ticks)) / self.plan.rate).tobytes())
            names = [name for probe in self.plan.log for name in column_names(probe)]
            units = [show_all((unit,)) for probe in self.plan.log for unit in probe.signal.element_units]
            for name, texts in (("columns", names), ("units", units)):
                with archive.open(f"{name}.npy", "w") as member:
                    np.lib.format.write_array(member, np.array(texts, dtype=str))
            for probe in self.plan.log:
                label = str(probe.source) if probe.label in ("columns", "units") else probe.label
                with self._member(archive, label, probe.signal.shape) as member:
                    for piece in range(pieces):
                        self.spool.seek(piece * self.piece.nbytes + 8 * rows * probe.columns.start)
                        member.write(self.spool.read(8 * rows * probe.signal.size))
                    member.write(self.piece[:rest, probe.columns].tobytes())

    def _member(self, archive: zipfile.ZipFile, name: str, shape: tuple[int, ...]) -> IO[bytes]:
        member = archive.open(f"{name}.npy", "w", force_zip64=True)
        header = {"descr": self.piece.dtype.str, "fortran_order": False, "shape": (self.ticks, *shape)}
        np.lib.format.write_array_header_1_0(member, header)
        return member


LOGS = {".csv": CsvLog, ".npz": NpzLog}
