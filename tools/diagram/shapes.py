"""The few shapes that a picture is made of. x runs to the right and y down, in points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .style import Font

Point = tuple[float, float]


class Line(NamedTuple):
    points: Sequence[Point]
    colour: str


class Polygon(NamedTuple):
    points: Sequence[Point]
    fill: str
    outline: str | None = None


class Dot(NamedTuple):
    at: Point
    colour: str


class Label(NamedTuple):
    """A line of text. `at` is on its baseline."""

    at: Point
    text: str
    font: Font
    anchor: Literal["start", "middle", "end"] = "start"


Shape = Line | Polygon | Dot | Label


class Part(NamedTuple):
    """The shapes of one block or wire, relative to `origin`, and the attributes by which a page can find it."""

    shapes: list[Shape]
    attributes: dict[str, str]
    tooltip: str = ""
    origin: Point = (0, 0)

    def moved(self, dx: float, dy: float) -> Part:
        return self._replace(origin=(self.origin[0] + dx, self.origin[1] + dy))


class Picture(NamedTuple):
    width: float
    height: float
    description: str
    parts: list[Part]


def rectangle(x: float, y: float, width: float, height: float, fill: str, outline: str | None = None) -> Polygon:
    return Polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], fill, outline)
