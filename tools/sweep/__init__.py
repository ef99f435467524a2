"""Runs a graph over a grid of params, times seeds, on all cores. docs/sweep.md describes it."""

from .grid import MOST_POINTS, Grid, SweepAxis, at_least_one
from .journal import discard
from .result import Sweep
from .run import SweepInterrupted, sweep

__all__ = ["MOST_POINTS", "Grid", "Sweep", "SweepAxis", "SweepInterrupted", "at_least_one", "discard", "sweep"]
