"""The interface through which a run reaches its devices. `blockrun.drivers` implements it."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from ..engine import Simulation
from ..errors import Invalid
from ..plan import Plan
from ..system import Clock, entry_point


class Operator(Protocol):
    """The person at the robot, as a run on devices reaches them: through a terminal, or perhaps an editor."""

    def tell(self, lines: Sequence[str]) -> None:
        """Show some sentences. It never raises, as a stop may be under way."""

    def show_table(self, rows: Sequence[Sequence[str]]) -> None:
        """Show a table whose first row is its headings."""

    def confirm(self, question: str, withdrawn: Callable[[], bool] | None = None) -> bool:
        """Wait for a yes or a no, or until `withdrawn()`. Raises `Invalid` if there is nobody to ask."""
        ...


class DeviceOptions(NamedTuple):
    """How a run treats its devices. `Graph.run` explains the options."""

    emulate: bool = False
    lock_step: bool = False
    inject: Sequence[str] = ()
    read_only: bool = False
    clear_faults: bool = False
    yes: bool = False
    operator: Operator | None = None  # None is the installed one, which is the terminal


class Stopped(NamedTuple):
    """The result of a stop, in sentences: what the actuators do now, and what went wrong.

    `release` ends a hold that needs a live host.
    """

    report: Sequence[str] = ()
    failures: Sequence[str] = ()
    release: Callable[[], None] | None = None


class Hardware(ABC):
    """The devices of one run. Making one opens nothing. `ctrl_c` is set by a Ctrl-C that no handler can report."""

    clock: Clock
    ctrl_c: threading.Event

    @staticmethod
    @abstractmethod
    def notes(plan: Plan, read_only: bool = False) -> list[str]:
        """What a user should know of a sound rig."""

    @abstractmethod
    def __init__(self, plan: Plan, device_options: DeviceOptions, seed: int) -> None: ...

    @abstractmethod
    def open(self, simulation: Simulation) -> None:
        """Find the devices, put their readings into the graph, and ask the operator. Nothing is enabled yet."""

    @abstractmethod
    def start(self, interrupted: Callable[[], bool]) -> float:
        """Enable the actuators where they stand. Returns when tick 0 is due."""

    @abstractmethod
    def read(self, tick: int) -> None:
        """Put the newest samples into the graph. Raises `Fault` if the run must stop."""

    @abstractmethod
    def skip(self, tick: int) -> None:
        """Stand in for `read` and `write`, in a tick whose time has passed."""

    @abstractmethod
    def write(self, tick: int) -> None:
        """Send the tick's commands."""

    @abstractmethod
    def stop(self) -> Stopped:
        """Take each actuator's declared stop, and tell the operator. It never raises."""

    @abstractmethod
    def close(self) -> None:
        """Stop if that is still to do, and give up the ports."""


def hardware_of(plan: Plan) -> type[Hardware] | None:
    """The class that opens the plan's devices, if it has any."""
    return entry_point("devices", "hardware") if plan.devices else None


def installed_operator() -> Operator:
    """The operator of a run that is given none: the person at the terminal."""
    return entry_point("devices", "operator")()


def check_device_options(plan: Plan, options: DeviceOptions) -> None:
    """Refuse options that the plan's rig has no use for, or that do not go together."""
    chosen = [name for name, value in options._asdict().items() if value and name not in ("yes", "operator")]
    if not chosen:
        return
    first = "`inject=`" if chosen[0] == "inject" else f"`{chosen[0]}=True`"
    if not plan.devices:
        raise Invalid(f"{first} is for devices, and this rig has none. Name one that has with `rig=`.")
    if (options.lock_step or options.inject) and not options.emulate:
        raise Invalid(f"{first} is for emulated devices. Add `emulate=True`.")
