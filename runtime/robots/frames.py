"""Where a robot's links are, each in its parent's frame, for many positions of its joints at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .description import Joint, Link

WIDTHS = {"free": (7, 6), "ball": (4, 3), "slide": (1, 1), "hinge": (1, 1)}  # of a joint's position and velocity


def link_frames(link: Link, joints: Sequence[Joint], positions: np.ndarray) -> np.ndarray:
    """A row of (x, y, z, qx, qy, qz, qw) for each row of `positions`, which are those of the link's own `joints`."""
    from scipy.spatial.transform import Rotation

    def rotation(quaternion: np.ndarray) -> Rotation:
        is_set = quaternion.any(axis=1, keepdims=True)  # a block under `while` gives zeros until it runs
        return Rotation.from_quat(np.where(is_set, np.roll(quaternion, -1, axis=1), [0, 0, 0, 1]))

    origin = np.tile(link.position, (len(positions), 1))
    turn = rotation(np.tile(link.quaternion, (len(positions), 1)))
    ends = np.cumsum([WIDTHS[joint.kind][0] for joint in joints], dtype=int)
    for joint, q in zip(joints, np.split(positions, ends, axis=1), strict=False):
        if joint.kind == "free":
            origin = q[:, :3]
            turn = rotation(q[:, 3:])
        elif joint.kind == "slide":
            origin = origin + turn.apply((q - joint.reference) * joint.axis)
        else:
            own = rotation(q) if joint.kind == "ball" else Rotation.from_rotvec((q - joint.reference) * joint.axis)
            origin = origin + turn.apply(joint.anchor - own.apply(joint.anchor.copy()))
            turn = turn * own
    return np.column_stack([origin, turn.as_quat()])
