"""Runs a simulation against the clock: each tick reads, computes and writes at its own absolute deadline."""

from __future__ import annotations

import math
import signal
import time
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext

from ..engine import Simulation, read_meters
from ..errors import Fault
from ..record import Logs
from ..system import LOOP_PRIORITY, SIMULATION_PRIORITY, Clock, realtime_priority
from .background import Background
from .changes import ChangeQueue
from .exchange import Exchange
from .handshake import Handshake
from .hardware import Hardware
from .loop import Outcome, Sink, Stopper, handling_signals
from .remote import Pace, Remote
from .timing import Timing
from .viewer import Viewer

# A tick that cannot start within this share of its period is skipped, so that commands never come in a burst.
LATEST_START = 0.5
# The run stops once it has skipped this share of the ticks in this many seconds, and more than a few.
MOST_SKIPPED = 0.25
WINDOW = 2.0
FEWEST_SKIPPED = 10
# The sinks and the summary are brought up to date after this many ticks, in the time left before the next.
BATCH = 32
# On a slow graph that would leave a live page's metrics behind, so they are never more than this many seconds old.
MOST_METRIC_AGE = 0.5
# The longest sleep, in seconds, so that a signal stops a slow graph promptly.
LONGEST_SLEEP = 0.02
# No robot may be left enabled, nor a terminal taken, by a program that Ctrl-Z has suspended, or that Ctrl-\ has ended.
_ALSO_STOPPING = [getattr(signal, name) for name in ("SIGTSTP", "SIGQUIT") if hasattr(signal, name)]


