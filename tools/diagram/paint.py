"""Paints a picture as PNG or PDF with matplotlib, whose own font makes them the same on every machine."""

from __future__ import annotations

import io
import math
import warnings
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from ...runtime.errors import Invalid
from .shapes import Dot, Label, Line, Picture, Polygon
from .style import DOT_RADIUS, FAMILIES, LINE_WIDTH, OUTLINE_WIDTH, Font

DPI = 300
LEAST_DPI = 72
MOST_PIXELS = 30_000_000
LONGEST_SIDE = 32_000
# For names in scripts that DejaVu Sans lacks.
WIDE_FAMILIES = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Microsoft YaHei", "Malgun Gothic")


def write_png(picture: Picture) -> bytes:
    width = picture.width / 72
    height = picture.height / 72
    dpi = int(min(DPI, math.sqrt(MOST_PIXELS / (width * height)), LONGEST_SIDE / max(width, height)))
    if dpi < LEAST_DPI:
        found = f"to be legible this picture needs {picture.width:,.0f} × {picture.height:,.0f} pixels"
        limit = f"a PNG may have {MOST_PIXELS:,} in all and {LONGEST_SIDE:,} a side"
        raise Invalid(f"{found}, but {limit}. Draw it as .svg or .pdf.")
    return _save(picture, format="png", dpi=dpi, metadata={"Software": None, "Description": picture.description})


def write_pdf(picture: Picture) -> bytes:
    return _save(picture, format="pdf", metadata={"CreationDate": None, "Subject": picture.description})


def _save(picture: Picture, **options: Any) -> bytes:
    file = io.BytesIO()
    # Publishers ask for TrueType (42) in place of matplotlib's usual Type 3 fonts.
    with matplotlib.style.context(["default", {"pdf.fonttype": 42}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((picture.width / 72, picture.height / 72))
        figure.add_artist(_Painter(picture))
        figure.savefig(file, **options)
    return file.getvalue()


class _Painter(Artist):
    """One artist for all the shapes: one for each is several times slower."""

    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self.picture = picture

    def draw(self, renderer: Any) -> None:
        scale = renderer.points_to_pixels(1)
        height = self.picture.height
        for part in self.picture.parts:
            to_page = Affine2D().translate(part.origin[0], part.origin[1] - height).scale(scale, -scale)
            for shape in part.shapes:
                pen = renderer.new_gc()
                pen.set_joinstyle("miter")
                pen.set_snap(False)
                if isinstance(shape, Label):
                    _draw_label(renderer, pen, shape, to_page)
                else:
                    _draw_shape(renderer, pen, shape, to_page)
                pen.restore()


def _draw_label(renderer: Any, pen: Any, label: Label, to_page: Affine2D) -> None:
    if label.text:
        back = {"start": 0, "middle": 0.5, "end": 1}[label.anchor] * label.font.width(label.text)
        x, y = to_page.transform((label.at[0] - back, label.at[1]))
        pen.set_foreground(label.font.colour)
        y = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
        renderer.draw_text(pen, x, y, label.text, _properties(label.font), 0)


def _draw_shape(renderer: Any, pen: Any, shape: Line | Polygon | Dot, to_page: Affine2D) -> None:
    def draw(path: Path, colour: str, line_width: float, fill: str | None = None) -> None:
        pen.set_foreground(colour)
        pen.set_linewidth(line_width)
        renderer.draw_path(pen, path, to_page, to_rgba(fill) if fill else None)

    if isinstance(shape, Line):
        draw(Path(shape.points), shape.colour, LINE_WIDTH)
    elif isinstance(shape, Polygon):
        path = Path([*shape.points, (0, 0)], closed=True)
        draw(path, shape.outline or shape.fill, OUTLINE_WIDTH if shape.outline else 0, shape.fill)
    else:
        draw(Path.circle(shape.at, DOT_RADIUS), shape.colour, 0, shape.colour)


@cache
def _properties(font: Font) -> FontProperties:
    installed = set(fontManager.get_font_names())
    families = [FAMILIES[0], *(family for family in WIDE_FAMILIES if family in installed)]
    return FontProperties(family=families, size=font.size, weight="bold" if font.bold else "normal")
