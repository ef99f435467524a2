"""Reads a URDF's meshes with trimesh. What is read is kept in the cache, so that a second load needs no parsing."""

from __future__ import annotations

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from .. import limits
from ..errors import Invalid
from ..files import cache
from ..system import optional

FORMATS = "dae", "glb", "obj", "off", "ply", "stl"
THICKNESS = 1e-4  # that a flat mesh is given, as a share of its size


def read_mesh(file: Path, hull: bool) -> tuple[np.ndarray, np.ndarray]:
    """A mesh's vertices and faces. Its `hull`, which is all that MuJoCo collides, has vertices only."""
    kind = file.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise Invalid(f"the mesh {file.name} is in no known format. Convert it to one of {', '.join(FORMATS)}.")
    if file.stat().st_size > limits.MESH_BYTES:
        raise Invalid(f"the mesh {file.name} is over {limits.MESH_BYTES // 10**6} MB. Simplify it.")
    data = file.read_bytes()
    key = cache.digest("mesh", kind, hull, *(hashlib.sha256(each).digest() for each in (data, _own_source())))
    if not (stored := cache.read(key)):
        vertices, faces = _parse(data, kind, file.name)
        with io.BytesIO() as stream:
            np.save(stream, (_hull(vertices) if hull else vertices).astype(np.float32))
            np.save(stream, faces[: 0 if hull else None].astype(np.int32))
            cache.write(key, stored := stream.getvalue())
    with io.BytesIO(stored) as stream:
        return np.load(stream), np.load(stream)


def _own_source() -> bytes:
    return Path(__file__).read_bytes()


def _parse(data: bytes, kind: str, name: str) -> tuple[np.ndarray, np.ndarray]:
    trimesh = optional("trimesh", "a URDF's mesh", "trimesh")
    if kind == "dae":
        optional("collada", "a COLLADA mesh", "pycollada")
    if data.startswith(b"version https://git-lfs"):
        raise Invalid(f"{name} is only a Git LFS pointer to a mesh. Fetch the mesh with `git lfs pull`.")
    if kind == "obj" or (kind == "stl" and data.lstrip().startswith(b"solid") and b"\0" not in data):
        data = data.decode("utf-8-sig", errors="replace").encode()  # or trimesh needs a package to guess the encoding
    try:
        scene = trimesh.load_scene(io.BytesIO(data), file_type=kind, process=False, skip_materials=True)
        vertices, faces = _joined(trimesh, scene)
    except Exception as error:  # each of its parsers fails in its own way
        raise Invalid(f"the mesh {name} is damaged ({type(error).__name__}: {error}). Export it again.") from None
    if not len(faces) or not np.isfinite(vertices).all() or not np.ptp(vertices, axis=0).any():
        raise Invalid(f"the mesh {name} is empty or damaged. Export it again.")
    return vertices, faces


def _joined(trimesh: Any, scene: Any) -> tuple[np.ndarray, np.ndarray]:
    """All of a scene's parts as one mesh. As in ROS, COLLADA's unit applies and its up axis does not."""
    vertices, faces = [], []
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        part = scene.geometry[name]
        if isinstance(part, trimesh.Trimesh):
            metres = trimesh.units.unit_conversion(part.units or "meters", "meters")
            vertices.append(trimesh.transform_points(part.vertices, transform) * metres)
            faces.append(part.faces)
    return trimesh.util.append_faces(vertices, faces) if faces else (np.zeros((0, 3)), np.zeros((0, 3)))


def _hull(vertices: np.ndarray) -> np.ndarray:
    from scipy.spatial import ConvexHull

    spread = np.sqrt(np.linalg.eigvalsh(np.cov(vertices.T)).clip(min=0))
    if spread[0] < THICKNESS * spread[2]:
        steps = THICKNESS * spread[2] * np.vstack([np.eye(3), -np.eye(3)])
        vertices = (vertices[:, None] + steps).reshape(-1, 3)
    return vertices[ConvexHull(vertices).vertices]
