"""The steps of a Kalman filter that keeps a square root of P, which `kalman` and `ekf` share."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...runtime import Block, Scratch, State
from ...runtime.linalg import dot, matmul
from .square_roots import ROUNDING, cholesky, triangulate

LOG_2_PI = math.log(2 * math.pi)


class SquareRootFilter(Block):
    """A base for filters that keep a square root of P. With P[k|k-1] = C C' and sensor_noise = N N',

    [N  H C]                              [root of S        0            ]
    [0   C ]  is turned into `_joint`  =  [K (root of S)  root of P[k|k] ]
    """

    # A subclass declares these, and gives H, x_pred and innovation their values.
    H: Any
    sensor_noise: Any
    fresh: Any
    x: Any
    P: Any
    x_pred: Any
    innovation: Any
    correction: Any
    log_likelihood: Any

    _root_prior = State(bookkeeping=True)
    _root = Scratch()
    _HC = Scratch()
    _AC = Scratch()
    _whitened = Scratch()
    _rows = Scratch()
    _joint = Scratch()
    _floors = Scratch()
    _wide = Scratch()

    def start_roots(self, P0: np.ndarray, process_noise: np.ndarray, sensor_noise: np.ndarray) -> None:
        """Take the roots of the covariances, and make room. For `setup`."""
        n = len(P0)
        p = len(sensor_noise)
        self._root_prior = _root_of(P0)
        self._process_root = _root_of(process_noise)
        self._sensor_root = _root_of(sensor_noise)
        self._rounding = 0.0 if self._sensor_root.diagonal().all() else ROUNDING
        self._root = self._AC = np.zeros((n, n))
        self._HC = np.zeros((p, n))
        self._whitened = np.zeros(p)
        self._rows = self._joint = np.zeros((p + n, p + n))
        self._floors = np.zeros(p + n)
        self._no_floors = np.zeros(n)
        self._wide = np.zeros((n, 2 * n))

    def factorise(self) -> None:
        """Fill `_joint`, and `_root` from its corner. A stale element of y has a row of zeros, so it adds nothing."""
        p, n = self.H.shape
        matmul(self._HC, self.H, self._root_prior)
        for i in range(n):
            self._floors[p + i] = self._rounding * math.sqrt(dot(self._root_prior[i], self._root_prior[i]))
            for j in range(p + n):
                self._rows[p + i, j] = 0.0 if j < p else self._root_prior[i, j - p]
        for i in range(p):
            self._floors[i] = self._rounding * math.sqrt(self.sensor_noise[i, i])
            for j in range(n):
                self._floors[i] += abs(self.H[i, j]) * self._floors[p + j]
            for j in range(p + n):
                self._rows[i, j] = self.fresh[i] * (self._sensor_root[i, j] if j < p else self._HC[i, j - p])
        triangulate(self._joint, self._rows, self._floors)
        for i in range(n):
            for j in range(n):
                self._root[i, j] = self._joint[p + i, p + j]

    def correct(self) -> None:
        """After `factorise`, give x, P, the correction and the likelihood."""
        self.find_correction(self.correction)
        for i in range(len(self.x)):
            self.x[i] = self.x_pred[i] + self.correction[i]

    def find_correction(self, correction: np.ndarray) -> None:
        """Fill `correction`, and give P and the likelihood. A stale element's innovation becomes 0."""
        p, n = self.H.shape
        z = self._whitened
        self.log_likelihood = 0.0
        for i in range(p):
            if not self.fresh[i]:
                self.innovation[i] = 0.0
            z[i] = 0.0
            if self._joint[i, i] > 0:
                residual = self.innovation[i]
                for j in range(i):
                    residual -= self._joint[i, j] * z[j]
                z[i] = residual / self._joint[i, i]
                self.log_likelihood -= 0.5 * (z[i] * z[i] + LOG_2_PI) + math.log(self._joint[i, i])
        for i in range(n):
            correction[i] = 0.0
            for j in range(p):
                correction[i] += self._joint[p + i, j] * z[j]
            for j in range(n):
                self.P[i, j] = dot(self._root[i], self._root[j])

    def predict_root(self, A: np.ndarray) -> None:
        """From `_root`, give the root of P[k+1|k] = A P[k|k] A' + process_noise."""
        n = len(A)
        matmul(self._AC, A, self._root)
        for i in range(n):
            for j in range(n):
                self._wide[i, j] = self._AC[i, j]
                self._wide[i, n + j] = self._process_root[i, j]
        triangulate(self._root_prior, self._wide, self._no_floors)


def _root_of(covariance: np.ndarray) -> np.ndarray:
    root = np.zeros(covariance.shape)
    cholesky(root, covariance)
    return root
