"""Gathers the files that are written beside an export's own."""

from __future__ import annotations

from pathlib import Path

from ....runtime.plan import Plan
from ..files import is_replaceable
from ..interface import Export
from .example import write_example
from .selftest import write_selftest
from .stretches import choose_stretches


def target_files(code: Export, plan: Plan, folder: Path) -> dict[str, str]:
    """The text of each file, by its path in a folder. An example that has been edited there is left to its user."""
    stretches = choose_stretches(code, plan)
    if not stretches.all:
        return {}
    files = write_selftest(code, stretches)
    # The Arduino IDE would join an .ino beside a sketch to that sketch, which has its own setup and loop.
    example = f"example/{code.name}_example.ino"
    if is_replaceable(folder / example):
        files[example] = write_example(code)
    return files
