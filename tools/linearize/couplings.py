"""Which states of a system act on which. The answers are remembered, as other params seldom change the pattern."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra


def strong_components(acts: np.ndarray) -> list[np.ndarray]:
    """The indices of each largest set of states that all act on one another, directly or not."""
    return _strong_components(acts.tobytes(), len(acts)) if len(acts) else []


def reached(edges: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Which states are among the `starts`, or can be reached from them along the `edges` from row to column."""
    return _reached(edges.tobytes(), starts.tobytes()) if starts.any() else starts


@lru_cache(maxsize=16)
def _strong_components(acts: bytes, size: int) -> list[np.ndarray]:
    count, labels = connected_components(np.frombuffer(acts, bool).reshape(size, size), connection="strong")
    return [np.flatnonzero(labels == part) for part in range(count)]


@lru_cache(maxsize=16)
def _reached(edges: bytes, starts: bytes) -> np.ndarray:
    graph = np.frombuffer(edges, bool).reshape(len(starts), len(starts))
    indices = np.flatnonzero(np.frombuffer(starts, bool))
    return np.isfinite(dijkstra(graph, indices=indices, unweighted=True, min_only=True))
