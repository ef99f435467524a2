"""The emulators of a run, in a process of their own: on the wall clock, or in lock-step with the run."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ...runtime import Fault, GraphError, Invalid
from ...runtime.errors import Problem, Problems, Where
from ...runtime.execute import DeviceOptions
from ...runtime.plan import Plan, make_plan
from ...runtime.system import LOOP_PRIORITY, ChildProcess, Clock, PickleChannel, raise_priority
from ..links import Port

if TYPE_CHECKING:
    from .emulated_rig import EmulatedRig

# After the run is killed the devices stay for this many seconds, for its guardian to stop them and watch them.
LINGERING = 2.5
EMULATOR_PRIORITY = LOOP_PRIORITY - 5


class Emulator:
    """The run's handle on the emulators' process."""

    def __init__(self, plan: Plan, device_options: DeviceOptions, seed: int) -> None:
        _check_possible()
        planner = partial(make_plan, plan.document, plan.overrides, plan.rig)
        self._child = ChildProcess("emulator", _emulate, planner, seed, device_options.inject, device_options.lock_step)
        self.clock = _LockStep(self._child) if device_options.lock_step else Clock()

    def ports(self) -> dict[Port, Port]:
        """Wait until the devices are there, and give the port that stands in for each of the rig's."""
        answer = self._child.answer()
        if isinstance(answer, list):
            raise GraphError(answer)
        return answer

    def go(self, origin: float) -> None:
        self._child.send(("go", origin))

    def close(self) -> None:
        self._child.kill()
        self._child.close()


def emulate_rig(plan: Plan, seed: int, inject: Sequence[str], self_starting: bool = True) -> EmulatedRig:
    """Make a rig's emulators in this process."""
    _check_possible()
    from .emulated_rig import EmulatedRig  # it needs POSIX, and a driver that only names its firmware must not load it

    return EmulatedRig(plan, seed, inject, self_starting)


def _check_possible() -> None:
    if not hasattr(os, "openpty"):
        raise Invalid("the emulators need pseudo-terminals, which this system lacks. Use Linux, or WSL.")


class _LockStep(Clock):
    """A clock that moves only while the run waits, by what the emulator says. So no result depends on the machine."""

    def __init__(self, child: ChildProcess) -> None:
        self._child = child
        self._time = 0.0

    def now(self) -> float:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._time

    def sleep_until(self, due: float) -> float:
        return self._pass("sleep", due)

    def wait_for_input(self, descriptor: int | None, until: float) -> None:
        self._pass("wait", until)

    def _pass(self, kind: str, until: float) -> float:
        self._child.send((kind, until))
        self._time = self._child.answer()
        return self._time


def _emulate(
    channel: PickleChannel, planner: Callable[[Problems], Plan], seed: int, inject: Sequence[str], lock_step: bool
) -> None:
    """The emulators' process, from start to end."""
    try:
        emulated = emulate_rig(planner(Problems()), seed, inject, self_starting=False)
    except GraphError as error:
        return channel.send(error.unmerged)
    except Invalid as error:
        return channel.send([Problem(error.where or Where("`emulate=True`"), str(error))])
    with emulated:
        if not lock_step:
            gc.freeze()
            raise_priority(EMULATOR_PRIORITY)
        emulated.power_up(0.0 if lock_step else time.perf_counter())
        channel.send(emulated.ports())
        try:
            while True:
                if not lock_step:
                    emulated.serve(lambda: False, channel.incoming)
                kind, when = channel.receive()
                if kind == "go":
                    emulated.go(when)
                else:
                    emulated.take_input()
                    emulated.run_until(when, or_answer=kind == "wait")
                    channel.send(emulated.now)
        except EOFError:
            until = time.perf_counter() + LINGERING * (not lock_step)
            emulated.serve(lambda: time.perf_counter() > until)
        except Fault as fault:  # the run then finds its ports gone, and stops
            os.write(2, f"the emulators' physics failed: {fault}\n".encode())
