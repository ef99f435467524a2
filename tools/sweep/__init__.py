"""Runs a graph over a grid of params, times seeds, on all cores. docs/sweep.md describes it."""

from .result import Sweep
from .run import SweepInterrupted, sweep

__all__ = ["Sweep", "SweepInterrupted", "sweep"]
