"""What is fixed to a MuJoCo model's bodies: named points, and the solids that `--plot` draws."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from ...runtime.robots import plain
from .names import index_of

Geom = mujoco.mjtGeom
SHOWN_GROUPS = 3  # as in MuJoCo's viewer


def points(model: Any, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The body of each named site or body, and where it is in that body's frame."""
    known = [plain(model.site(i).name) for i in range(model.nsite)]
    known += [plain(model.body(i).name) for i in range(model.nbody)]
    found = np.array([index_of(name, known, "site or body", "at") for name in names], dtype=int)
    bodies = np.concatenate([model.site_bodyid, np.arange(model.nbody)])
    return bodies[found], np.vstack([model.site_pos, np.zeros((model.nbody, 3))])[found]


def solids(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """The body of each solid, and the solid in that body's frame as a row of `pose`."""
    ground = (int(Geom.mjGEOM_PLANE), int(Geom.mjGEOM_HFIELD))
    geoms = [i for i in range(model.ngeom) if model.geom_type[i] not in ground]
    geoms = [i for i in geoms if model.geom_group[i] < SHOWN_GROUPS] or geoms
    found = [(model.geom_bodyid[i], _rounded_box(model, i)) for i in geoms] or _sticks(model)
    return np.array([body for body, _ in found], dtype=int), np.reshape([row for _, row in found], (-1, 13))


def _rounded_box(model: Any, geom: int) -> np.ndarray:
    """A geom as a row of `pose`: exact for a box, a sphere and a capsule, and else its bounding box, rounded off."""
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, model.geom_quat[geom])
    axes = axes.reshape(3, 3)
    centre, half = model.geom_aabb[geom].reshape(2, 3)
    radius = 0 if model.geom_type[geom] == Geom.mjGEOM_BOX else half.min()
    return np.r_[model.geom_pos[geom] + axes @ centre, (axes * (half - radius)).T.ravel(), radius]


def _sticks(model: Any) -> list[tuple[int, np.ndarray]]:
    """For a model with no geoms: a line from each body to its centre of mass, and to each of its children."""
    bodies = range(1, model.nbody)
    radius = model.stat.extent / 50
    ends = [(body, model.body_ipos[body]) for body in bodies]
    ends += [(model.body_parentid[body], model.body_pos[body]) for body in bodies if model.body_parentid[body]]
    return [(body, np.r_[end / 2, end / 2, np.zeros(6), radius]) for body, end in ends]
