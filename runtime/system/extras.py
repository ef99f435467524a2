"""What the runtime uses without depending on it: optional packages, and the tools that picture and analyse graphs."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from ..errors import Invalid


class Missing(Invalid, ImportError):
    """A package is missing. To a graph or a command that is bad input, and to a script an ImportError."""


def optional(module: str, feature: str, requirement: str) -> Any:
    """Import a module that a feature needs, or say to install `requirement`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing(feature, requirement, f"which cannot be imported ({error})") from error


def missing(feature: str, requirement: str, found: str) -> Missing:
    """The error for a package that is absent or of the wrong version."""
    argument = requirement if requirement.isidentifier() else f'"{requirement}"'
    return Missing(f"{feature} needs {requirement}, {found}. Install it with `pip install {argument}`.")


@cache
def entry_point(group: str, name: str) -> Any:
    """A class or function from a folder that the runtime does not import, by its name in the group `blockrun.GROUP`."""
    return entry_points(group=f"blockrun.{group}")[name].load()


def view(name: str, *parts: object) -> dict[str, Any]:
    """What Jupyter shows, by MIME type, from the entry-point group `blockrun.views`. If empty, it shows the repr."""
    return entry_point("views", name)(*parts)
