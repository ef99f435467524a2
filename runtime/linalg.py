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
    _product(out, x, A.T, 1.0, False, False)


def add_matvec(out: ndarray, A: ndarray, x: ndarray, scale: float = 1.0) -> None:
    """out += scale A x"""
    if A.shape != (len(out), len(x)):
        raise ValueError("the matrix does not fit the vectors")
    _product(out, x, A.T, scale, True, False)


def matmul(out: ndarray, A: ndarray, B: ndarray) -> None:
    """out = A B"""
    if out.shape != (A.shape[0], B.shape[1]) or A.shape[1] != len(B):
        raise ValueError("the matrices do not fit one another")
    _product(out, A, B, 1.0, False, False)


def add_symmetric(out: ndarray, A: ndarray, B: ndarray, scale: float = 1.0) -> None:
    """out += scale A B', where both terms are symmetric. Half is mirrored, so the result is exactly so."""
    if out.shape != (len(A), len(A)) or A.shape != B.shape:
        raise ValueError("the matrices do not fit one another")
    _product(out, A, B.T, scale, True, True)


def _product(out: ndarray, A: ndarray, B: ndarray, scale: float, adds: bool, symmetric: bool) -> None:
    """The one product under the four above. It checks no size, and the compiler replaces it by vector code."""
    total = scale * (A @ B) + (out if adds else 0)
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


def whiten(S: ndarray, V: ndarray, e: ndarray) -> float:
    """With S = L L', replace V by inv(L) V and e by inv(L) e, and return log det S. S is overwritten.

    The results are NaN unless S is positive definite.
    """
    if S.shape != (len(e), len(e)) or len(V) != len(e):
        raise ValueError("the matrices do not fit the vector")
    log_det, det = 0.0, 1.0
    for i in range(len(S)):
        pivot = S[i, i] if S[i, i] > 0 else math.nan
        reciprocal = 1 / pivot  # the next pivot waits for this alone, and not for the root
        for row in range(len(S)):
            if row > i:  # a loop of fixed length unrolls, where range(i + 1, ...) does not
                factor = S[i, row] * reciprocal
                e[row] -= factor * e[i]
                for j in range(len(S)):
                    S[row, j] -= factor * S[i, j]
                for j in range(V.shape[1]):
                    V[row, j] -= factor * V[i, j]
        inverse = math.sqrt(reciprocal)
        e[i] *= inverse
        for j in range(V.shape[1]):
            V[i, j] *= inverse
        det *= pivot
        if not 1e-150 < det < 1e150:  # one logarithm at the end is enough, unless the product would overflow
            log_det = log_det + math.log(det)
            det = 1.0
    return log_det + math.log(det)
