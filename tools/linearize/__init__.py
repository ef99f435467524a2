"""Linear analysis of any graph. docs/linearize.md describes it.

`wires` splices inputs into a plan, and `frame` turns that plan into a function from state and inputs to the next
state. `equilibrium` finds where it rests and `slopes` differentiates it, from which `analysis` makes a `System`.
"""

from . import figure, report
from .analysis import Linearization, linearize
from .margins import Margins
from .model import model_text, save_models
from .system import System

__all__ = ["Linearization", "Margins", "System", "figure", "linearize", "model_text", "report", "save_models"]
