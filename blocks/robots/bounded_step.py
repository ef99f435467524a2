"""A small quadratic programme with bounds, by the primal active-set method (Nocedal and Wright 2006, section 16.5)."""

from __future__ import annotations

from numpy import ndarray

from ...runtime.linalg import dot, solve


def bounded_step(d: ndarray, H: ndarray, g: ndarray, low: ndarray, high: ndarray, work: ndarray) -> None:
    """Find the d with low <= d <= high that minimises d'Hd / 2 - g'd, where low <= 0 <= high.

    H is positive definite, and `work` has two more rows than H. Each pass lowers the cost, and their number is bounded.
    """
    n = len(d)
    M = work[:n]
    step = work[n]
    held = work[n + 1]  # 1 at the upper bound, -1 at the lower, and 0 if free
    for i in range(n):
        d[i] = 0.0
        held[i] = 1.0 if high[i] <= 0 < g[i] else -1.0 if g[i] < 0 <= low[i] else 0.0
    for _ in range(3 * n):
        for i in range(n):
            for j in range(n):
                M[i, j] = 0.0 if held[i] or held[j] else H[i, j]
            M[i, i] = H[i, i]
            step[i] = 0.0 if held[i] else g[i] - dot(H[i], d)
        solve(M, step)
        if not (_advance(d, step, low, high, held) or _release(d, H, g, held)):
            return


def _advance(d: ndarray, step: ndarray, low: ndarray, high: ndarray, held: ndarray) -> bool:
    """Go along a step as far as the bounds allow. Returns whether one was met, which is then held."""
    share = 1.0
    met = -1
    for i in range(len(d)):
        room = max(high[i] - d[i] if step[i] > 0 else d[i] - low[i], 0.0)
        if share * abs(step[i]) > room:
            share = room / abs(step[i])
            met = i
    for i in range(len(d)):
        d[i] += share * step[i]
        if i == met:
            held[i] = 1.0 if step[i] > 0 else -1.0
    return met >= 0


def _release(d: ndarray, H: ndarray, g: ndarray, held: ndarray) -> bool:
    """Free each element that the cost pulls away from its bound. Returns whether there was one."""
    freed = False
    for i in range(len(d)):
        if held[i] and held[i] * (g[i] - dot(H[i], d)) < 0:
            held[i] = 0.0
            freed = True
    return freed
