"""The eMOSAIC paper's figures, drawn from our experiments."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from from_tests import emosaic_experiments as E
from matplotlib.figure import Figure
from scipy.signal import butter, lfilter

from blockrun.runtime import Graph, Result
from blockrun.runtime.execute.loop import run_to_end
from blockrun.tools.plot.figures import new_figure, plain_numbers
from blockrun.tools.plot.poses import watch_poses

PAPERS = list(E.METHODS)[:3]
SHOWN = [*PAPERS, "default (Markov)"]
COLOUR = dict(zip(E.METHODS, ("C3", "C1", "C0", "C2", "C4"), strict=True))


def panels(mosaic: str, height: float, **options: Any) -> tuple[Figure, dict[Any, Any]]:
    figure = new_figure(9, height)
    return figure, figure.subplot_mosaic(mosaic, **options)


def label(axes: Any, title: str, x: str = "t (s)", y: str = "") -> None:
    axes.set(xlabel=x, ylabel=y)
    axes.set_title(title, loc="left", fontsize=9)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=7, framealpha=0.85, edgecolor="none")


def spread(axes: Any, x: Iterable[float], runs: np.ndarray, name: str, colour: str) -> None:
    axes.errorbar(x, runs.mean(axis=1), runs.std(axis=1), label=name, color=colour, marker=".", capsize=2, linewidth=1)


def responsibilities(axes: Any, run: Result, names: Iterable[str], title: str) -> None:
    """Low-passed at 10 Hz, as the paper draws them."""
    weights = E.weights_of(run)
    smooth = lfilter(*butter(1, 10, fs=500), weights - weights[0], axis=0) + weights[0]
    axes.plot(run.t, smooth, label=list(names), linewidth=1)
    label(axes, title, y="responsibility")
    axes.legend(fontsize=7, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def poses(axes: Any, graph: Graph, title: str, seconds: float) -> None:
    plan, kept = watch_poses(graph.plan)
    run_to_end(Graph(plan).start(), graph.ticks(seconds), [kept], [])
    kept.draw_row(axes)
    axes.tick_params(labelsize=6)
    label(axes, title, x="")


def figure_4() -> Figure:
    figure, axes = panels("abc", 2.6)
    rows = [E.by_module_count(count) for count in range(1, 7)]
    titles = {"error": "(a) mean squared prediction error", "cost": "(b) mean cost", "seconds": "(c) seconds a trial"}
    for each, (key, title) in zip(axes.values(), titles.items(), strict=True):
        each.bar(range(1, 7), [row[key] for row in rows])
        label(each, title, "modules")
        print(f"Fig. 4 {key}:", *(f"{row[key]:.2g}" for row in rows))
    return figure


def costs_by_noise(axes: Any, name: str, most: float) -> None:
    noises = np.linspace(0, most, 11)
    for method in SHOWN:
        costs = E.cost_by_noise(name, noises[1:], 100, method)
        spread(axes, noises, costs, method, COLOUR[method])
        print(
            f"{name}, {method}: cost at no, half and all of the noise:", *(f"{c:.2g}" for c in costs[::5].mean(axis=1))
        )
    label(axes, "(a) mean cost of 100 runs", "sensor noise (standard deviation)")


def figure_5() -> Figure:
    figure, axes = panels("ab;ac", 4.2)
    axes["a"].set_yscale("log")
    plain_numbers(axes["a"].yaxis)
    costs_by_noise(axes["a"], "twolink_squat", 0.1)
    for method in PAPERS[::2]:
        run = E.graph("twolink_squat", noise=0.02, **E.METHODS[method]).run()
        axes["b"].plot(run.t, run["robot.x.com"], label=method, color=COLOUR[method], linewidth=1)
    axes["b"].margins(y=0.4)
    label(axes["b"], "(b) centre of mass, at a noise of 0.02", y="rad")
    responsibilities(axes["c"], run, ["standing", "halfway", "crouching"], "(c) eMOSAIC; it crouches at 2.5 and 7.5 s")
    return figure


def figure_6() -> Figure:
    figure, axes = panels("aa;bc", 4)
    for key, name, seen in (("b", "full state", {}), ("c", "angles only", E.ANGLES_ONLY)):
        squat = E.graph("twolink_squat", rule="paper", **E.QUIET, **seen)
        run = squat.run()
        axes["a"].plot(run.t, run["robot.x.com"], label=name, linewidth=1)
        poses(axes[key], squat, f"({key}) {name}", 5)
    label(axes["a"], "(a) centre of mass", y="rad")
    return figure


def figure_7() -> Figure:
    figure, axes = panels("a", 3)
    scales = np.linspace(0.6, 2, 8).round(1)
    sweeps = [E.by_modelling_error(scale, 50) for scale in scales]
    for name, colour in zip(sweeps[0], ("C0", "C3"), strict=True):
        leans = np.array([each[name]["com"] for each in sweeps])
        spread(axes["a"], scales, leans, name, colour)
        print(f"Fig. 7 {name}:", *(f"{a}: {lean:.2g}" for a, lean in zip(scales, leans.mean(axis=1), strict=True)))
    axes["a"].set_yscale("log")
    plain_numbers(axes["a"].yaxis)
    label(axes["a"], "mean absolute angle of the centre of mass, over 50 runs", "modelling error, alpha", "rad")
    return figure


def figure_8() -> Figure:
    figure, axes = panels("ab;ac;ad", 5)
    costs_by_noise(axes["a"], "pendulum_lift", 0.01)
    axes["a"].get_legend().set_loc((0.42, 0.32))
    for key, method in zip("bcd", (SHOWN[0], *SHOWN[2:]), strict=True):
        run = E.graph("pendulum_lift", **E.METHODS[method]).run()
        responsibilities(axes[key], run, ["empty", "loaded"], f"({key}) {method}; the payload comes at 3 s")
    return figure


def humanoid(name: str, modules: list[str]) -> Figure:
    """Fig. 10 and 11, by the paper's rule."""
    figure, axes = panels("aa;ww;bc", 6, height_ratios=[3, 2, 2.5])
    options = {"eMOSAIC": {}, "first module alone": {"modules": modules[0]}, "PD alone": {"reach": 0}}
    graphs = {title: E.graph(name, rule="paper", **params) for title, params in options.items()}
    for title, graph in graphs.items():
        run = graph.run()
        axes["a"].plot(run.t, np.degrees(run["robot.pitch"]), label=title, linewidth=1)
    axes["a"].axhspan(-2, 2, color="0.95", zorder=0)
    label(axes["a"], "(a) pitch of the gyro, and the paper's bound", y="deg")
    responsibilities(axes["w"], graphs["eMOSAIC"].run(), modules, "")
    for key, title in zip("bc", graphs, strict=False):
        poses(axes[key], graphs[title], f"({key}) {title}", 4.5)
    return figure


FIGURES = {
    4: figure_4,
    5: figure_5,
    6: figure_6,
    7: figure_7,
    8: figure_8,
    10: lambda: humanoid("cbi_squat", ["standing", "halfway", "crouching"]),
    11: lambda: humanoid("cbi_lift", ["empty", "loaded"]),
}
