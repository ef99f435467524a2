"""A real-time run that a user's loop steps.

The usual loop runs in a thread of its own. So it still keeps the clock, and takes the stop, while the user's code is
busy, has raised or has ended, and a second Ctrl-C cannot cut that stop short.
"""

from __future__ import annotations

import threading
from functools import partial
from typing import Any, Self

import numpy as np

from ..document import Node, param_nodes
from ..engine import TICK, Change
from ..errors import Fault, Invalid
from ..record import output_refs
from .changes import PlannedChange
from .handshake import Edit, Handshake
from .kept_run import KeptRun
from .result import Result


class SteppedRun:
    """A run against the clock, a tick at a time, as `Graph.start` returns it. Use it in a `with`, or call `close`.

    `run[name]` reads a signal, and assigning to it sets an `input` block. The first `step` enables the actuators.

    Attributes
    ----------
    result
        The `Result`, once a run that was stepped has ended. Until then None.
    in_python
        For each block that did not compile, the reason.
    """

    def __init__(self, run: KeptRun) -> None:
        self.result: Result | None = None
        self._run = run
        self._simulation = run.session.simulation
        self.in_python = self._simulation.in_python
        self._handshake = Handshake()
        self._edits: list[Edit] = []
        self._params: dict[str, Node] = {}
        self._started = False
        self._closed = False
        self._over = threading.Event()
        self._error: BaseException | None = None
        run.session.open_devices()
        self._shown = self._simulation.shown()
        self._from_devices = np.zeros(len(self._shown), bool)
        for ref in output_refs(self._simulation.plan.devices):
            self._from_devices[self._simulation.addresses_of(ref)] = True

    @property
    def tick(self) -> int:
        """How many ticks had run when the last step ended, with those that were skipped."""
        return int(self._shown.view(np.int64)[TICK])

    @property
    def t(self) -> float:
        """The time of the next tick, in seconds."""
        return self.tick / self._simulation.plan.rate

    def step(self) -> None:
        """Wait for the next tick that can be on time, in which the devices are read and then commanded.

        If the run has had to stop, this raises `Fault`, after the actuators have taken their stop.
        """
        if self._closed:
            raise Fault("the run has ended. Start another.")
        edits = self._edits
        self._edits = []
        try:
            if not self._started:
                threading.Thread(target=self._serve, name="blockrun-loop", daemon=False).start()
                self._started = True
            shown = self._handshake.step(edits)
        except BaseException as error:
            self._end_for(error)
            raise
        if shown is None:
            self.close()
            raise Fault("the run was stopped from outside. Start another.")
        self._shown = shown

    def __getitem__(self, name: str) -> Any:
        """A signal's value in the last step. Before the first, it is from the devices' readings as they were found."""
        if not self._started and not self._closed:
            return self._simulation[name]
        return self._shown[self._simulation.locate(name)[0]]

    def __setitem__(self, name: str, value: Any) -> None:
        """Set the output of an `input` block, from the next step on."""
        simulation = self._simulation
        addresses, external = simulation.locate(name)
        if not external or np.any(self._from_devices[addresses]):
            raise KeyError(f"{name} is computed by the graph or read from a device. Only an `input` block can be set.")
        try:
            self._shown[addresses] = value
        except (TypeError, ValueError):
            raise Invalid(f"{name} takes numbers of the shape {np.shape(addresses)}, found {value!r:.60}.") from None
        self._edit(partial(simulation.memory.__setitem__, addresses, self._shown[addresses]))

    def set(self, /, **params: Any) -> None:
        """Change params from the next step on. A refused change, such as one of a device, raises `GraphError`."""
        nodes = param_nodes(params)
        change = self._run.session.changes.prepare(nodes, self._params)
        self._params |= nodes
        self._edit(partial(self._change, nodes, change))

    def close(self) -> None:
        """Take the actuators' stop, and finish the files. Raises any `Fault` that `step` has not raised."""
        if self._started:
            self._handshake.end()
            self._over.wait()
        else:
            self._run.close()
        self._closed = True
        error = self._error
        self._error = None
        if error:
            raise error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error:
            self._end_for(error)
        else:
            self.close()

    def _end_for(self, error: BaseException) -> None:
        """Stop because of an exception, which goes on. A fault of the run's own is added to it as a note."""
        cause = f"the loop that steps it raised {error!r}."
        self._handshake.end(cause if isinstance(error, Exception) else "")
        try:
            self.close()
        except Fault as fault:
            if not str(fault).endswith(cause):
                error.add_note(f"blockrun: {fault}")

    def _edit(self, edit: Edit) -> None:
        if self._started:
            self._edits.append(edit)
        else:
            edit()

    def _change(self, params: dict[str, Node], change: Change) -> None:
        self._run.session.changes.make(PlannedChange(self._simulation.tick, params), change)

    def _serve(self) -> None:
        try:
            self.result, outcome = self._run.run((), self._handshake)
            self._error = outcome.fault
        except BaseException as error:  # for the user's thread to raise
            self._error = error
        finally:
            self._over.set()
            self._handshake.answer(None)
