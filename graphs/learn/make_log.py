"""Writes a CSV file as a microcontroller would log it, of a pendulum that takes a payload, drops it and takes it again.

It has milliseconds since power-up, degrees to two decimals and some lost lines, and says nothing of the payload.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np

import blockrun

HEADER = "time (ms),angle (deg),rate (deg/s),command (deg)"
POWERED_FOR = 5210  # ms
LOST = 0.0005  # of the lines


def log() -> np.ndarray:
    """The file's rows, in the units of HEADER."""
    graph = blockrun.load(Path(__file__).with_name("pendulum.yaml"), payload_at="25 s")
    run = graph.run(changes={"55 s": {"payload": "0 kg"}, "90 s": {"payload": "5 kg"}})
    rows = np.column_stack([POWERED_FOR + 1000 * run.t, np.degrees(run["robot.y"]), np.degrees(run["target"])])
    return rows[np.random.default_rng(0).random(len(rows)) > LOST]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the .csv file to write")
    path = parser.parse_args().file
    try:
        np.savetxt(path, log(), fmt="%.0f,%.2f,%.2f,%.2f", header=HEADER, comments="")
    except OSError as error:
        parser.error(f"cannot write {path}: {error.strerror}. Choose another place.")
