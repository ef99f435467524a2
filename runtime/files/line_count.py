"""Counting a file's lines is far quicker than parsing them, so one that is too long can be refused at once."""

from __future__ import annotations

from pathlib import Path


def has_more_lines(path: Path, most: int) -> bool:
    lines = 0
    with path.open("rb") as file:
        while lines <= most and (data := file.read(2**20)):
            lines += data.count(b"\n") or data.count(b"\r")
    return lines > most
