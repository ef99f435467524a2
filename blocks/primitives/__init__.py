"""Parametric motor primitives (Amit and Mataric 2002): basic ones that move joints, and maps that adapt them."""

from .cycle_recogniser import CycleRecogniser
from .som import SomPrimitive
