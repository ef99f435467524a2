"""Runs a graph's simulation with its controller in float32, and refuses one that this spoils."""

from .measures import columns_of, errors, movement, moves
from .trial import compare, untested
