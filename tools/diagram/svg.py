"""Writes a picture as SVG. It has no style sheet, so inside a page it changes nothing and any rule can restyle it."""

from __future__ import annotations

from html import escape

from .shapes import Dot, Label, Line, Part, Picture, Point, Shape
from .style import DOT_RADIUS, FAMILIES, LINE_WIDTH, OUTLINE_WIDTH, PAPER


def write_svg(picture: Picture) -> str:
    width = _number(picture.width)
    height = _number(picture.height)
    fonts = ", ".join([*(f"'{family}'" for family in FAMILIES), "sans-serif"])
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="blockrun-diagram" width="{width}pt" height="{height}pt"'
        f' viewBox="0 0 {width} {height}" font-family="{fonts}" text-rendering="geometricPrecision">',
        *([f"<desc>{escape(picture.description)}</desc>"] if picture.description else []),
        f'<rect class="background" width="{width}" height="{height}" fill="{PAPER}"/>',
        *map(_part, picture.parts),
        "</svg>\n",
    ]
    return "\n".join(lines)


def _part(part: Part) -> str:
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in part.attributes.items())
    tooltip = [f"<title>{escape(part.tooltip)}</title>"] if part.tooltip else []
    shapes = filter(None, (_shape(shape, part.origin) for shape in part.shapes))
    return "\n  ".join([f"<g{attributes}>", *tooltip, *shapes]) + "\n</g>"


def _shape(shape: Shape, origin: Point) -> str:
    if isinstance(shape, Label | Dot):
        x = _number(origin[0] + shape.at[0])
        y = _number(origin[1] + shape.at[1])
        if isinstance(shape, Dot):
            return f'<circle cx="{x}" cy="{y}" r="{DOT_RADIUS}" fill="{shape.colour}"/>'
        look = f'font-size="{shape.font.size}" fill="{shape.font.colour}"'
        look += ' font-weight="bold"' if shape.font.bold else ""
        return shape.text and f'<text x="{x}" y="{y}" text-anchor="{shape.anchor}" {look}>{escape(shape.text)}</text>'
    points = " ".join(f"{_number(origin[0] + x)},{_number(origin[1] + y)}" for x, y in shape.points)
    if isinstance(shape, Line):
        return f'<polyline points="{points}" fill="none" stroke="{shape.colour}" stroke-width="{LINE_WIDTH}"/>'
    outline = f' stroke="{shape.outline}" stroke-width="{OUTLINE_WIDTH}"' if shape.outline else ""
    return f'<polygon points="{points}" fill="{shape.fill}"{outline}/>'


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")
