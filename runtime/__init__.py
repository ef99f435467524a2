"""The runtime: graphs to load, build, run and step, and all that a block is written with."""

from . import foreign, linalg
from .authoring import (
    IDENTITY,
    Block,
    File,
    Flag,
    Fresh,
    Gaussian,
    Handle,
    Input,
    Latency,
    Names,
    Ode,
    Output,
    Param,
    Scratch,
    State,
    StateChart,
    Symmetric,
    Table,
    Text,
    Texts,
    Transition,
    Uniform,
)
from .engine import Simulation
from .errors import BlockrunError, Fault, GraphError, Invalid
from .execute import Interrupted, Result
from .graph import Builder, Graph, load
from .replay import Recording, read_recording
from .signal import Elements, Signal

__all__ = [
    "IDENTITY",
    "Block",
    "BlockrunError",
    "Builder",
    "Elements",
    "Fault",
    "File",
    "Flag",
    "Fresh",
    "Gaussian",
    "Graph",
    "GraphError",
    "Handle",
    "Input",
    "Interrupted",
    "Invalid",
    "Latency",
    "Names",
    "Ode",
    "Output",
    "Param",
    "Recording",
    "Result",
    "Scratch",
    "Signal",
    "Simulation",
    "State",
    "StateChart",
    "Symmetric",
    "Table",
    "Text",
    "Texts",
    "Transition",
    "Uniform",
    "foreign",
    "linalg",
    "load",
    "read_recording",
]
