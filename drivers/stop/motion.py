"""What a joint's readings show of a stop: whether it has come to rest, is slowing, or is running away."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..joints import OVERPOWERED, SATURATED, SLOWEST_MEASURED, TOO_FAST

# A joint is at rest once it has kept within this angle for this many seconds. Reported speeds are too noisy for that.
STILL = math.radians(0.5)
RESTING = 0.15
# Its peak speeds are compared over windows of this many seconds, and it is slowing if they fall below this share.
WINDOW, SLOWING = 1.0, 0.95
# It runs away if, over at least this many samples, it gains this share of its speed limit against the full effort.
SAMPLES, GAIN = 3, 0.2


class Motion:
    """One joint's movement since its stop was sent, in the graph's terms."""

    def __init__(self, speed_limit: float, effort_limit: float) -> None:
        self.speed_limit = speed_limit
        self.effort_limit = effort_limit
        self.speed = 0.0
        self.at_rest = False
        self.has_rested = False
        self.slowing = True
        self.runs_away = False
        self._still_at = math.inf
        self._still_since = 0.0
        self._mean_velocity = 0.0
        self._window_ends = math.nan
        self._peak = 0.0
        self._earlier_peak = math.inf
        self._resisting: _Resistance | None = None
        self._began_too_fast: bool | None = None

    @property
    def keeps_racing(self) -> bool:
        """Whether it has never rested, and for a whole window was over its speed limit and no slower than before."""
        return not self.has_rested and not self.slowing and self._earlier_peak > self.speed_limit

    def observe(self, now: float, position: float, velocity: float, effort: float) -> None:
        self.speed = abs(velocity)
        if self._began_too_fast is None:
            self._began_too_fast = self.speed > TOO_FAST * self.speed_limit
        self._observe_rest(now, position, velocity)
        self._observe_peaks(now)
        self._observe_resistance(now, -effort * math.copysign(1, velocity))

    def _observe_rest(self, now: float, position: float, velocity: float) -> None:
        """Look for rest. The speed counts too, as a position at the end of its signal's range stands still."""
        self._mean_velocity += (velocity - self._mean_velocity) / SAMPLES
        if abs(position - self._still_at) > STILL or abs(self._mean_velocity) > SLOWEST_MEASURED:
            self._still_at = position
            self._still_since = now
        self.at_rest = now - self._still_since >= RESTING
        self.has_rested |= self.at_rest

    def _observe_peaks(self, now: float) -> None:
        self._peak = max(self._peak, self.speed)
        if math.isnan(self._window_ends):
            self._window_ends = now + WINDOW
        elif now >= self._window_ends:
            self.slowing = self._peak < SLOWING * self._earlier_peak
            self._window_ends = now + WINDOW
            self._earlier_peak = self._peak
            self._peak = 0.0

    def _observe_resistance(self, now: float, resistance: float) -> None:
        """Look for a runaway. A drive with effort to spare may yet win; one that reports none may have no way to."""
        if self.speed < SLOWEST_MEASURED or (resistance != 0 and resistance < SATURATED * self.effort_limit):
            self._resisting = None
            self.runs_away = False
            return
        resisting = self._resisting = self._resisting or _Resistance(now)
        resisting.add(self.speed)
        # A hold that has worked is not given up for a mere shove.
        fast = self.speed > self.speed_limit * (TOO_FAST if self.has_rested else 1)
        gaining = self.speed > max(resisting.slowest + GAIN * self.speed_limit, SLOWING * resisting.fastest)
        # A leg that lands is overpowered too, but briefly. One that was too fast before its stop has had its time.
        lasting = resisting.samples >= SAMPLES and (self._began_too_fast or now - resisting.began >= OVERPOWERED)
        self.runs_away = fast and gaining and lasting


@dataclass
class _Resistance:
    """An unbroken run of samples in which a joint moves against all the effort of its drive."""

    began: float
    samples: int = 0
    slowest: float = math.inf
    fastest: float = 0.0

    def add(self, speed: float) -> None:
        self.samples += 1
        self.slowest = min(self.slowest, speed)
        self.fastest = max(self.fastest, speed)
