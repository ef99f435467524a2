"""Runs a graph over a grid of params, times seeds, on all cores. docs/sweep.md describes it."""

from .evaluator import Evaluator
from .grid import Grid, SweepAxis, at_least_one
from .journal import discard_journal
from .points import MOST_POINTS
from .result import Results, Sweep
from .run import SweepInterrupted, sweep

__all__ = [
    "MOST_POINTS",
    "Evaluator",
    "Grid",
    "Results",
    "Sweep",
    "SweepAxis",
    "SweepInterrupted",
    "at_least_one",
    "discard_journal",
    "sweep",
]
