"""Packages that only some features need."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ..errors import Invalid


class Missing(Invalid, ImportError):
    """A package is missing. To a graph or a command that is bad input, and to a script an ImportError."""


def optional(module: str, user: str, requirement: str) -> Any:
    """Import a module that the feature `user` needs, or say to install `requirement`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing(user, requirement, f"which cannot be imported ({error})") from error


def missing(user: str, requirement: str, found: str) -> Missing:
    """The error for a package that is absent or of the wrong version."""
    argument = requirement if requirement.isidentifier() else f'"{requirement}"'
    return Missing(f"{user} needs {requirement}, {found}. Install it with `pip install {argument}`.")
