"""The picture of `blockrun identify --plot`: the data, each module's responsibility, and the held-out results."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from ...identify import Model
from ...plot import new_figure, save_figure

BUCKETS = 2000


def save_plot(path: Path, model: Model, x: np.ndarray) -> None:
    figure = new_figure(9, 6.5)
    last = "count" if len(model.errors) > 1 else "fit"
    panels = figure.subplot_mosaic([["state", "state"], ["responsibility", "responsibility"], ["fit", last]])
    starts = np.unique(np.arange(BUCKETS) * len(x) // BUCKETS)
    measured = model.state[: x.shape[1]]
    labels = [f"{name} ({model.units[name]})" if name in model.units else name for name in measured]
    for name, values, legend in (("state", x, labels), ("responsibility", model.responsibility, list(model.modules))):
        axes = panels[name]
        extremes = [pick.reduceat(values, starts) for pick in (np.minimum, np.maximum)]
        curves = np.stack(extremes, axis=1).reshape(-1, values.shape[1])
        lines = axes.plot(np.repeat(starts * model.dt, 2), curves, linewidth=0.9)
        axes.legend(lines, legend, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
        axes.set(ylabel=name, xlim=(0, len(x) * model.dt))
    panels["responsibility"].set(xlabel="recorded time (s)", ylim=(-0.05, 1.05))
    _draw_fits(panels["fit"], model, measured)
    if "count" in panels:
        _draw_counts(panels["count"], model)
    figure.align_ylabels()
    save_figure(figure, path)


def _draw_fits(axes: Axes, model: Model, measured: list[str]) -> None:
    positions = np.arange(len(measured))
    width = 0.8 / len(model.modules)
    for i, module in enumerate(model.modules.values()):
        axes.bar(positions - 0.4 + (i + 0.5) * width, 100 * module.fit_by_state, 0.9 * width)
    axes.set_xticks(positions, measured, **({"rotation": 30, "ha": "right"} if len(positions) > 4 else {}))
    axes.set(ylabel="held-out fit (%)", ylim=(0, 100), title=f"{model.horizon:.3g} s ahead, by module")


def _draw_counts(axes: Axes, model: Model) -> None:
    chosen = len(model.modules)
    axes.plot(list(model.errors), [100 * error for error in model.errors.values()], "o-", color="0.4")
    axes.plot(chosen, 100 * model.errors[chosen], "o", color="C3", markersize=9)
    axes.set(xlabel="modules", xticks=list(model.errors), ylabel="held-out error (%)", title=f"suggested: {chosen}")
    axes.set_ylim(0, 110 * max(model.errors.values()))
