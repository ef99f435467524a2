"""Reads large CSV files beside pandas, each time in a new process."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from report import row

# Rows, columns, the form of a number, the separator, the decimal mark and the end of a line.
FILES = {
    "a log": (1_000_000, 7, "%.17g", ",", ".", "\n"),
    "4 decimals": (1_000_000, 7, "%.4f", ",", ".", "\n"),
    "a spreadsheet's": (1_000_000, 7, "%.6f", ";", ",", "\r\n"),
    "quoted": (1_000_000, 7, '"%.6f"', ",", ".", "\r\n"),
    "1,000 columns": (7000, 1000, "%.17g", ",", ".", "\n"),
}
READERS = {
    "blockrun": (
        "from blockrun.runtime.csv import CsvFile",
        "file = CsvFile(path); values = file.read(file.signals).values",
    ),
    "pandas": ("import pandas", "values = pandas.read_csv(path, sep=separator, decimal=mark).to_numpy()[:, 1:]"),
}
_TIMED = """
import pathlib, sys, time
path, separator, mark = pathlib.Path(sys.argv[1]), *sys.argv[2:]
started = time.perf_counter()
{}
{}
print(time.perf_counter() - started, time.process_time(), abs(values).sum())
"""


def measure(folder: Path) -> None:
    path = folder / "large.csv"
    for name, (rows, columns, form, separator, mark, end) in FILES.items():
        some = np.random.default_rng(0).normal(size=(1000, columns - 1))
        lines = [separator.join(form % value for value in values) for values in some]
        with path.open("w", newline=end) as file:
            print("t", *(f"x{i}" for i in range(1, columns)), sep=separator, file=file)
            file.writelines(
                f"{form % (i / 1000)}{separator}{lines[i % 1000]}\n".replace(".", mark) for i in range(rows)
            )
        turns = [[_read(reader, path, separator, mark) for reader in READERS] for _ in range(3)]
        (own, own_cpu, own_sum), (other, other_cpu, other_sum) = np.min(turns, axis=0)
        np.testing.assert_allclose(own_sum, other_sum, rtol=1e-9)
        note = f"pandas {other:.3g}; CPU time {own_cpu:.3g} and {other_cpu:.3g}"
        row(f"CSV, {name}, {path.stat().st_size / 1e6:.0f} MB", own, "s", other, note)


def _read(reader: str, *arguments: object) -> list[float]:
    """The seconds to import and read, the process's CPU time, and a sum of what was read."""
    words = [sys.executable, "-c", _TIMED.format(*READERS[reader]), *map(str, arguments)]
    return list(map(float, subprocess.check_output(words).split()))
