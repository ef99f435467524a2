"""`Block`, the base class of every block, with the methods that a subclass may write."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ..signal import Elements, Signal
from .linear_systems import LinearSystem

# The methods that run in a tick, in their order. The finite check comes before `check`, and the log before `update`.
PHASES = ("read", "output", "check", "write", "update")


class Origin(NamedTuple):
    """An element of an output, for a message: its full `name`, and its SI `unit` if it has one."""

    name: str
    unit: str


class Transition(NamedTuple):
    """A way from one state to another. `source` is None if it leads from any state."""

    source: str | None
    target: str
    condition: str  # as the user wrote it


class StateChart(NamedTuple):
    """A machine's states, starting with the first, and its transitions in the order in which they are tried."""

    states: tuple[str, ...]
    transitions: tuple[Transition, ...]


class ShownRobot(NamedTuple):
    """The robot whose `position`, `velocity` and `effort` a block gives, for viewers and recordings."""

    file: Path
    joints: tuple[str, ...] = ()  # those of the outputs. With none, they are MuJoCo's vectors for the whole robot
    base: str | None = None  # as for the `mujoco` block

    @property
    def whole(self) -> bool:
        return not self.joints


class Block:
    """The base of every block: subclass it, declare fields, and write the methods you need.

    Inside a method each field is its value: a number, or a NumPy array if it was declared with a shape.
    If every port is one number, the block is applied to each element of whatever is wired to it.
    docs/writing-a-block.md has examples.
    """

    tick: int
    t: float
    dt: float
    wired: Mapping[str, tuple[Signal, ...]]
    """In `describe` and `setup`: what each wired input is given."""
    given: Collection[str]
    """In `describe` and `setup`: the parameters that were not left to their defaults."""
    sources: Mapping[str, Origin]
    """In `explain`, where every port is one number: the signal that each input with one wire reads."""

    moves_samples: ClassVar[bool] = False
    """The block only routes or delays values, so their freshness takes the same route."""
    imperfections: ClassVar[tuple[str, ...]] = ()
    """Parameters that `linearize` sets to 0 after `setup`, as what they do has no slope: quantisation, dropouts."""
    step_rows: ClassVar[tuple[str, ...]] = ()
    """Ports with a row for each of the block's steps. Such an output and an input that it reaches need one rate."""

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        """A subclass that suits the form of the given parameters, where one set of shapes does not serve."""
        return cls

    @classmethod
    def read_system(cls, system: LinearSystem, dt: float) -> dict[str, Any]:
        """The parameters that a system of python-control or SciPy gives, when it is the block's `model`."""
        return system.sampled(dt)

    def input_elements(self) -> Mapping[str, Elements]:
        """The inputs whose wires are matched to them by name, and their elements. Only parameters are known by now."""
        return {}

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        """Correct the outputs' shapes, units or names, where declarations cannot say them."""
        return outputs

    def setup(self) -> None:
        """Derive values from the parameters and `dt`, and do nothing else. Any Python may be used here."""

    def feeds_through(self, port: str) -> bool:
        """False if, with these parameters, the outputs do not depend on this input after all."""
        return True

    def delays(self, output: str) -> Mapping[str, float]:
        """The inputs that this output passes on element by element, each with how many runs later. For `Latency`."""
        return {}

    def state_is_in_fields(self) -> bool:
        """True if what `reset` makes keeps nothing from one tick to the next, so `linearize` can take the block."""
        return False

    def state_chart(self) -> StateChart | None:
        """For a state machine, its chart. Its first output is then 1 for the active state and 0 for the others."""
        return None

    def shown_robot(self) -> ShownRobot | None:
        """For a block that gives a robot's joints, which robot that is."""
        return None

    def read(self) -> None:
        """Take in what lies outside the graph. May write outputs and state."""

    def output(self) -> None:
        """Write the outputs from the inputs and state. It may be called twice in a tick."""

    def check(self) -> None:
        """Raise `Fault` to stop the run. Every signal is finite by now, and nothing has been written."""

    def explain(self) -> str:
        """Say why `check` raised. This is never compiled, so it may format numbers."""
        return ""

    def write(self) -> None:
        """Send out what leaves the graph."""

    def update(self) -> None:
        """Advance the state to the next tick."""

    def reset(self) -> None:
        """Before a run: make the state that lives outside the fields."""

    def snapshot(self) -> object:
        """A copy of the state that `reset` made."""

    def restore(self, snapshot: Any) -> None:
        """Go back to a `snapshot`."""

    def close(self) -> None:
        """After a run, however it ended: release what `reset` took."""
