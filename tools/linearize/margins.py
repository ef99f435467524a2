"""How far a loop is from the edge of stability."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .system import System

FURTHEST = 1e7  # a gain margin beyond this factor cannot be told from a pole or zero on the unit circle
SPREAD = np.geomspace(1e-8, np.pi, 2000)  # rad a sample
ABOUT_A_POLE = np.tan(np.linspace(-1.5, 1.5, 14))  # in its distance from the unit circle
HALVINGS = 32  # of the bracket of a crossing
LADDER = np.r_[0, -(0.1 ** np.arange(1, 9)), 0.1 ** np.arange(1, 9)]  # in shares of a bracket
PAIR = np.arange(2)


class Crossing(NamedTuple):
    """A margin, and the frequency at which it is found."""

    value: float
    frequency: float  # in Hz


class Margins(NamedTuple):
    """The stability margins of one loop, with the others closed. A margin is None if there is no limit to it.

    Attributes
    ----------
    stable
        Whether the closed loop is. If it is not, the rest are only distances to the next crossing.
    gain_up, gain_down
        The factors above and below 1 that put a pole on the unit circle.
    phase, delay
        The change of phase in rad, and the added delay in s, that do so.
    modulus
        The least distance of L from -1, which is 1 over the peak of the sensitivity.

    A loop with a slower block in it has no L, so its `delay` and `modulus` are NaN, as are all if it is not stable.
    """

    stable: bool
    gain_up: Crossing | None
    gain_down: Crossing | None
    phase: Crossing | None
    delay: Crossing | None
    modulus: Crossing


def one_at_a_time(loop: System) -> list[System]:
    """The gain of each loop, with the others closed."""
    every = range(len(loop.input))
    if len(every) == 1:
        return [loop.relevant()]
    return [loop.fed_back([j for j in every if j != i]).picked([i], [i]).relevant() for i in every]


def frequencies(*systems: System) -> np.ndarray:
    """A grid in Hz from far below any pole to half the sample rate, close wherever a response can turn quickly."""
    dt = systems[0].dt
    z = np.array([pole.z for system in systems for pole in system.poles if pole.z.imag > 0])
    widths = np.maximum(abs(abs(z) - 1), 1e-9)
    resonances = np.angle(z)[:, None] + widths[:, None] * ABOUT_A_POLE if len(z) < 100 else z[:0]
    steady = SPREAD, np.linspace(0, np.pi, 8 * len(systems[0].state) + 2)
    angles = np.concatenate([*steady, np.real(resonances).ravel()])
    return np.append(np.unique(angles[(angles > 0) & (angles < np.pi - 1e-9)]), np.pi) / (2 * np.pi * dt)


def margins(loop: System) -> Margins:
    """The margins of a single loop gain L, where the closed loop is L / (1 + L)."""
    closed = loop.fed_back([0])
    grid = frequencies(loop, closed)
    L = loop.response(grid)[:, 0, 0]
    real, unity = _crossings(loop, grid, L)
    nearest = _least(abs(1 + L))
    around = np.linspace(grid[max(nearest - 1, 0)], grid[min(nearest + 1, len(grid) - 1)], 201)
    L = loop.response(np.concatenate([around, unity, real]))[:, 0, 0]
    factors = [
        Crossing(-1 / value.real, at)
        for at, value in zip(real.tolist(), L[-len(real) :].tolist(), strict=True)
        if 1 / FURTHEST < -value.real < FURTHEST and abs(value.imag) < 1e-3 * abs(value)
    ]
    phases = list(map(Crossing, np.angle(-L[len(around) : -len(real)]).tolist(), unity.tolist()))
    distances = abs(1 + L[: len(around)])
    nearest = _least(distances)
    return Margins(
        stable=closed.stable,
        gain_up=min((each for each in factors if each.value >= 1), default=None),
        gain_down=max((each for each in factors if each.value < 1), default=None),
        phase=min(phases, key=lambda each: abs(each.value), default=None),
        delay=min((Crossing(phase % (2 * np.pi) / (2 * np.pi * at), at) for phase, at in phases), default=None),
        modulus=Crossing(float(distances[nearest]), float(around[nearest])),
    )


def _least(values: np.ndarray) -> int:
    """The index of the least that is a number."""
    return int(np.fmin(values, np.inf).argmin())


def _crossings(loop: System, grid: np.ndarray, L: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies at which L is real, and those at which its size is 1. It is given on a grid."""
    real = _brackets(np.imag(L[:-1]))
    brackets = np.concatenate([real, _brackets(abs(L) - 1)])

    def miss(gains: np.ndarray) -> np.ndarray:
        return np.concatenate([np.imag(gains[: len(real)]), abs(gains[len(real) :]) - 1])

    roots = _roots(lambda at: miss(loop.response(at.ravel()).reshape(at.shape)), grid[brackets], miss(L[brackets]))
    # At 0 and at half the sample rate, L is real whatever the loop.
    return np.concatenate([[0], roots[: len(real)], grid[-1:]]), roots[len(real) :]


def _brackets(values: np.ndarray) -> np.ndarray:
    """Each pair of neighbouring indices between which the sign changes."""
    signs = np.sign(values)
    return np.flatnonzero(signs[:-1] * signs[1:] < 0)[:, None] + PAIR


def _roots(function: Callable[[np.ndarray], np.ndarray], ends: np.ndarray, at_ends: np.ndarray) -> np.ndarray:
    """A zero between each row's two `ends`. All are sought at once, as a long delay has hundreds.

    Each round tries points ever closer about where the chord of a bracket crosses zero, which squares its width if the
    function is smooth. They include the middle, so the width halves in any case.
    """
    each = np.arange(len(ends))[:, None]
    enough = np.maximum(2.0**-HALVINGS * (ends[:, 1:] - ends[:, :1]), 4 * np.spacing(ends[:, 1:]))
    for _ in range(HALVINGS):
        low = ends[:, :1]
        width = ends[:, 1:] - low
        if (width <= enough).all():
            break
        chord = at_ends[:, :1] / (at_ends[:, :1] - at_ends[:, 1:])
        shares = np.fmin(np.fmax(chord + LADDER, 0), 1)
        shares[:, 0] = 0.5
        inside = low + width * np.sort(shares)
        tried = np.concatenate([low, inside, ends[:, 1:]], axis=1)
        found = np.concatenate([at_ends[:, :1], function(inside), at_ends[:, 1:]], axis=1)
        change = (np.sign(found[:, 1:]) != np.sign(found[:, :1])).argmax(axis=1)[:, None] + PAIR
        ends = tried[each, change]
        at_ends = found[each, change]
    return ends.mean(axis=1)
