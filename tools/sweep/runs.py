"""The outcome of some runs, as it goes from a worker to the result and the journal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime.usercode import Reading


class Runs(NamedTuple):
    """The runs with these `indices`, out of `size` that were tried. Lanes leave the others to be made alone.

    Attributes
    ----------
    values
        For each name, a number for each run, or NaN for none.
    faults
        The message of each run that failed, under its index.
    reasons
        For a margin or a step, why it has no value, under the index of each such run.
    read
        The files that were read, and are new to the runs' process.
    """

    size: int
    indices: Any
    values: Mapping[str, Any]
    faults: Mapping[int, str] = {}
    reasons: Mapping[str, Mapping[int, str]] = {}
    read: Sequence[Reading] = ()

    @classmethod
    def joined(cls, parts: Sequence[Runs]) -> Runs:
        """All the parts as one, with arrays for the indices and values."""
        values = {}
        for name in dict.fromkeys(name for part in parts for name in part.values):
            columns = [part.values[name] if name in part.values else [np.nan] * len(part.indices) for part in parts]
            values[name] = np.concatenate(columns, dtype=np.float64)
        reasons = dict[str, dict[int, str]]()
        for part in parts:
            for name, found in part.reasons.items():
                reasons.setdefault(name, {}).update(found)
        return cls(
            size=sum(part.size for part in parts),
            indices=np.concatenate([part.indices for part in parts], dtype=np.int64),
            values=values,
            faults={index: text for part in parts for index, text in part.faults.items()},
            reasons=reasons,
            read=[reading for part in parts for reading in part.read],
        )
