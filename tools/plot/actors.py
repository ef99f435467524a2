"""Draws one robot at one moment, from its `pose` in every frame: as a line in a plane, or as solids in space."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LINE_COLUMNS = 3
SOLID_COLUMNS = 13
_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_AROUND = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


class Lines(NamedTuple):
    """Robots in one plane, drawn over each other. A pose has rows (x, y, mass)."""

    poses: list[np.ndarray]
    name: str = ""

    def extent(self, frames: np.ndarray) -> np.ndarray:
        """The lower left and the upper right corner of the box that the robots keep within in those frames."""
        points = np.vstack([pose[frames, :, :2].reshape(-1, 2) for pose in self.poses])
        return np.array([points.min(axis=0), points.max(axis=0)])

    def draw(self, axes: Axes, frame: int, shift: np.ndarray) -> list[Any]:
        artists: list[Any] = []
        for index, pose in enumerate(self.poses):
            x, y, mass = (pose[frame] + [*shift, 0]).T
            area = 45 * np.cbrt(mass.clip(0)) ** 2
            artists += axes.plot(x, y, "o-", color=f"C{2 * index}", linewidth=2.5, markersize=3.5, mfc="white")
            artists.append(axes.scatter(x, y, s=area, color="C1", linewidths=0, zorder=3, clip_on=False))
        return artists


class Solids:
    """A robot in space, with z up. A row of its pose is a rounded box: its centre, three half-axes and a radius.

    Each of its `points` leaves a trail that is `trail` frames long.
    """

    def __init__(
        self, name: str, pose: np.ndarray, points: np.ndarray, view: np.ndarray, colour: str, trail: int
    ) -> None:
        self.name = name
        self.colour = colour
        self.trail = trail
        seen = pose[..., :12].reshape(*pose.shape[:2], 4, 3) @ view.T
        self.centres = seen[:, :, 0, :2]
        self.depths = seen[:, :, 0, 2]
        self.half_axes = seen[:, :, 1:, :2]
        self.radii = pose[..., 12:]
        self.points = points @ view[:2].T

    def extent(self, frames: np.ndarray) -> np.ndarray:
        centres = self.centres[frames]
        reach = np.abs(self.half_axes[frames]).sum(axis=2) + self.radii[frames]
        return np.array([(centres - reach).min(axis=(0, 1)), (centres + reach).max(axis=(0, 1))])

    def outlines(self, frame: int) -> np.ndarray:
        """For each solid, its farthest point in each direction of the picture."""
        half_axes = self.half_axes[frame]
        corners = np.where(_AROUND @ half_axes.transpose(0, 2, 1) < 0, -1, 1) @ half_axes
        return self.centres[frame, :, None] + corners + self.radii[frame, :, None] * _AROUND

    def draw(self, axes: Axes, frame: int, shift: np.ndarray) -> list[Any]:
        from matplotlib.collections import LineCollection, PolyCollection
        from matplotlib.colors import to_rgb

        edge = np.array(to_rgb(self.colour))
        far_first = np.argsort(self.depths[frame].round(6), kind="stable")
        solids = PolyCollection(
            list(self.outlines(frame)[far_first] + shift), facecolors=[0.7 + 0.3 * edge], edgecolors=[edge], lw=0.7
        )
        paths = self.points[max(0, frame - self.trail) : frame + 1].transpose(1, 0, 2) + shift
        return [axes.add_collection(each) for each in (solids, LineCollection(list(paths), colors="C1", lw=0.9))]


def best_view(poses: list[np.ndarray]) -> np.ndarray:
    """A view from a little off the robots' broader side, as rows that point right, up and at the viewer."""
    sizes = [pose[..., :3].std(axis=(0, 1)) + np.abs(pose[..., 3:12]).reshape(-1, 3).mean(axis=0) for pose in poses]
    spread = np.sum(sizes, axis=0)
    turn = np.radians(20 if spread[1] > spread[0] else -70)
    rise = np.radians(10 if 2 * spread[2] > spread[:2].min() else 50)
    toward = np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])
    right = np.array([-np.sin(turn), np.cos(turn), 0])
    return np.array([right, np.cross(toward, right), toward])
