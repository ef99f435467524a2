"""Runs a simulation to its end in bounded stretches, handing each stretch's rows to the metrics and the log."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from .errors import Fault
from .metrics import Meter, Metric
from .simulation import Simulation

# Compiled code does not see a signal, so it is never left running much longer than this, in seconds.
STRETCH = 0.05
STOPPING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Sink(Protocol):
    def write(self, tick: int, rows: np.ndarray) -> None:
        """Take the rows from `tick` on. Each probe has its `columns`; the array is reused afterwards."""


class Outcome(NamedTuple):
    """How a run ended. `signal` is the number of the one that stopped it, or 0."""

    ticks: int
    seconds: float
    scores: list[tuple[Metric, float | None]]
    fault: Fault | None
    signal: int

    @property
    def metrics(self) -> dict[str, float | None]:
        return {metric.name: value for metric, value in self.scores}

    @property
    def passed(self) -> bool:
        return not self.fault and all(metric.holds(value) for metric, value in self.scores)


def run_to_end(simulation: Simulation, ticks: float, sinks: Sequence[Sink], signals: Sequence[int]) -> Outcome:
    """Any of `signals` ends the run after the tick in progress."""
    meters = [Meter(metric, simulation.plan.rate) for metric in simulation.plan.metrics]
    received: list[int] = []
    stretch, handed, fault = 1, 0, None

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        simulation.halt()
        if len(received) > 1 and advancing:  # a Python block that hangs
            raise KeyboardInterrupt

    advancing = False
    started = last_handed = time.perf_counter()
    with _handled(signals, stop):
        while (handed < ticks and not (fault or received)) or handed < simulation.tick:
            before = time.perf_counter()
            try:
                advancing = True
                if not received:
                    simulation.advance(int(min(stretch, ticks - simulation.tick)))
                advancing = False
            except Fault as error:
                advancing, fault = False, error
            except KeyboardInterrupt:
                advancing = False
                received.append(signal.SIGINT)
            now, tick = time.perf_counter(), simulation.tick
            stretch = max(1, stretch // 2) if now - before > STRETCH else min(8 * stretch, simulation.tape_rows)
            if fault or received or tick == ticks or tick % simulation.tape_rows == 0 or now - last_handed > STRETCH:
                rows = simulation.recorded(handed)
                try:
                    for sink in [*meters, *sinks] if len(rows) else ():
                        sink.write(handed, rows)
                except OSError as error:
                    fault = fault or Fault(f"the log could not be written after tick {handed}: {error.strerror}.")
                handed, last_handed = tick, now
    scores = [(meter.metric, meter.value) for meter in meters]
    return Outcome(simulation.tick, time.perf_counter() - started, scores, fault, received[0] if received else 0)


@contextmanager
def _handled(signals: Sequence[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    """Only the main thread receives signals, and one that is ignored (by nohup, say) stays so."""
    on_main = threading.current_thread() is threading.main_thread()
    wanted = [number for number in signals if on_main and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    previous = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)
