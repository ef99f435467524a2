"""Lets a user's loop, in its own thread, say when the real-time loop may run a tick."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np

from ..errors import Fault

POLL = 0.02  # in seconds: how soon a wait sees that the user's loop has ended

Edit = Callable[[], None]


class Handshake:
    """The queues between a user's loop and the real-time loop.

    The user's loop calls `step` and `end`, and the real-time loop the rest. Only that one touches the simulation.
    """

    def __init__(self) -> None:
        self._requests = SimpleQueue[Sequence[Edit]]()
        self._answers = SimpleQueue[np.ndarray | None]()
        self._asked = False
        self._ended = False
        self._cause = ""

    def step(self, edits: Sequence[Edit]) -> np.ndarray | None:
        """Have these edits made and a tick run on time. Returns the graph's outputs, or None if the run is over."""
        self._requests.put(edits)
        return self._answers.get()

    def end(self, cause: str = "") -> None:
        """Ask for the stop. With a `cause`, the run ends in a fault."""
        self._cause = self._cause or cause
        self._ended = True

    @property
    def ended(self) -> bool:
        """Whether no step will come. A program that has reached its end need not have said so."""
        return self._ended or not threading.main_thread().is_alive()

    def wait(self, seconds: float = math.inf) -> bool:
        """Wait this long at most for a step, and make its edits. Returns whether one has been asked for."""
        while not self._asked and not self.ended:
            with suppress(Empty):
                for edit in self._requests.get(timeout=min(max(seconds, 0), POLL)):
                    edit()
                self._asked = True
            seconds -= POLL
            if seconds <= 0:
                break
        return self._asked

    def answer(self, outputs: np.ndarray | None) -> None:
        self._asked = False
        self._answers.put(outputs)

    def raise_cause(self) -> None:
        if self._cause:
            raise Fault(self._cause)
