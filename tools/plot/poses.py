"""Keeps the poses of a run's robots, and draws them in rows or as a GIF. A robot is a block with an output `pose`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...runtime.files import atomic_write
from ...runtime.netlist import Instance, OutputRef
from ...runtime.plan import Plan, Probe
from .actors import LINE_COLUMNS, SOLID_COLUMNS, Lines, Solids, best_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FRAMES_PER_SECOND = 25
MOST_FRAMES = 500
IN_A_ROW = 9
MOST_SOLID_ROBOTS = 4
TRAIL_SECONDS = 2
COLOURS = ("C0", "C2", "C4", "C7")


def watch_poses(plan: Plan) -> tuple[Plan, Poses | None]:
    """The plan with every pose among its probes, and the sink that keeps them, if it has any."""
    watched = plan.adapted(_watching_poses)
    probes = watched.probes[len(plan.probes) :]
    return watched, Poses(plan, probes) if probes else None


def _robots(plan: Plan) -> tuple[list[Instance], list[Instance]]:
    """The robots that are drawn as a line, and those that are drawn solid."""
    return _having(plan.blocks, "pose", LINE_COLUMNS), _having(plan.blocks, "pose", SOLID_COLUMNS)[:MOST_SOLID_ROBOTS]


def _watching_poses(plan: Plan) -> Plan:
    """Add the poses to a plan's probes. It is not a lambda, as --live pickles it for another process."""
    flat, solid = _robots(plan)
    poses = [OutputRef(block, "pose") for block in flat + solid]
    points = [OutputRef(block, "points") for block in _having(solid, "points", 3)]
    return plan.watching(poses + points)


def _having(blocks: list[Instance], port: str, columns: int) -> list[Instance]:
    shapes = ((block, block.signals[port].shape) for block in blocks if port in block.signals)
    return [block for block, shape in shapes if shape[1:] == (columns,) and shape[0]]


class Poses:
    """A sink that keeps a frame every `stride` ticks, and doubles the stride whenever there would be too many."""

    def __init__(self, plan: Plan, probes: list[Probe]) -> None:
        self.probes = probes
        self.rate = plan.rate
        self.flat, self.solid = ([block.name for block in blocks] for blocks in _robots(plan))
        self.stride = max(1, round(plan.rate / FRAMES_PER_SECOND))
        self.frames: list[list[np.ndarray]] = []

    @property
    def panels(self) -> int:
        """How many panels the robots take in a picture: one for each solid robot, and one for all those in a plane."""
        return bool(self.flat) + len(self.solid)

    @property
    def by_robot(self) -> dict[str, Probe]:
        """The probe of each robot's pose, by the robot's name. The poses come first among the `probes`."""
        return dict(zip(self.flat + self.solid, self.probes, strict=False))

    def write(self, tick: int, rows: np.ndarray) -> None:
        while (due := len(self.frames) * self.stride - tick) < len(rows):
            self.frames.append([rows[due, p.columns].reshape(p.signal.shape).clip(-1e9, 1e9) for p in self.probes])
            if len(self.frames) > MOST_FRAMES:
                self.frames = self.frames[::2]
                self.stride *= 2

    def actors(self) -> list[Lines | Solids]:
        kept = {probe.label: np.array([frame[i] for frame in self.frames]) for i, probe in enumerate(self.probes)}
        actors: list[Lines | Solids] = [Lines([kept[f"{name}.pose"] for name in self.flat])] if self.flat else []
        if self.solid:
            view = best_view([kept[f"{name}.pose"] for name in self.solid])
            no_points = np.zeros((0, 0, 3))
            # Frames that lie far apart would join up to a false path.
            trail = round(TRAIL_SECONDS * self.rate / self.stride) if self.stride <= max(1, 0.1 * self.rate) else 0
            for name, label, colour in zip(self.solid, _labels(self.solid), COLOURS, strict=False):
                points = kept.get(f"{name}.points", no_points)
                actors.append(Solids(label, kept[f"{name}.pose"], points, view, colour, trail))
        return actors

    def draw_row(self, *column: Axes) -> None:
        """Draw a row of poses on the axes of each of the `panels`, at the same moments in all."""
        shown = np.unique(np.linspace(0, len(self.frames) - 1, IN_A_ROW).round().astype(int))
        actors = self.actors()
        width, height = np.max([np.ptp(actor.extent(shown), axis=0) for actor in actors], axis=0)
        spacing = 1.1 * max(width, 0.55 * height)
        for axes, actor in zip(column, actors, strict=True):
            for place, index in enumerate(shown):
                actor.draw(axes, index, np.array([place * spacing, 0]))
            _draw_floor(axes)
            axes.set_ylabel(actor.name)
        column[-1].set_xticks(np.arange(len(shown)) * spacing, [self._time(index) for index in shown])

    def save_gif(self, path: Path, figure: Any) -> None:
        """Write an animation of the robots side by side, at one scale."""
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from PIL import Image

        canvas = FigureCanvasAgg(figure)
        axes = figure.subplots()
        actors = self.actors()
        extents = np.array([actor.extent(np.arange(len(self.frames))) for actor in actors])
        bottom = extents[:, 0, 1].min()
        top = extents[:, 1, 1].max()
        side = 1.12 * max(top - bottom, np.ptp(extents[:, :, 0], axis=1).max()) or 2
        middles = side * np.arange(len(actors))
        shifts = np.column_stack([middles - extents[:, :, 0].mean(axis=1), np.zeros(len(actors))])
        _draw_floor(axes)
        axes.set_xticks(middles, [actor.name for actor in actors])
        axes.set(xlim=(-side / 2, middles[-1] + side / 2), ylim=(bottom + top + np.array([-side, side])) / 2)
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        pictures = []
        for index in range(len(self.frames)):
            canvas.restore_region(background)
            drawn = []
            for actor, shift in zip(actors, shifts, strict=True):
                drawn += actor.draw(axes, index, shift)
            for artist in [*drawn, axes.text(0.02, 0.96, self._time(index), transform=axes.transAxes)]:
                axes.draw_artist(artist)
                artist.remove()
            picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            pictures.append(picture.quantize(32 * len(actors), method=Image.Quantize.FASTOCTREE))
        with atomic_write(path) as file:
            # A run of up to 40 s plays at its true speed, and a longer one faster.
            pause = min(1000 * self.stride / self.rate, 2000 / FRAMES_PER_SECOND)
            pictures[0].save(file, "GIF", save_all=True, append_images=pictures[1:], duration=pause, loop=0)

    def _time(self, index: int) -> str:
        return f"{index * self.stride / self.rate:.2f} s"


def _labels(names: list[str]) -> list[str]:
    """The names without an ending that they share, such as a subgraph's `body`. One robot needs none."""
    parts = [name.split(".") for name in names]
    while all(parts) and len({each[-1] for each in parts}) == 1:
        parts = [each[:-1] for each in parts]
    return [".".join(each) for each in parts]


def _draw_floor(axes: Axes) -> None:
    axes.axhline(0, color="0.75", linewidth=1, zorder=0)
    axes.set(aspect="equal", yticks=[])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
