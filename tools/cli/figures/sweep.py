"""The picture of `blockrun sweep --plot`: each metric over the first param, a line for each setting of the others."""

from __future__ import annotations

import math
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...plot import LARGEST, new_figure, plain_numbers, save_figure
from ...printing import one_line
from ...sweep import Sweep
from ..reports.sweep import broke_at, heading

MOST_LINES = 20
MOST_PANELS = 12
MOST_TICKS = 30
WIDE = 100  # positive values that span this ratio get a logarithmic axis
LARGEST_ON_LOG = 1e200
EDGE = 0.13  # the share of a panel's height that is kept, at the top, for the points with no value

# What can be wrong at a point. Its mean may look sound, so each is marked in every panel.
_MARKS: dict[str, dict[str, Any]] = {
    "a run broke\nanother bound": {"marker": "s", "markersize": 6.5, "markeredgewidth": 0.7, "color": "darkgoldenrod"},
    "a run broke\nthis bound": {"marker": "o", "markersize": 8.5, "markeredgewidth": 1.3, "color": "crimson"},
    "a run gave no value": {"marker": "+", "markersize": 8, "color": "0.4"},
    "a run failed": {"marker": "x", "markersize": 8, "markeredgewidth": 1.5, "color": "black"},
    "infinite": {"marker": "^", "markersize": 6, "color": "0.4"},
}


def save_plot(path: Path, result: Sweep, title: str) -> None:
    with np.errstate(all="ignore"):  # runs that diverge reach the ends of the floats
        save_figure(draw(result, title), path)


def draw(result: Sweep, title: str) -> Figure:
    layout = _Layout(result)
    names = list(result)[:MOST_PANELS]
    heights = [2.2] * len(names) + ([0.9] if result.faults or not names else [])
    figure = new_figure(9, max(1 + sum(heights), 1 + 0.2 * len(layout.labels)))
    column = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    layout.label_x(column[-1])
    for axes, name in zip(column, names, strict=False):
        _draw_metric(axes, layout, result, name)
    if len(column) > len(names):
        _draw_failures(column[-1], layout, result)
    for axes in column:
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
    # Entries are handed over by name, as matplotlib would leave out a label that starts with an underscore.
    entries = {str(artist.get_label()): artist for axes in column[::-1] for artist in axes.lines}
    listed = [label for label in [*layout.labels, "bound", *_MARKS] if label and label in entries]
    if listed:
        figure.legend([entries[label] for label in listed], listed, loc="outside right center", frameon=False)
    figure.suptitle(_title(title, result, layout))
    figure.align_ylabels()
    return figure


class _Layout:
    """Where a sweep's points go in the plot, and in which colour."""

    def __init__(self, result: Sweep) -> None:
        self.first, *others = result.grid.axes or [None]
        self.numbers = self.first.numbers if self.first else None
        self.linestyle = "-" if self.numbers else ""
        self.size = len(self.first.nodes) if self.first else 1
        x = np.divide(self.numbers.si, self.numbers.scale) if self.numbers else np.arange(self.size)
        self.order = np.argsort(x, kind="stable")
        self.x = x[self.order].clip(-LARGEST, LARGEST)
        named = [[f"{axis.name} = {one_line(label, 30)}" for label in axis.labels] for axis in others if axis]
        self.lines = result.grid.points // self.size
        self.labels = [", ".join(parts) for parts in islice(product(*named), MOST_LINES)]
        lines = len(self.labels)
        self.colours = colormaps["tab10"](range(lines)) if lines <= 10 else colormaps["turbo"](np.linspace(0, 1, lines))
        # Categories are set side by side, so that their bars do not hide one another.
        self.offsets = (np.arange(lines) - (lines - 1) / 2) * (0 if self.numbers else min(0.12, 0.7 / lines))

    def by_line(self, array: Any) -> np.ndarray:
        """A value for each point, as a row for each line, in the order of x."""
        return np.reshape(array, (self.size, -1))[self.order, :MOST_LINES].T

    def every_x(self) -> np.ndarray:
        """The x of each point of the grid, in its flat order."""
        offsets = np.pad(self.offsets, (0, self.lines - len(self.offsets)))
        return np.add.outer(self.x[np.argsort(self.order)], offsets).ravel()

    def label_x(self, axes: Axes) -> None:
        if self.first:
            axes.set_xlabel(heading(self.first.name, self.numbers.unit if self.numbers else ""))
        if not self.numbers:
            every = math.ceil(self.size / MOST_TICKS)
            labels = [one_line(label, 30) for label in self.first.labels[::every]] if self.first else [""]
            slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 70 else {}
            axes.set_xticks(self.x[::every], labels, **slanted)
            axes.set_xlim(-0.5, self.size - 0.5)
        elif _wide(self.x) and np.median(self.x) < self.x[-1] / 4:  # evenly spaced values stay so
            axes.set_xscale("log")
            plain_numbers(axes.xaxis)


def _draw_metric(axes: Axes, layout: _Layout, result: Sweep, name: str) -> None:
    unit, scale = result.unit(name)
    means, stds, *bounds = (
        (layout.by_line(array) / scale).clip(-LARGEST, LARGEST)
        for array in (_placeable_mean(result, name), result.std(name), *result.bounds(name))
    )
    marked = np.ravel(_placeable_mean(result, name)[(result.broken | result.failed).any(axis=-1)] / scale)
    drawn = np.concatenate([np.ravel([means, *bounds]), marked.clip(-LARGEST, LARGEST)])
    if _wide(drawn):
        # A band that reaches below zero has no place on this axis, and neither have the floats' last powers.
        axes.set_yscale("log")
        axes.set_ylim(np.nanmin(drawn) / 2, min(2 * np.nanmax([*drawn, *np.ravel(means + stds)]), LARGEST_ON_LOG))
        plain_numbers(axes.yaxis)
    lines = zip(means, stds, layout.labels, layout.colours, layout.offsets, strict=True)
    for mean, std, label, colour, offset in lines:
        x = layout.x + offset
        style = {"color": colour, "marker": "o", "markersize": 3.5 if len(x) <= 50 else 1, "linewidth": 1.2}
        axes.plot(x, mean, label=label, linestyle=layout.linestyle, **style)
        banded = np.pad(np.isfinite(std), 1) & bool(layout.numbers)
        if banded.any():
            axes.fill_between(x, mean - std, mean + std, color=colour, alpha=0.18, linewidth=0)
        alone = ~banded[:-2] & ~banded[2:]  # a band needs a neighbour
        axes.vlines(x[alone], (mean - std)[alone], (mean + std)[alone], color=colour, linewidth=1.2)
    for bound in bounds:
        _draw_bound(axes, layout, bound)
    _mark_troubles(axes, layout, result, name)
    if np.isnan(means).all():
        axes.text(0.5, 0.5, "no run gave a finite value", transform=axes.transAxes, ha="center", color="0.4")
    axes.set_ylabel(heading(one_line(name, 30), unit))


def _placeable_mean(result: Sweep, name: str) -> np.ndarray:
    """The means, with NaN for an infinite one, such as a margin with no limit. It would flatten all the others."""
    return np.where(np.isposinf(result.mean(name)), np.nan, result.mean(name))


def _mark_troubles(axes: Axes, layout: _Layout, result: Sweep, name: str) -> None:
    """Mark the points where runs went wrong, even on lines that are not drawn. One with no value goes at the top."""
    x = layout.every_x()
    y = np.ravel(_placeable_mean(result, name) / result.unit(name)[1])
    y = y.clip(-LARGEST, LARGEST_ON_LOG if axes.get_yscale() == "log" else LARGEST)
    broke = broke_at(result, name)
    lacking = result.count(name) + result.failures < result.done.sum(axis=-1)
    troubles = result.broken.any(axis=-1) & ~broke, broke, lacking, result.failures > 0, np.isposinf(result.mean(name))
    valued = ~np.isnan(y)
    for (label, look), wrong in zip(_MARKS.items(), map(np.ravel, troubles), strict=True):
        style: dict[str, Any] = look | {"label": label, "linestyle": "", "fillstyle": "none", "clip_on": False}
        placed = wrong & valued
        unplaced = wrong & ~valued
        if placed.any():
            axes.plot(x[placed], y[placed], **style)
        if unplaced.any():
            axes.plot(x[unplaced], np.full(unplaced.sum(), 1 - EDGE / 2), transform=axes.get_xaxis_transform(), **style)
    if (np.ravel(result.done.any(axis=-1)) & ~valued).any():
        _add_edge(axes)


def _add_edge(axes: Axes) -> None:
    """Add a band at the top of a panel, for the points with no value."""
    scale = axes.yaxis.get_transform()
    low, high = scale.transform(np.array(axes.get_ylim()))
    (top,) = scale.inverted().transform(np.array([low + (high - low) / (1 - EDGE)]))
    axes.set_ylim(top=min(top, 10 * LARGEST))
    axes.fill_between([0, 1], 1 - EDGE, 1, transform=axes.transAxes, color="0.5", alpha=0.12, linewidth=0)
    axes.text(1.005, 1 - EDGE / 2, "no finite value", transform=axes.transAxes, va="center", color="0.4", fontsize=8)


def _draw_bound(axes: Axes, layout: _Layout, bound: np.ndarray) -> None:
    style: dict[str, Any] = {"linestyle": "dashed", "linewidth": 0.9, "color": "0.4", "label": "bound"}
    if np.isnan(bound).all():
        return
    if (bound == bound[0, 0]).all():
        axes.axhline(bound[0, 0], **style)
    else:  # it is one of the swept params
        for row in np.unique(bound, axis=0):
            axes.plot(layout.x, row, marker="_", **style)


def _draw_failures(axes: Axes, layout: _Layout, result: Sweep) -> None:
    shares = layout.by_line(100 * result.failures / result.done.sum(axis=-1))
    for share, label, colour, offset in zip(shares, layout.labels, layout.colours, layout.offsets, strict=True):
        axes.plot(layout.x + offset, share, color=colour, label=label, linestyle=layout.linestyle, marker="o", ms=3.5)
    axes.set(ylabel="failed (%)", ylim=(-10, 110), yticks=[0, 50, 100])


def _title(title: str, result: Sweep, layout: _Layout) -> str:
    notes = [f"mean ± standard deviation over {result.grid.seeds:,} seeds"] if result.grid.seeds > 1 else []
    if not result.done.all():
        notes.append(f"stopped after {result.done.sum():,} of {result.grid.runs:,} runs")
    for most, total, what in ((MOST_LINES, layout.lines, "lines"), (MOST_PANELS, len(result), "metrics")):
        if total > most:
            notes.append(f"{most} of {total:,} {what}")
    return ": ".join(filter(None, [one_line(title, 60), "; ".join(notes)]))


def _wide(values: np.ndarray) -> bool:
    values = values[~np.isnan(values)]
    return bool(values.size and values.min() > 0 and values.max() >= WIDE * values.min())
