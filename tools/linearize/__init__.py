"""Linear analysis of any graph. docs/linearize.md describes it.

`selection` sorts the named signals and `splicing` puts inputs into their wires. `step_function` turns that plan into a
function, `equilibrium` finds where it rests and `slopes` differentiates it, from which `analysis` makes a `System`.
"""

from . import figure, report
from .analysis import Linearization, linearize
from .margins import Margins
from .model import model_text, save_models
from .system import System

__all__ = ["Linearization", "Margins", "System", "figure", "linearize", "model_text", "report", "save_models"]
