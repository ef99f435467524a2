"""All that the runtime knows of hardware. `blockrun.drivers` fills it in."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..authoring import Block
from ..errors import Problems
from ..system import Clock
from .instance import Instance

if TYPE_CHECKING:
    from ..engine import Simulation
    from ..plan import Plan


class DeviceOptions(NamedTuple):
    """How to treat the devices. docs/hardware.md explains each under its command-line name."""

    emulate: bool = False
    lock_step: bool = False
    inject: Sequence[str] = ()
    read_only: bool = False
    clear_faults: bool = False
    yes: bool = False


class Hardware(ABC):
    """The devices of one run. Making one opens nothing. `ctrl_c` is set by a Ctrl-C that no handler can report."""

    clock: Clock
    ctrl_c: threading.Event

    @staticmethod
    def review(plan: Plan, problems: Problems) -> None:  # noqa: B027
        """Check what concerns several devices at once."""

    @staticmethod
    @abstractmethod
    def notes(plan: Plan, read_only: bool = False) -> list[str]:
        """What a user should know of a sound rig."""

    @abstractmethod
    def __init__(self, plan: Plan, device_options: DeviceOptions, seed: int) -> None: ...

    @abstractmethod
    def open(self, simulation: Simulation) -> None:
        """Find the devices and ask the operator. Nothing is enabled yet."""

    @abstractmethod
    def start(self, interrupted: Callable[[], bool]) -> float:
        """Enable the actuators where they stand. Returns when tick 0 is due."""

    @abstractmethod
    def read(self, tick: int) -> None:
        """Put the newest samples into the graph. Raises `Fault` if the run must stop."""

    @abstractmethod
    def skip(self, tick: int) -> None:
        """In place of `read` and `write`, for a tick whose time has passed."""

    @abstractmethod
    def write(self, tick: int) -> None:
        """Send the tick's commands."""

    @abstractmethod
    def stop(self) -> Stopped:
        """Take each actuator's declared stop, and tell the operator. It never raises."""

    @abstractmethod
    def close(self) -> None:
        """Stop if that is still to do, and give up the ports."""


class Stopped(NamedTuple):
    """Sentences: what the actuators do now, and what went wrong. `release` ends a hold that needs a live host."""

    report: Sequence[str] = ()
    failures: Sequence[str] = ()
    release: Callable[[], None] | None = None


class Device(Block):
    """Stands for something on a wire, but does no input or output: `Hardware` fills its external outputs.

    So checking, drawing and replaying a graph cannot open a device.
    """

    @staticmethod
    def check_rig(devices: Sequence[Instance], rate: float, problems: Problems) -> None:
        """Check what concerns several of a rig's devices at once, such as the load on a bus."""

    @staticmethod
    def hardware() -> type[Hardware]:
        raise NotImplementedError
