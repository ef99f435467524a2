"""Linear analysis of any graph. docs/linearize.md describes it.

`selection` sorts the named signals and `splicing` puts inputs into their wires. `step_function` turns that plan into a
function, `equilibrium` finds where it rests and `jacobian` differentiates it. From that `analysis` makes a `System`.
`margins` reads a loop's margins off its frequency response, and `periodic` serves a loop that has none.
"""

from .analysis import Linearization
from .arguments import linearize
from .margins import Crossing, Margins, frequencies, one_at_a_time
from .metrics import LoopMargins as margin_metrics
from .model import model_text, save_models
from .system import ON_CIRCLE, Pole, System

__all__ = ["Linearization", "Margins", "System", "linearize", "model_text", "save_models"]
