"""The command line.

`usage` declares the options, and `dispatch` runs one of the `commands`. A command with much to show has a module of
its own name in `reports`, for its text and JSON, and in `figures`, for its --plot.
"""

from .dispatch import main

__all__ = ["main"]
