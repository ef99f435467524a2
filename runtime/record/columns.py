"""What the columns of a row are, as plain data that can be sent to another process."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..netlist import OutputRef
from ..plan import Probe
from ..units import show_units

TIMING = ("lateness", "read", "compute", "write", "skipped")


class LoggedSignal(NamedTuple):
    """One signal of a row. `names` and `units` have an entry for each element."""

    label: str
    shape: tuple[int, ...]
    columns: slice
    names: list[str]
    units: list[str]


def column_names(probe: Probe) -> list[str]:
    """A name for each element, which is also a source that picks it: `held`, `kf.x.gyro`, `kf.P.0.1`."""
    suffixes = probe.signal.suffixes()
    label = probe.label
    if suffixes != [""] and isinstance(probe.source, OutputRef) and label == probe.source.block.name:
        label = str(probe.source)
    return [label + suffix for suffix in suffixes]


def describe_probes(probes: Iterable[Probe]) -> list[LoggedSignal]:
    described = []
    for probe in probes:
        label = str(probe.source) if probe.label in ("columns", "units") else probe.label  # taken in an NPZ
        shown = {unit: show_units((unit,)) for unit in probe.signal.units}
        units = [shown.get(unit, "") for unit in probe.signal.element_units]
        described.append(LoggedSignal(label, probe.signal.shape, probe.columns, column_names(probe), units))
    return described


def signal_rows(rows: np.ndarray, columns: list[int], shape: tuple[int, ...]) -> np.ndarray:
    """A signal's value in each row. Nothing is copied if its columns are side by side."""
    adjacent = columns == list(range(columns[0], columns[0] + len(columns)))
    return (rows[:, columns[0] : columns[-1] + 1] if adjacent else rows[:, columns]).reshape(len(rows), *shape)


def total_width(signals: list[LoggedSignal]) -> int:
    return signals[-1].columns.stop if signals else 0
