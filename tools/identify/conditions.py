"""Shares the samples out among the modules by a label or by a scheduling signal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...runtime.errors import Invalid

MOST_MODULES = 32


class Division(NamedTuple):
    """Which samples belong to which module."""

    responsibility: np.ndarray  # a row per sample and a column per module
    members: np.ndarray  # in the same shape: the samples that each module is fitted to
    conditions: list[dict[str, str | float]]


def undivided(samples: int) -> Division:
    return _by_index(np.zeros(samples, dtype=int), [{}])


def by_label(labels: np.ndarray) -> Division:
    """A module for each label, in order of first appearance. A sample whose label is empty belongs to none."""
    values, first, index = np.unique(labels, return_index=True, return_inverse=True)
    order = [i for i in np.argsort(first) if values[i] != ""]
    if not 0 < len(order) <= MOST_MODULES:
        cure = "Give a smoothly varying signal as `schedule=`." if order else "Fill them in, or leave out `labels=`."
        raise Invalid(f"the labels have {len(order):,} different values, but 1 to {MOST_MODULES} are needed. {cure}")
    module_of = np.full(len(values), -1)
    module_of[order] = np.arange(len(order))
    kind = float if labels.dtype.kind in "biuf" else str
    return _by_index(module_of[index], [{"label": kind(values[i])} for i in order])


def by_schedule(signal: np.ndarray, modules: int | None) -> Division:
    """Modules at evenly spaced values of a signal, or else at each that it takes. A sample goes to the nearest."""
    low = signal.min()
    high = signal.max()
    if low == high and modules != 1:
        raise Invalid(f"the schedule is always {low:g}, so it has no range to divide. Record other values of it.")
    if modules is None:
        values = np.unique(signal)
        if len(values) > MOST_MODULES:
            found = f"the schedule has {len(values):,} different values"
            raise Invalid(f'{found}. Say how many modules share them, with `modules=N` or `modules="auto"`.')
    else:
        values = np.linspace(low, high, modules) if modules > 1 else np.array([(low + high) / 2])
    index = np.searchsorted((values[1:] + values[:-1]) / 2, signal)
    return _by_index(index, [{"schedule": float(value)} for value in values])


def _by_index(index: np.ndarray, conditions: list[dict[str, str | float]]) -> Division:
    members = index[:, None] == np.arange(len(conditions))
    return Division(members.astype(float), members, conditions)
