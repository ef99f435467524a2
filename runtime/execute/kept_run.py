"""A run from Python, whose log is kept for its result."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from ..engine import PreparedPlans
from ..plan import Plan
from .handshake import Handshake
from .loop import Outcome
from .result import Result, RowBuffer
from .session import RunOptions, Session


class KeptRun:
    """An open `session` and a place for its rows. Call `run` once, or else `close`."""

    def __init__(
        self,
        plan: Plan,
        options: RunOptions,
        ticks: float,
        kept: PreparedPlans,
        report: Callable[[str, int, int], None] = lambda *_: None,
    ) -> None:
        self._plan = plan
        self._ticks = ticks
        self._buffer = RowBuffer(plan, ticks)
        with ExitStack() as stack:
            if self._buffer.file and options.is_paced(plan):  # the loop itself may write to no file
                self._buffer.file.close()
                folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # Windows removes no open file
                options = options._replace(keep=Path(stack.enter_context(folder), "rows"))
            self.session = stack.enter_context(Session(plan, options, report, kept))
            self._closing = stack.pop_all()

    def run(self, signals: Sequence[int], handshake: Handshake | None = None) -> tuple[Result, Outcome]:
        """Run, and close. The outcome's fault, if it has one, is given the result."""
        session = self.session
        keep = session.options.keep
        with self._closing:
            outcome = session.run(self._ticks, [] if keep else [self._buffer], signals, handshake=handshake)
            if keep:
                self._buffer.take_from(keep)
        result = Result(self._plan, self._buffer.rows(outcome.ticks), outcome, session.simulation.in_python)
        if outcome.fault:
            outcome.fault.result = result
        return result, outcome

    def close(self) -> None:
        self._closing.close()
