"""Runs a simulation to its end in bounded stretches, handing each stretch's rows to the log."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import NamedTuple, Protocol

import numpy as np

from ..engine import Simulation, pauses, read_meters
from ..errors import Fault
from ..plan import Meter, Metric
from ..record import TransitionLog
from .changes import ChangeQueue
from .hardware import Stopped
from .link_process import Traffic
from .timing import Timing

# Compiled code does not see a signal, so it is never left running much longer than this, in seconds.
STRETCH = 0.05
STOPPING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Sink(Protocol):
    """Whatever takes a run's recorded rows, such as a log or a plot."""

    def write(self, tick: int, rows: np.ndarray) -> None:
        """Take the rows from `tick` on. Each probe has its `columns`; the array is reused afterwards."""


class Outcome(NamedTuple):
    """How a run ended. `signal` is the number of the one that stopped it, or 0. A real-time run has `timing`."""

    ticks: int
    seconds: float
    meters: Sequence[Meter]
    fault: Fault | None
    signal: int
    timing: Timing | None = None
    stopped: Stopped | None = None
    transition_log: TransitionLog | None = None  # if the graph has a state machine
    compile_seconds: float = 0.0  # for which the run stood still. They are not among its `seconds`
    traffic: Mapping[str, Traffic] = {}  # of each endpoint

    @property
    def scores(self) -> list[tuple[Metric, float | None]]:
        return [meter.score for meter in self.meters]

    @property
    def metrics(self) -> dict[str, float | None]:
        return {metric.name: value for metric, value in self.scores}

    @property
    def passed(self) -> bool:
        return not self.fault and all(metric.holds(value) for metric, value in self.scores)

    def with_faults(self, *sentences: str) -> Outcome:
        """The outcome with these failures after its own. They are not raised, so that a stop is still reported."""
        if not sentences:
            return self
        fault = Fault("\n".join([str(self.fault), *sentences] if self.fault else sentences))
        fault.__cause__ = self.fault and self.fault.__cause__
        return self._replace(fault=fault)


def run_to_end(
    simulation: Simulation,
    ticks: float,
    sinks: Sequence[Sink],
    signals: Sequence[int],
    changes: ChangeQueue | None = None,
) -> Outcome:
    """Run as fast as possible. Any of `signals` ends the run after the tick in progress."""
    meters = changes.meters if changes else [Meter(metric) for metric in simulation.plan.metrics]
    stopper = Stopper(simulation)
    stretch = 1
    handed = 0  # the first tick that the sinks have not seen
    ended = False
    lost: list[str] = []
    paused_before = pauses.seconds
    started = last_handed = time.perf_counter()
    with handling_signals(signals, stopper.on_signal), simulation.generators:
        while not ended:
            before = time.perf_counter()
            until = min(ticks, changes.apply_due()) if changes else ticks
            stopper.advance(int(min(stretch, until - simulation.tick)))
            now = time.perf_counter()
            tick = simulation.tick
            stretch = max(1, stretch // 2) if now - before > STRETCH else min(8 * stretch, simulation.tape.length)
            ended = bool(stopper.fault or stopper.signal or tick == ticks)
            full = tick % simulation.tape.length == 0
            if tick > handed and (full or ended or now - last_handed > STRETCH):
                for sink in sinks:
                    try:
                        sink.write(handed, simulation.tape.recorded(handed))
                    except OSError as error:
                        lost = [f"the log is cut short at tick {handed}: {error.strerror}."]
                        ended = True
                handed = tick
                last_handed = now
    read_meters(meters, simulation.structure.layout.metrics, simulation.memory)
    paused = pauses.seconds - paused_before
    seconds = time.perf_counter() - started - paused
    outcome = Outcome(simulation.tick, seconds, meters, stopper.fault, stopper.signal, compile_seconds=paused)
    return outcome.with_faults(*lost)


class Stopper:
    """Advances a simulation, and notes the fault or signal that stops it."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.signal = 0
        self.advancing = False
        self.fault: Fault | None = None

    def advance(self, ticks: int) -> None:
        try:
            self.advancing = True
            self.simulation.advance(0 if self.signal else ticks)
        except Fault as fault:
            self.fault = fault
        except KeyboardInterrupt:
            self.signal = self.signal or signal.SIGINT
        finally:
            self.advancing = False

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        again = self.signal
        self.signal = self.signal or number
        self.simulation.halt()
        if again and self.advancing:  # the way out of a Python block that hangs
            raise KeyboardInterrupt


@contextmanager
def handling_signals(signals: Sequence[int], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Install a handler for some signals, if this is the main thread. One that is ignored (by nohup) stays so."""
    on_main = threading.current_thread() is threading.main_thread()
    wanted = [number for number in signals if on_main and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    previous = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)
