"""Typed block diagrams for robot control, wired in YAML or Python and compiled to one fast tick.

`load` reads a graph file and `Builder` makes a graph in code. Either gives a `Graph`, to run or to step.
A new block is a subclass of `Block` or `Ode`. `sweep`, `identify`, `linearize`, `train` and `report` are the tools.
"""

import lazy_loader

__version__ = "0.1.0"

# `__init__.pyi` lists the names. Each is imported on first use, so a program pays only for what it uses.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
