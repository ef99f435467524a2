"""Matrix helpers for blocks. They write into `out`, which may not be one of their other arguments.

In a compiled tick they allocate nothing and are vector code for the sizes at hand, where `@` calls BLAS and allocates.
"""

from __future__ import annotations

import math

import numpy as np
from numpy import ndarray


def matvec(out: ndarray, A: ndarray, x: ndarray) -> None:
    """out = A x"""
    if A.shape != (len(out), len(x)):
        raise ValueError("the matrix does not fit the vectors")
    _product(out, out, x, A.T, 1.0, False, False)


def add_matvec(out: ndarray, A: ndarray, x: ndarray, scale: float = 1.0) -> None:
    """out += scale A x"""
    if A.shape != (len(out), len(x)):
        raise ValueError("the matrix does not fit the vectors")
    if len(x):
        _product(out, out, x, A.T, scale, True, False)


def matmul(out: ndarray, A: ndarray, B: ndarray) -> None:
    """out = A B"""
    if out.shape != (A.shape[0], B.shape[1]) or A.shape[1] != len(B):
        raise ValueError("the matrices do not fit one another")
    _product(out, out, A, B, 1.0, False, False)


def add_symmetric(out: ndarray, A: ndarray, B: ndarray, scale: float = 1.0) -> None:
    """out += scale A B', where both terms are symmetric. Half is mirrored, so the result is exactly so."""
    symmetric_sum(out, out, A, B, scale)


def symmetric_sum(out: ndarray, C: ndarray, A: ndarray, B: ndarray, scale: float = 1.0) -> None:
    """out = C + scale A B', likewise."""
    if out.shape != (len(A), len(A)) or C.shape != out.shape or A.shape != B.shape:
        raise ValueError("the matrices do not fit one another")
    _product(out, C, A, B.T, scale, True, True)


def _product(out: ndarray, base: ndarray, A: ndarray, B: ndarray, scale: float, adds: bool, symmetric: bool) -> None:
    """The one product under those above. It checks no size, and the compiler replaces it by vector code."""
    total = scale * (A @ B) + (base if adds else 0)
    out[...] = np.where(np.tri(len(out), dtype=bool), total, total.T) if symmetric else total


def dot(x: ndarray, y: ndarray) -> float:
    """x'y"""
    if len(x) != len(y):
        raise ValueError("the vectors do not fit one another")
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


def quadratic(x: ndarray, M: ndarray) -> float:
    """x'Mx"""
    if M.shape != (len(x), len(x)):
        raise ValueError("the matrix does not fit the vector")
    total = 0.0
    for i in range(len(x)):
        total += x[i] * dot(M[i], x)
    return total


def sincos(sines: ndarray, cosines: ndarray, angles: ndarray) -> None:
    """Fill `sines` and `cosines` with those of the first so many angles."""
    if not len(sines) == len(cosines) <= len(angles):
        raise ValueError("the vectors do not fit one another")
    _sincos(sines, cosines, angles)


def _sincos(sines: ndarray, cosines: ndarray, angles: ndarray) -> None:
    """The compiler replaces this by code that takes a vector of angles at a time."""
    first = angles[: len(sines)]
    sines[:], cosines[:] = np.sin(first), np.cos(first)


def solve(M: ndarray, b: ndarray) -> None:
    """Replace b by inv(M) b, for a symmetric and positive definite M, which is overwritten."""
    if M.shape != (len(b), len(b)):
        raise ValueError("the matrix does not fit the vector")
    _solve(M, b)


def _solve(M: ndarray, b: ndarray) -> None:
    """The compiler replaces this."""
    try:
        b[:] = np.linalg.solve(M, b)
    except np.linalg.LinAlgError:
        b[:] = math.nan


def whiten(S: ndarray, V: ndarray, e: ndarray) -> float:
    """With S = L L', replace V by inv(L) V and e by inv(L) e, and return log det S. S is overwritten.

    The results are NaN unless S is positive definite.
    """
    if S.shape != (len(e), len(e)) or len(V) != len(e):
        raise ValueError("the matrices do not fit the vector")
    _whiten(S, V, e)
    det = 1.0
    in_range = True
    for i in range(len(S)):
        det *= float(S[i, i])
        in_range &= (det > 1e-150) & (det < 1e150)
    if in_range:  # then one logarithm is enough
        return math.log(det)
    log_det = 0.0
    for i in range(len(S)):
        log_det += math.log(S[i, i])
    return log_det


def _whiten(S: ndarray, V: ndarray, e: ndarray) -> None:
    """Change V and e as `whiten` says, and leave the pivots on S's diagonal. The compiler replaces this too."""
    try:
        L = np.linalg.cholesky(S.T)
    except np.linalg.LinAlgError:
        L = np.full(S.shape, math.nan)
    V[...] = np.linalg.solve(L, V)
    e[...] = np.linalg.solve(L, e)
    np.fill_diagonal(S, L.diagonal() ** 2)
