"""Measures how far rows of signals are from the simulation's, as a share of how far those move."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from ..interface import Port

TOLERANCE = 0.01
BRIEF = 0.01  # of the ticks
BRIEF_ALLOWANCE = 5
STILL = 1e-12  # a movement that is only rounding, in SI or as a share of the value
SMALL = 1e-3  # as a share of the movement of its neighbours, or in SI, the least that a signal is held to


def moves(rows: np.ndarray) -> np.ndarray:
    """Which columns change."""
    return np.ptp(rows, axis=0) > STILL * np.maximum(np.abs(rows).max(axis=0), 1)


def columns_of(ports: Sequence[Port]) -> dict[Port, slice]:
    ends = np.cumsum([port.size for port in ports]).tolist()
    return {port: slice(end - port.size, end) for port, end in zip(ports, ends, strict=True)}


def movement(rows: np.ndarray, ports: Sequence[Port] = ()) -> np.ndarray:
    """The RMS of each column about its mean, so that an offset hides nothing. A still one has its own size."""
    moving = moves(rows)
    scales = np.where(moving, rows.std(axis=0), np.maximum(np.abs(rows[0]), SMALL))
    for port, columns in columns_of(ports).items():
        units = np.array(port.units)
        neighbours = (units == units[:, None]) * (scales * moving)[columns]
        scales[columns] = np.maximum(scales[columns], SMALL * neighbours.max(axis=1))
    return scales


def errors(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The size of each difference, in the rows that both have. One that is not finite is infinite."""
    count = min(len(found), len(expected))
    return np.nan_to_num(np.abs(found[:count] - expected[:count]), nan=np.inf, posinf=np.inf)


def forgiving_errors(found: np.ndarray, expected: np.ndarray, periods: Iterable[int]) -> np.ndarray:
    """As `errors`, but a value may come one of these periods early or late, as when a switch is taken a step apart."""
    ticks = np.arange(len(expected))
    shifts = {0, *(sign * period for period in periods for sign in (1, -1))}
    return reduce(np.minimum, (errors(found, expected.take(ticks + shift, axis=0, mode="clip")) for shift in shifts))


def rms(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(rows).sum(axis=0) / max(len(rows), 1))


def lasting(rows: np.ndarray) -> np.ndarray:
    """The RMS of errors, in which a brief one counts for less, such as a filter's as it starts."""
    usual = np.sort(rows, axis=0)[: len(rows) - int(BRIEF * len(rows))]
    return np.maximum(rms(usual), rms(rows) / BRIEF_ALLOWANCE)
