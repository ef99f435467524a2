"""How punctual a real-time run was, kept in flat memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

PARTS = ("read", "compute", "write")
# Lateness is counted in bins that are 2 % wide, from a nanosecond up.
_BINS_PER_E = 50
_BINS = 1600


class Timing:
    """The timing statistics of a real-time run, in seconds.

    An overrun is a series of skipped ticks. `refused` says what the system did not grant.
    """

    def __init__(self, refused: list[str], lock_step: bool) -> None:
        self.refused = refused
        self.lock_step = lock_step
        self.overruns = self.skipped = self.on_time = 0
        self.latest = self.cpu = 0.0
        self.total = np.zeros(len(PARTS))
        self.longest = np.zeros(len(PARTS))
        self._counts = np.zeros(_BINS, dtype=np.int64)

    def add(self, ticks: list[tuple[float, ...]]) -> None:
        """Count some ticks, each given as its lateness, the time of each part, and whether it was skipped."""
        table = np.array(ticks)
        bins = (np.log1p(table[:, 0].clip(0) * 1e9) * _BINS_PER_E).astype(int)
        np.add.at(self._counts, bins.clip(max=_BINS - 1), 1)
        parts = table[table[:, -1] == 0, 1:-1]
        self.on_time += len(parts)
        self.latest = max(self.latest, float(table[:, 0].max()))
        self.total = self.total + parts.sum(axis=0)
        self.longest = np.vstack([self.longest, parts]).max(axis=0)

    def lateness(self, share: float) -> float:
        """The lateness that this share of the ticks did not exceed."""
        found = int(np.searchsorted(self._counts.cumsum(), share * self._counts.sum()))
        return min(math.expm1((found + 1) / _BINS_PER_E) / 1e9, self.latest)

    def as_json(self) -> dict[str, Any]:
        shares = {"p50": 0.5, "p99": 0.99, "max": 1}
        parts = zip(PARTS, (1e6 * self.total / max(self.on_time, 1)).tolist(), self.longest.tolist(), strict=True)
        return {
            "overruns": self.overruns,
            "skipped": self.skipped,
            "lateness_us": {name: 1e6 * self.lateness(share) for name, share in shares.items()},
            **{f"{name}_us": {"mean": mean, "max": 1e6 * longest} for name, mean, longest in parts},
            "cpu": self.cpu,
            "not_granted": self.refused,
        }
