"""Pictures of a graph.

`build` makes one model of nodes and wires, and `text`, `dot` and `mermaid` write it out. For a picture, `layout`
turns it into shapes, which `svg` or `paint` draw.
"""

from .formats import FORMATS, render, text_view
from .from_plan import build
from .layout import lay_out, lay_out_inside
from .model import DiagramNode, End, Sheet, readout_id, stub_id
from .notes import show_rate
from .svg import write_svg
