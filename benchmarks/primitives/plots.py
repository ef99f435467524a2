"""The figures of Amit and Mataric's paper, drawn from our experiments."""

from typing import Any

import numpy as np
from from_tests import imitation_experiments as E
from matplotlib.figure import Figure

from blockrun.runtime import load
from blockrun.runtime.execute.loop import run_to_end
from blockrun.tools.plot.figures import new_figure

METHODS = {"paper": "the paper's settings", "default": "the default"}
MAPS = {"left_aa_fe": ("AA", "FE"), "left_fe_hr": ("FE", "HR")}
LABELS = ("vertical 8", "horizontal 8", "wading", "waving")


def side_view(axes: Any, hand: np.ndarray, **style: Any) -> None:
    axes.plot(hand[:, 0], hand[:, 2], **style)
    axes.set_aspect("equal")


def demonstrator_hand() -> Figure:
    """Fig. 3"""
    figure = new_figure(6, 3.6)
    for axes, kind in zip(figure.subplots(1, 2, sharey=True), ("vertical_8", "horizontal_8"), strict=True):
        (hand,) = E.watched(load(E.IMITATION, rig="kinematic", movements=0, then=kind).start(), 8, "shown.hands.left")
        side_view(axes, hand, linewidth=1)
        axes.plot(hand[0, 0], hand[0, 2], "o", color="C0")
        axes.annotate("rest", hand[0, ::2], xytext=(6, -2), textcoords="offset points")
        axes.set(title=kind.replace("_", " "), xlabel="forward (m)", xlim=(-0.15, 0.55))
    figure.axes[0].set_ylabel("height (m)")
    return figure


def imitator_hand() -> Figure:
    """Fig. 4: the humanoid's figure 8 after more and more lessons."""
    figure, lessons = new_figure(9, 3.7), (0, 1, 2, 5, 20, E.LESSONS)
    grid = figure.subplots(2, len(lessons), sharex=True, sharey=True)
    for row, (method, title) in zip(grid, METHODS.items(), strict=True):
        for axes, count in zip(row, lessons, strict=True):
            simulation = load(E.IMITATION, method=method, movements=count).start()
            run_to_end(simulation, round(100 * E.enough(count, 4)) + 1500, [], [])
            shown, made = E.watched(simulation, simulation.t + 5, "shown.hands.left", "actuators.hands.left")
            side_view(axes, shown, color="0.85", linewidth=4)
            side_view(axes, made, color="C0", linewidth=1, marker=".", markevery=[0], markersize=3)
            axes.set_title(f"after {count}" if method == "paper" else "", fontsize=9)
        row[0].set_ylabel(f"{title}\nheight (m)")
    figure.supxlabel("forward (m); the demonstrator's hand is in grey", fontsize=9)
    return figure


def learned_maps() -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
    """The units and the movements of each left map, under each method."""
    maps = {}
    for method in METHODS:
        graph = load(E.IMITATION, rig="kinematic", method=method)
        with graph.start() as simulation:
            run_to_end(simulation, graph.ticks(), [], [])
            for name in MAPS:
                maps[method, name] = tuple(simulation[f"adaptive.som.{name}.{port}"] for port in ("units", "movements"))
    return maps


def encodings(maps: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]], quantity: str) -> Figure:
    """Fig. 5 for the frequency half, and the same for the amplitude half."""
    figure, half = new_figure(9, 2.9), slice(0, 2) if quantity == "frequency" else slice(2, 4)
    arc = np.linspace(0, np.pi / 2)
    for axes, ((method, name), (units, movements)) in zip(figure.subplots(1, 4), maps.items(), strict=True):
        axes.plot(np.cos(arc), np.sin(arc), color="0.85", linewidth=1, zorder=0)
        for tag, label in enumerate(LABELS, 1):
            shown = movements[(movements[:, -1] == tag) & movements[:, :-1].any(axis=1)]
            size = 170 if tag == 1 else 80  # the two 8s coincide in places
            axes.scatter(*shown[:, half].T, s=size, facecolors="none", edgecolors=f"C{tag - 1}", label=label)
        axes.scatter(*units[:, half].T, s=9, color="k", label="unit", zorder=3)
        first, second = (f"{joint} {quantity}" for joint in MAPS[name])
        axes.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 1.1), xlabel=first, ylabel=second)
        axes.set_title(METHODS[method], fontsize=9)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure
