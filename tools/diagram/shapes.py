"""The few shapes that a picture is made of. x runs to the right and y down, in points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .style import Font

Point = tuple[float, float]


class Line(NamedTuple):
    points: Sequence[Point]
    colour: str
    width: float = 0.8


class Polygon(NamedTuple):
    points: Sequence[Point]
    fill: str
    outline: str | None = None


class Dot(NamedTuple):
    at: Point
    colour: str
    radius: float = 1.7


class Label(NamedTuple):
    """A line of text. `at` is on its baseline."""

    at: Point
    text: str
    font: Font
    anchor: Literal["start", "middle", "end"] = "start"


Shape = Line | Polygon | Dot | Label
OUTLINE = 0.7


class Part(NamedTuple):
    """The shapes of one block or wire, relative to `origin`, and the attributes by which a page can find it."""

    origin: Point
    shapes: list[Shape]
    attributes: dict[str, str]
    tooltip: str = ""


class Picture(NamedTuple):
    width: float
    height: float
    description: str
    parts: list[Part]


def rectangle(x: float, y: float, width: float, height: float, fill: str, outline: str | None = None) -> Polygon:
    return Polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], fill, outline)
