"""Pictures of a graph.

`from_plan` makes one model of nodes and wires, which `text`, `dot` and `mermaid` write out. For a picture, `layout`
turns the model into shapes, which `svg` or `paint` draw.
"""

from .formats import FORMATS, render
from .from_plan import build, signal_if_checked
from .sheets import sheet_pictures
from .text import text_view
