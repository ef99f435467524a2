"""A tree of joints, and where they are in each frame."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(eq=False, repr=False)
class Joint:
    """One joint of a skeleton. An end site is a joint with no name."""

    name: str
    parent: Joint | None
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    positions: list[tuple[int, int]] = field(default_factory=list)  # each channel's axis and column
    rotations: list[tuple[int, int]] = field(default_factory=list)  # the same, from the parent outward
    children: list[Joint] = field(default_factory=list)

    def lineage(self) -> Iterator[Joint]:
        """The joint itself, then its ancestors."""
        joint = self
        while joint:
            yield joint
            joint = joint.parent


@dataclass
class Clip:
    """Forward kinematics over all frames. A column with no values is at rest."""

    values: Mapping[int, np.ndarray]
    frames: int

    def offset(self, joint: Joint) -> np.ndarray:
        """A joint's offset from its parent, in the parent's axes. Position channels replace it, unless all are 0."""
        offset = np.tile(joint.offset, (self.frames, 1))
        if any(np.any(self.values.get(column, 0)) for _, column in joint.positions):
            for axis, column in joint.positions:
                offset[:, axis] = self.values[column]
        return offset

    def pose(self, joint: Joint, base: Joint) -> tuple[np.ndarray, np.ndarray]:
        """A joint's position and axes (as columns), seen from one of its ancestors."""
        position = np.zeros((self.frames, 3))
        axes = np.repeat(np.eye(3)[:, :, None], self.frames, axis=2)
        chain = list(joint.lineage())
        for link in reversed(chain[: chain.index(base)]):
            position += np.einsum("ijk,kj->ki", axes, self.offset(link))
            for axis, column in link.rotations:
                turn(axes, axis, self.values.get(column, np.zeros(1)))
        return position, axes.transpose(2, 0, 1)


def turn(axes: np.ndarray, axis: int, angle: np.ndarray) -> None:
    """Rotate each frame's axes about one of their own. The frames run along the last index, which is quicker."""
    first = axes[:, (axis + 1) % 3]
    second = axes[:, (axis + 2) % 3]
    cos = np.cos(angle)
    sin = np.sin(angle)
    first[:], second[:] = cos * first + sin * second, cos * second - sin * first


def turned(axes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each frame's vector, rotated by that frame's axes."""
    return np.einsum("kij,kj->ki", axes, vectors)
