"""What the server knows of the run, and what a page may ask of it."""

from __future__ import annotations

import asyncio
import itertools
import math
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...runtime.errors import Invalid
from ...runtime.plan import Metric, Tunable
from ...runtime.record import LEAD, Machine
from ..page import MOST_EVENTS, Event, bands, change_text, score
from .history import Actor, History
from .shared_memory import HEARTBEATS, SPEED, STOP, STOPPING, LiveSharedMemory
from .tuner import LiveTuner
from .worker import WorkerSpec

SLOWEST = 0.01  # times real time
FASTEST = 100.0
# Seconds with no sign of life from the loop. It gives none while it watches the joints come to rest.
STALL = 1.5
STALL_IN_A_STOP = 10.0


class ServerConfig(NamedTuple):
    """All that the server is told at the start. `redirect` is the file that leads a browser to the page."""

    page: bytes
    rate: float
    channels: list[int]
    actors: list[Actor]
    machines: list[Machine]
    metrics: list[Metric]
    events: list[Event]
    simulated: bool
    tunable: dict[str, Tunable]
    worker: WorkerSpec
    redirect: Path | None


class RunEnd(NamedTuple):
    """A run's last events, and the final values of its metrics and its timing."""

    events: list[Event]
    values: list[float | None] | None = None
    timing: dict[str, Any] | None = None


class ServerState:
    """The run as the server knows it.

    `dropped` counts the ticks that found the ring full, and `missed` those that a page asked for too late.
    """

    def __init__(self, shared: LiveSharedMemory, config: ServerConfig) -> None:
        self.shared = shared
        self.config = config
        self.history = History(config.rate, config.channels, config.actors, config.machines)
        self.tuner = LiveTuner(shared, config.worker, config.tunable)
        self.metrics = config.metrics  # with the margins of the present params
        self.values: dict[int, float | None] = {}
        self.timing: dict[str, Any] | None = None
        self.speed = 1.0
        self.paused = False
        self.ended = False
        self.dropped = 0
        self.missed = 0
        self.watching: dict[str, float] = {}  # the pages that have yet to see the end, and when each last asked
        self._events: deque[dict[str, Any]] = deque(maxlen=MOST_EVENTS)
        self._numbers = itertools.count()
        self._drained = asyncio.Event()
        self._beats = 0.0
        self._beaten_at = math.inf
        self._add_events(config.events)

    def drain(self) -> None:
        """Take what the loop has sent, and wake the pages that wait for it."""
        beats = self.shared.switches[HEARTBEATS]
        if beats != self._beats:
            self._beats = beats
            self._beaten_at = time.monotonic()
        news, slots = self.shared.rows.take()
        before = self.history.ticks
        self.history.write(slots[:, 0], slots[:, LEAD:])
        self.dropped += self.history.ticks - before - len(slots)
        for kind, *facts in news:
            if kind == "answer":
                self.tuner.answers.put_nowait(tuple(facts))
            else:
                self.values, self.timing = facts
        self._drained.set()
        self._drained = asyncio.Event()

    async def end(self, ending: RunEnd) -> None:
        self.drain()
        self.tuner.close()
        await asyncio.sleep(0)  # so that a change made in the last tick is told
        self.dropped += self.shared.rows.ticks - self.history.ticks
        self.values |= dict(enumerate(ending.values or ()))
        self.timing = ending.timing or self.timing
        self._add_events((max(tick, self.history.ticks), kind, text) for tick, kind, text in ending.events)
        self.ended = True

    async def feed(self, page: str, bucket: int | None, event: int) -> dict[str, Any]:
        """All that is new to a page since a bucket and an event. It waits for the next drain, which paces the page."""
        self.watching[page] = time.monotonic()
        await self._drained.wait()
        found = self.history.since(bucket, self.ended)
        self.missed += found["missed"]
        if self.ended and not found["more"]:
            self.watching.pop(page, None)
        return found | {
            "state": self._state(found["more"]),
            "speed": self.speed,
            "dropped": self.dropped,
            "events": [each for each in self._events if each["number"] >= event],
            "scores": [self._score(index, metric) for index, metric in enumerate(self.metrics)],
            "timing": self.timing,
            "tuning": self.tuner.state(),
        }

    async def change(self, name: str, value: str, element: int | None) -> dict[str, Any]:
        """Make a change that a page asks for, and add it, or its refusal, to the events."""
        try:
            if self._stalled():  # the change would be made whenever the loop woke up
                raise Invalid("the run is not responding.")
            tick, prepared = await self.tuner.change(name, value, element)
        except Invalid as error:
            label = name[:100] if element is None else f"{name[:100]}.{element}"
            self._add_events([(self.history.ticks, "refused", f"{label} = {value[:100]}: {error}")])
            raise
        patch = prepared.patch
        metrics = [patch.metrics.get(index, first) for index, first in enumerate(self.config.metrics)]
        self.metrics = [replace(old, margin=new.margin) for old, new in zip(self.metrics, metrics, strict=True)]
        self._add_events([(tick, "change", change_text(patch.params))], wording=prepared.wording, bands=bands(metrics))
        return {"tuning": self.tuner.state()}

    def pace(self, speed: float, paused: bool) -> None:
        if not self.config.simulated:
            raise Invalid("devices keep to the wall clock. Pause and speed are for simulation.")
        if not SLOWEST <= speed <= FASTEST:
            raise Invalid(f"expected a speed from {SLOWEST:g} to {FASTEST:g}, found {speed}. Take one of those.")
        self.speed = speed
        self.paused = paused
        self.shared.switches[SPEED] = 0 if paused else speed

    def stop(self) -> None:
        self.shared.switches[STOP] = 1

    def _score(self, index: int, metric: Metric) -> dict[str, Any]:
        """A metric's score if the run ended now, except that a window still to come has broken nothing."""
        if metric.margin:
            return score(metric, metric.margin.value)
        if index in self.values:
            return score(metric, self.values[index])
        return score(metric, None) | {"holds": True, "pending": True, "text": "not yet"}

    def _state(self, more: bool) -> str:
        if self.ended and not more:
            return "ended"
        if self._stalled():
            return "stalled"
        if self.ended or self.shared.switches[STOPPING]:
            return "stopping"
        if self.paused:
            return "paused"
        return "running" if self.history.ticks else "waiting"

    def _stalled(self) -> bool:
        """Whether the loop has gone silent. Before its first heartbeat it may wait for its operator for any time."""
        patience = STALL_IN_A_STOP if self.shared.switches[STOPPING] else STALL
        return not self.ended and time.monotonic() - self._beaten_at > patience

    def _add_events(self, events: Iterable[Event], **more: Any) -> None:
        for tick, kind, text in events:
            self._events.append({"number": next(self._numbers), "tick": tick, "kind": kind, "text": text} | more)
