"""Searches a graph's tunable params for the best value of a metric. docs/tuning.md describes it."""

from .result import Tuning
from .run import TuneInterrupted, tune
from .score import Reading, Score
