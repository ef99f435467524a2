"""Runs a graph over a grid of params, times seeds, on all cores. docs/sweep.md describes it."""

from .export import save_csv, to_json
from .figure import save_plot
from .grid import MOST_POINTS, Grid, SweepAxis, as_written
from .journal import discard
from .result import Sweep
from .run import SweepInterrupted, sweep
from .table import print_table

__all__ = [
    "MOST_POINTS",
    "Grid",
    "Sweep",
    "SweepAxis",
    "SweepInterrupted",
    "as_written",
    "discard",
    "print_table",
    "save_csv",
    "save_plot",
    "sweep",
    "to_json",
]