class PacedRun:
    """The real-time loop. A `remote` may set its speed, unless there is `hardware`.

    With a `handshake`, a tick is skipped unless the user's loop asks for it in time.
    """

    def __init__(
        self,
        simulation: Simulation,
        hardware: Hardware | None,
        logs: Logs,
        changes: ChangeQueue,
        background: Background,
        remote: Remote | None,
        exchange: Exchange | None,
        handshake: Handshake | None = None,
        viewer: Viewer | None = None,
    ) -> None:
        self.viewer = viewer
        self.handshake = handshake
        self.simulation = simulation
        self.hardware = hardware
        self.exchange = exchange
        self.logs = logs
        self.changes = changes
        self.background = background
        self.remote = remote
        self.steered = bool(remote and not hardware)
        self.clock = hardware.clock if hardware else Clock()
        self.stopper = Stopper(simulation)
        self.period = 1 / simulation.plan.rate
        self.meters = changes.meters
        self.batch = min(BATCH, simulation.tape.length)
        self._unreported: list[tuple[float, ...]] = []
        self._skipped: deque[int] = deque(maxlen=max(FEWEST_SKIPPED, round(MOST_SKIPPED * WINDOW / self.period)))

    def run(self, ticks: float, sinks: Sequence[Sink], signals: Sequence[int]) -> Outcome:
        """Run the loop. Whatever ends it, the actuators take their stop before anything else is done."""
        hardware = self.hardware
        stopper = self.stopper
        stopped = None
        self.sinks = sinks
        signals = [*signals, *_ALSO_STOPPING] if hardware or self.exchange else signals
        lock_step = type(self.clock) is not Clock
        priority = LOOP_PRIORITY if hardware else SIMULATION_PRIORITY
        with (
            handling_signals(signals, stopper.on_signal),
            nullcontext([]) if lock_step else realtime_priority(priority) as refused,
        ):
            self.timing = Timing(refused, lock_step)
            started = time.perf_counter()
            cpu = time.process_time()
            try:
                if self.exchange:
                    self.exchange.start()
                origin = hardware.start(self._interrupted) if hardware else self.clock.now() + self.period
                started = time.perf_counter()
                cpu = time.process_time()
                self._loop(origin, ticks)
                if self.handshake and not stopper.fault:
                    self.handshake.raise_cause()
            except Fault as fault:
                tick = self.simulation.tick
                when = f"the run stopped at tick {tick} (t = {tick * self.period:g} s): " if tick else ""
                stopper.fault = Fault(f"{when}{fault}")
            finally:
                seconds = time.perf_counter() - started
                cpu = time.process_time() - cpu
                if self.remote:
                    self.remote.ending()
                stopped = hardware.stop() if hardware else None
        self._report()
        self._read_meters()
        self.timing.cpu = cpu / max(seconds, self.period)
        unconfirmed = Fault("the run ended, but its stop is not confirmed.") if stopped and stopped.failures else None
        fault = stopper.fault or unconfirmed
        outcome = Outcome(self.simulation.tick, seconds, self.meters, fault, stopper.signal, self.timing, stopped)
        traffic, failures = self.exchange.finish() if self.exchange else ({}, [])
        return outcome._replace(traffic=traffic).with_faults(*failures)

    def _loop(self, origin: float, ticks: float) -> None:
        simulation = self.simulation
        hardware = self.hardware
        stopper = self.stopper
        background = self.background or None
        drives = bool(hardware) and not self.timing.lock_step
        handshake = self.handshake
        now = self.clock.now
        tick = 0
        was_skipped = False
        pace = Pace(origin, self.period)
        while tick < ticks:
            self.changes.apply_due()
            simulation.tape.draw_ahead(self.batch)
            due = self._wait_until_near(pace, tick)
            asked = not handshake or handshake.wait(self._time_left(due))
            if stopper.signal or (handshake and handshake.ended):
                return
            started = self.clock.sleep_until(due)
            if background:
                background.collect(tick, drives, self._interrupted)
                if self._interrupted():
                    return
                started = now()
            skipped = not asked or (started - due > LATEST_START * self.period and pace.speed == 1)
            if skipped != was_skipped:
                simulation.set_on_time(not skipped)
            if hardware and skipped:
                hardware.skip(tick)
            elif hardware:
                hardware.read(tick)
            if self.exchange:
                self.exchange.read(tick)
            read = now()
            stopper.advance(1)
            if simulation.tick == tick:
                return
            computed = now()
            if hardware and not skipped:
                try:
                    hardware.write(tick)
                finally:  # the tick has run, so it has its row
                    self._note(tick, (started - due, read - started, computed - read, now() - computed, 0))
            else:
                self._note(tick, (started - due, read - started, computed - read, 0, skipped))
            if background:
                background.submit(tick)
            if skipped:
                self._count_skipped(tick, was_skipped)
            elif self.exchange:
                self.exchange.write(tick)
            if handshake and not skipped:
                handshake.answer(simulation.shown())
            tick += 1
            was_skipped = skipped
            if tick % self.batch == 0 or (self.remote and len(self._unreported) * self.period > MOST_METRIC_AGE):
                self._report()

    def _interrupted(self) -> bool:
        """Whether to stop. The remote's stop counts as a Ctrl-C, and so does one that reached another thread."""
        asked = (self.hardware and self.hardware.ctrl_c.is_set()) or (self.remote and self.remote.stop_asked())
        if asked and not self.stopper.signal:
            self.stopper.on_signal(signal.SIGINT, None)
        return bool(self.stopper.signal or (self.handshake and self.handshake.ended))

    def _time_left(self, due: float) -> float:
        """How long it is until a tick can no longer start. Emulators in lock-step wait for ever."""
        return math.inf if self.timing.lock_step else due + LATEST_START * self.period - self.clock.now()

    def _wait_until_near(self, pace: Pace, tick: int) -> float:
        """Attend to the remote until a tick is nearly due, or a signal comes. Returns when the tick is due."""
        while True:
            interrupted = self._interrupted()
            if self.remote and not interrupted:
                speed = self.remote.attend()
                if self.steered:
                    pace.steer(speed, tick, self.clock.now())
            due = pace.due(tick)
            if due - self.clock.now() <= LONGEST_SLEEP or interrupted:
                return due
            self.clock.sleep_until(self.clock.now() + LONGEST_SLEEP / 2)

    def _note(self, tick: int, timing: tuple[float, ...]) -> None:
        row = self.simulation.tape.recorded(tick)[0]
        self.logs.put(tick, row, timing)
        if self.viewer:
            self.viewer.put(row)
        if self.remote:
            self.remote.put(tick, row, timing)
        self._unreported.append(timing)

    def _count_skipped(self, tick: int, was_skipped: bool) -> None:
        self.timing.overruns += not was_skipped
        self.timing.skipped += 1
        recent = self._skipped
        recent.append(tick)
        if not self.steered and len(recent) == recent.maxlen and tick - recent[0] < len(recent) / MOST_SKIPPED:
            found = f"{len(recent):,} of the last {tick - recent[0] + 1:,} ticks were skipped, as they came too late"
            raise Fault(f"{found}. Lower the rate, or see from the timing where a tick's time goes.")

    def _report(self) -> None:
        if self._unreported:
            first = self.simulation.tick - len(self._unreported)
            for sink in self.sinks:
                sink.write(first, self.simulation.tape.recorded(first))
            self.timing.add(self._unreported)
            self._unreported.clear()
            if self.remote:
                self._read_meters()
                self.remote.report(self.meters, self.timing)

    def _read_meters(self) -> None:
        read_meters(self.meters, self.simulation.structure.layout.metrics, self.simulation.memory)
