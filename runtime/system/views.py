"""Hands graphs and results to the tools that picture them, which the runtime does not depend on."""

from __future__ import annotations

from importlib.metadata import entry_points
from typing import Any


def view(name: str, *parts: object) -> dict[str, Any]:
    """What Jupyter shows, by MIME type, from the entry-point group `blockrun.views`. If empty, it shows the repr."""
    return next((point.load()(*parts) for point in entry_points(group="blockrun.views", name=name)), {})
