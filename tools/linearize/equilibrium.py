"""Finds where a graph rests, by Newton's method, which needs no stability."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...runtime import Fault
from .frame import StepFunction
from .slopes import slopes

STEPS = 40
TOLERANCE = 1e-11  # of a state's change in a frame, relative to the terms that make it up
NOISE = 1e-10  # of a slope
FREE_RUNS = (1.0, 10.0, 100.0)  # seconds
MOST_FREE_TICKS = 100_000


class Rest(NamedTuple):
    """`misses` has each state's change and each held signal's error, and `worst` is the one most at fault, if any."""

    point: np.ndarray
    misses: np.ndarray
    worst: int | None
    ran: bool = False


def equilibrium(frame: StepFunction, start: np.ndarray, held: np.ndarray) -> Rest:
    """The frame's outputs are to equal `held`, and its inputs are free.

    At a limit Newton's method has no slope to follow, but a stable graph leaves the limit if it is left to run.
    """
    if len(held):  # going there first spares Newton's method the hills on the way
        with suppress(Fault):
            towards = np.linalg.lstsq(slopes(frame, start).matrix[frame.size :], held - frame(start)[frame.size :])[0]
            if (rest := _newton(frame, start + towards, held)).worst is None:
                return rest
    first = _newton(frame, start, held)
    point = start.copy()
    with suppress(Fault):
        for seconds in FREE_RUNS if first.worst is not None else ():
            earlier = point.copy()
            for _ in range(min(round(seconds / frame.dt), MOST_FREE_TICKS // frame.ticks)):
                point[: frame.size] = frame(point)[: frame.size]
            if abs(point).max(initial=0) > 1e6 * max(abs(start).max(initial=0), 1):
                break
            if (rest := _newton(frame, point, held)).worst is None:
                return rest._replace(ran=True)
            if np.allclose(point, earlier):
                break
    return first


def _newton(frame: StepFunction, point: np.ndarray, held: np.ndarray) -> Rest:
    n = frame.size

    def misses(at: np.ndarray) -> np.ndarray:
        return frame(at) - np.concatenate([at[:n], held])

    miss = misses(point)
    size = np.ones(n + len(held))
    for _ in range(STEPS):
        if (abs(miss) <= 1e-4 * TOLERANCE * size).all():
            break
        try:
            jacobian = slopes(frame, point).matrix
        except Fault:  # the search has strayed to the edge of a joint's range, say
            break
        size = np.maximum(abs(jacobian) @ abs(point), 1)
        jacobian[:n, :n] -= np.eye(n)
        jacobian[abs(jacobian) < NOISE] = 0
        # A state that nothing changes, such as the integral of a PD controller, keeps its value unless it is held.
        jacobian[:, np.flatnonzero(~jacobian[:n].any(axis=1) & ~jacobian[n:, :n].any(axis=0) & (miss[:n] == 0))] = 0
        scale = abs(jacobian).max(axis=1, initial=0)
        scale[scale == 0] = np.inf
        step = np.linalg.lstsq(jacobian / scale[:, None], -miss / scale, rcond=1e-11)[0]
        for share in 0.5 ** np.arange(20):
            with suppress(Fault):
                trial = misses(point + share * step)
                if np.linalg.norm(trial / scale) < (1 - share / 10) * np.linalg.norm(miss / scale):
                    point = point + share * step
                    miss = trial
                    break
        else:
            break
    with suppress(Fault):  # what is left of a zero would clutter the model file
        tidy = np.where(abs(point) < 1e-13, 0, point)
        if (abs(trial := misses(tidy)) <= abs(miss) + 1e-4 * TOLERANCE * size).all():
            point, miss = tidy, trial
    faults = abs(miss) / size
    return Rest(point, miss, int(faults.argmax()) if faults.max(initial=0) > TOLERANCE else None)
