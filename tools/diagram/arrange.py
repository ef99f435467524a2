"""Chooses where feedback runs: under the forward path, as in a textbook, unless wires would cross more that way."""

from __future__ import annotations

import math

from .columns import Columns
from .place import GAP, place
from .tracks import Tracks


def arrange(columns: Columns) -> Tracks:
    """Set every box's `x` and `y`, and route the wires between them."""
    _place_feedback_below(columns)
    below = Tracks(columns)
    crossings = below.crossings() if columns.returns else 0
    if not crossings:
        return below
    heights = {box: box.y for column in columns.boxes for box in column}
    place(columns.boxes, [*columns.pulls, *columns.feedback_pulls])
    between = Tracks(columns)
    if between.crossings() < crossings:
        return between
    for box, y in heights.items():
        box.y = y
    return Tracks(columns)


def _place_feedback_below(columns: Columns) -> None:
    waypoints = {pin.box for pull in columns.feedback_pulls for pin in pull[:2] if not pin.box.parts}
    forward = [[box for box in column if box not in waypoints] for column in columns.boxes]
    place(forward, list(columns.pulls))
    floors = [max((box.y + box.height + box.margin for box in column), default=-math.inf) for column in forward]
    # Short loops first, and from low outputs, so that the others enclose them.
    for _, way in sorted(columns.returns.items(), key=lambda item: (len(item[1]), -item[0].y)):
        y = max(floors[column] for column in way) + GAP
        for column, waypoint in way.items():
            waypoint.y = floors[column] = y
