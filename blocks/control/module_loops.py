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


class System(NamedTuple):
    """x[k+1] = A x + B u, y = C x + D u, with its frequency response on `CIRCLE`."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray
    response: np.ndarray

    @classmethod
    def of(cls, A: np.ndarray, B: np.ndarray, C: np.ndarray, D: np.ndarray | None = None) -> System:
        D = np.zeros((len(C), B.shape[1])) if D is None else D
        return cls(A, B, C, D, C @ np.linalg.solve(CIRCLE[:, None, None] * np.eye(len(A)) - A, B[None]) + D)


class Link(NamedTuple):
    """The way of a command to the plant: how many ticks it takes, and whether the filter's u is as late."""

    ticks: float
    seen: bool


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
    """From [y, u] to the command -K x + u_per_w w. Its state is the filter's prediction."""
    feedback = np.hstack([-K, u_per_w @ estimator.directions])
    kept = np.eye(len(estimator.A)) - estimator.gain @ estimator.H
    inputs = np.hstack([estimator.A @ estimator.gain, np.pad(B, ((0, len(kept) - len(B)), (0, 0)))])
    direct = np.pad(feedback @ estimator.gain, ((0, 0), (0, len(K))))
    return System.of(estimator.A @ kept, inputs, feedback @ kept, direct)


def linked(control: System, link: Link) -> System:
    """From y to what reaches the plant. A delay between ticks is interpolated, as in `actuator`."""
    m, n = control.C.shape
    p = control.B.shape[1] - m
    ages = np.arange(math.ceil(link.ticks) + 1)
    taps = np.maximum(1 - np.abs(ages - link.ticks), 0)
    waiting = m * (len(ages) - 1)
    # Each of these is a matrix on [the filter's state, the past commands, y].
    command = np.hstack([control.C, np.zeros((m, waiting)), control.D[:, :p]])
    commands = np.vstack([command, np.eye(waiting, n + waiting + p, n)])
    applied = np.kron(taps, np.eye(m)) @ commands
    prediction = np.hstack([control.A, np.zeros((n, waiting)), control.B[:, :p]])
    advance = np.vstack([prediction + control.B[:, p:] @ (applied if link.seen else command), commands[:waiting]])

    lag = (CIRCLE[:, None] ** -ages @ taps)[:, None, None]
    from_y, from_u = np.split(control.response, [p], axis=2)
    response = lag * np.linalg.solve(np.eye(m) - from_u * (lag if link.seen else 1), from_y)
    return System(advance[:, :-p], advance[:, -p:], applied[:, :-p], applied[:, -p:], response)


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
