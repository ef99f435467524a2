"""The hidden blocks that advance a system. Its members keep their own states, which the engine copies in and out.

Each has `known`, which is the joint state followed by the values that the engine feeds it, and writes `result`.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..authoring import Block, Integrated, Scratch, State, Table
from ..errors import Fault
from ..foreign import call
from ..linalg import add_matvec

# The words of a link. The first is always 0, and gates the members' steps so that the tick itself skips them.
_GATE, CODE, MEMORY = range(3)


class ExactSystem(Block):
    """A linear system, sampled exactly. It is fed the inputs u from outside it.

    x[k+1] = transition (x[k], u[k]) + constant
    """

    known = Scratch()
    result = Scratch()

    def __init__(self, transition: np.ndarray, constant: np.ndarray) -> None:
        self.transition = transition
        self.constant = constant
        self.known = np.zeros(transition.shape[1])
        self.result = np.zeros(len(transition))

    def update(self) -> None:
        self.result = self.constant
        add_matvec(self.result, self.transition, self.known)


class IntegratedSystem(Integrated):
    """Any other system. It is fed v, the inputs of its linear members and the rates of the rest, for each trial state.

    x' = W (x, v) + constant,  least <= x <= most

    W is sparse, with `weights` at `rows` and `columns`. The integrator sees x times `scale`.
    """

    known = Scratch()
    result = Scratch()
    time = Scratch()  # the members' `t`
    link = State(integer=True, bookkeeping=True)
    rows = Table()
    columns = Table()
    weights = Table()
    names: list[Callable[[], str]]  # of the states, worked out only for a fault
    constant: np.ndarray
    least: np.ndarray
    most: np.ndarray
    scale: np.ndarray
    least_size: np.ndarray

    def __init__(self, states: int, fed: int) -> None:
        self._start_at(np.zeros(states))
        self._lost = np.array(-1)
        self._raised_at = -1.0
        self.known = np.zeros(states + fed)
        self.result = np.zeros(states)
        self.link = np.zeros(3, np.int64)

    def run_members(self) -> None:
        """Run the steps that take the state in `result` to the values fed. The interpreter has its own way there."""
        if call(self.link[CODE], self.link[MEMORY]):
            raise Fault

    def put_result(self, x: np.ndarray) -> None:
        for i in range(len(self.result)):
            self.result[i] = min(max(x[i] / self.scale[i], self.least[i]), self.most[i])

    def derivative(self, t: float, x: np.ndarray) -> np.ndarray:
        self.time = t
        self.put_result(x)
        self.run_members()
        rate = self._rate
        for i in range(len(rate)):
            self.known[i] = self.result[i]
            rate[i] = self.constant[i]
        for k in range(len(self.weights)):
            rate[self.rows[k]] += self.weights[k] * self.known[self.columns[k]]
        for i in range(len(rate)):
            room = self.most[i] - self.result[i] if rate[i] > 0 else self.result[i] - self.least[i]
            stopped = room == 0 and abs(rate[i]) > 0
            rate[i] = 0.0 if stopped else rate[i] * self.scale[i]
        return rate

    def update(self) -> None:
        for i in range(len(self.result)):
            self.x_now[i] = self.known[i] * self.scale[i]
            self._allowance[i] = max(self._allowance[i], self.tolerance * self.least_size[i])
        self._advance()
        self.put_result(self.x_now)
        self.x_now = self.result  # for `explain`

    def check(self) -> None:
        """Raise `Fault` for a lost state. It follows `update`, once the members' outputs are back as they were."""
        if self._lost >= 0:
            raise Fault

    def _state_name(self, index: int) -> str:
        return self.names[index]()
