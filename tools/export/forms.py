"""A controller by itself, in either of its forms: the simulation's own tick, or the exported C."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...runtime.errors import Fault
from .host import HostController
from .interface import Export


class Replay(NamedTuple):
    """A row of outputs for each step before a fault, that fault, and the words after some of the steps."""

    outputs: np.ndarray
    fault: Fault | None
    samples: np.ndarray


class Form(ABC):
    """A controller that takes rows of inputs. Its words are float64, with the whole ones' bits as they are."""

    def __init__(self, code: Export) -> None:
        self.internals = code.internals
        self._width = sum(port.size for port in code.outputs)

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def read(self) -> np.ndarray: ...

    @abstractmethod
    def write(self, words: np.ndarray) -> None: ...

    @abstractmethod
    def _stepper(self, inputs: np.ndarray) -> Callable[[int], np.ndarray]:
        """A function that takes the step of one of these rows."""

    def replay(
        self,
        inputs: np.ndarray,
        start: np.ndarray | None = None,
        every: int = 0,
        disturb: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Replay:
        """Run from the first words, or from `start`. It samples them `every` so many steps, and at a fault."""
        self.reset()
        if start is not None:
            self.write(start)
        step = self._stepper(inputs)
        outputs = np.empty((len(inputs), self._width))
        samples = []
        fault = None
        for tick in range(len(inputs)):
            if disturb:
                self.write(disturb(self.read()))
            try:
                outputs[tick] = step(tick)
            except Fault as error:
                outputs, fault = outputs[:tick], error
                samples.append(self.read())
                break
            if every and tick % every == 0:
                samples.append(self.read())
        return Replay(outputs, fault, np.reshape(samples, (len(samples), len(self.internals.addresses))))


class SimulatedForm(Form):
    """The controller as it is simulated, in double precision."""

    def __init__(self, code: Export) -> None:
        super().__init__(code)
        self._simulation = self.internals.simulation
        self._taken = np.array(self.internals.taken, np.intp)
        self._given = np.array(self.internals.given, np.intp)
        self._previous = np.array([port.previous for port in code.inputs for _ in port.elements], bool)
        self._stale = np.array([port.stale for port in code.inputs for _ in port.elements], bool)

    def reset(self) -> None:
        self._simulation.reset()
        self._simulation.tape.silence()

    def read(self) -> np.ndarray:
        return self._simulation.memory[self.internals.addresses]

    def write(self, words: np.ndarray) -> None:
        self._simulation.memory[self.internals.addresses] = words

    def step_in_loop(self, row: np.ndarray, is_first: bool) -> np.ndarray:
        """Take a step as the C does: finish the last tick with the rig's answers, and begin the next."""
        memory = self._simulation.memory
        values = self._values(row)
        if not is_first:
            memory[self._taken[self._previous]] = values[self._previous]
            self._simulation.step()
        memory[self._taken] = values
        return self._simulation.preview()[self._given]

    def _stepper(self, inputs: np.ndarray) -> Callable[[int], np.ndarray]:
        simulation = self._simulation
        rows = self._values(np.where(self._previous, np.vstack([inputs[1:], inputs[-1:]]), inputs))

        def step(tick: int) -> np.ndarray:
            simulation.memory[self._taken] = rows[tick]
            simulation.step()
            return simulation.memory[self._given]

        return step

    def _values(self, inputs: np.ndarray) -> np.ndarray:
        return np.where(self._stale, inputs == 0, inputs)


class BuiltForm(Form):
    """The exported C, built for this computer. It fuses no operations, so it rounds alike on any."""

    def __init__(self, code: Export) -> None:
        super().__init__(code)
        # Optimising would take longer than it saves.
        self.controller = HostController(code, ["-std=c99", "-O0", "-ffp-contract=off"])
        state = memoryview(self.controller.state)
        whole = self.internals.whole
        self._whole = np.frombuffer(state, np.float64, whole)
        self.reals = np.frombuffer(state, code.dtype, len(self.internals.addresses) - whole, 8 * whole)

    def reset(self) -> None:
        self.controller.reset()

    def read(self) -> np.ndarray:
        return np.concatenate([self._whole, self.reals])

    def write(self, words: np.ndarray) -> None:
        self._whole[:], self.reals[:] = np.split(words, [len(self._whole)])

    def _stepper(self, inputs: np.ndarray) -> Callable[[int], np.ndarray]:
        return lambda tick: self.controller.step(inputs[tick])
