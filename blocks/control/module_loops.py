"""The linear loop that one eMOSAIC module's filter and regulator close round a plant, and its margin."""

from __future__ import annotations

import math
import warnings
from typing import NamedTuple

import numpy as np

from ...runtime import Invalid
from ...runtime.files import scipy_linalg
from ..common import disturbance_directions

# Points on the unit circle, from a hundred-thousandth of the Nyquist frequency up to it.
CIRCLE = np.exp(1j * math.pi * np.geomspace(1e-5, 1, 300))


class System:
    """x[k+1] = A x + B u, y = C x + D u, with its frequency response on `CIRCLE`."""

    def __init__(self, A: np.ndarray, B: np.ndarray, C: np.ndarray, D: np.ndarray | float = 0.0) -> None:
        self.A = A
        self.B = B
        self.C = C
        self.D = D
        self.response = C @ np.linalg.solve(CIRCLE[:, None, None] * np.eye(len(A)) - A, B[None]) + D

    def delayed(self, ticks: int) -> System:
        """A plant with no D, whose input arrives this many ticks late."""
        n, m = self.B.shape
        waiting = ticks * m
        joint = np.block([[self.A, self.B, np.zeros((n, waiting))], [np.zeros((waiting, n + m)), np.eye(waiting)]])
        return System(joint[:, :-m], joint[:, -m:], np.pad(self.C, ((0, 0), (0, waiting))))


class Filter(NamedTuple):
    """A settled filter of [x, v], with the disturbance w = directions v."""

    A: np.ndarray
    H: np.ndarray
    gain: np.ndarray
    directions: np.ndarray


class Loop(NamedTuple):
    """A closed loop's slowest pole, and its margin: 0 if that pole does not decay."""

    pole: complex
    margin: float


def settled_filter(
    A: np.ndarray, H: np.ndarray, process_noise: np.ndarray, sensor_noise: np.ndarray, drift_per_tick: float
) -> Filter:
    """The filter that `kalman` settles to. `drift_per_tick` is 2 pi drift dt."""
    n = len(A)
    directions = disturbance_directions(A, H, process_noise) if drift_per_tick else np.zeros((n, 0))
    directions = directions / (size := np.abs(directions).max(initial=0) or 1)
    count = directions.shape[1]
    zeros = np.zeros((n, count))
    A = np.block([[A, directions], [zeros.T, np.eye(count)]])
    H = np.pad(H, ((0, 0), (0, count)))
    noise = np.block([[process_noise, zeros], [zeros.T, (size * drift_per_tick) ** 2 * np.eye(count)]])
    try:
        with warnings.catch_warnings(action="ignore"):  # the loop that it makes is judged
            P = scipy_linalg("solve_discrete_are", A.T, H.T, noise, sensor_noise)
        return Filter(A, H, np.linalg.solve(H @ P @ H.T + sensor_noise, H @ P).T, directions)
    except ValueError:
        found = "a module's filter never settles, so its loop cannot be checked"
        raise Invalid(f"{found}. See that y shows every unstable mode, and that both noises are above 0.") from None


def controller(estimator: Filter, B: np.ndarray, K: np.ndarray, u_per_w: np.ndarray) -> System:
    """From y to u, for u = -K x + u_per_w w. Its state is the filter's prediction."""
    feedback = np.hstack([-K, u_per_w @ estimator.directions])
    kept = np.eye(len(estimator.A)) - estimator.gain @ estimator.H
    advance = estimator.A + np.pad(B, ((0, len(kept) - len(B)), (0, 0))) @ feedback
    return System(advance @ kept, advance @ estimator.gain, feedback @ kept, feedback @ estimator.gain)


def close_loop(plant: System, control: System) -> Loop:
    """The margin is the least distance of the Nyquist curve from -1, with the loop broken at one input at a time."""
    closed = np.block(
        [[plant.A + plant.B @ control.D @ plant.C, plant.B @ control.C], [control.B @ plant.C, control.A]]
    )
    poles = np.linalg.eigvals(closed)
    pole = complex(poles[np.abs(poles).argmax()])
    if abs(pole) > 1 + 1e-9:
        return Loop(pole, 0.0)
    sensitivity = np.linalg.inv(np.eye(plant.B.shape[1]) - control.response @ plant.response)
    return Loop(pole, 1 / np.abs(np.diagonal(sensitivity, axis1=1, axis2=2)).max())
