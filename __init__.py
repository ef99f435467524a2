"""Typed block diagrams for robot control. `__init__.pyi` lists the names, each of which is imported on first use."""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
