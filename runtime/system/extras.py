"""Packages that only some features need."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ..errors import Invalid


class Missing(Invalid, ImportError):
    """A refusal like any other in a graph or a command, and an ImportError to a script."""


def optional(module: str, user: str, requirement: str) -> Any:
    """The module, which `user` needs and pip knows as `requirement`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing(user, requirement, f"which cannot be imported ({error})") from error


def missing(user: str, requirement: str, found: str) -> Missing:
    argument = requirement if requirement.isidentifier() else f'"{requirement}"'
    return Missing(f"{user} needs {requirement}, {found}. Install it with `pip install {argument}`.")
