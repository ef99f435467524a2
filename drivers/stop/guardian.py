"""The process that stops the actuators if the run is killed or hangs, and keeps a hold that needs a live host."""

from __future__ import annotations

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ...runtime.execute import Operator
from ...runtime.system import LOOP_PRIORITY, ChildProcess, Clock, PickleChannel, raise_priority
from ..buses import GuardianField, GuardianState, is_plugged_in, preload_libraries
from ..driver import POSITION, STOPS, TORQUE, Setpoint
from ..links import REPLY_ALLOWANCE, Port
from ..rig import ServoGroup, bring_up, by_port, open_bus, read_fresh
from . import stop_report
from .joint_stop import JointStop
from .stopping import Stopping, declared_stops, release, tell_safely

POLL = 0.01
# A run that has not beaten for this many of its timeouts hangs. After a shorter stall it stops by itself.
HANG_TIMEOUTS = 1.5
# In seconds: how long a dying process may keep its port, and the silence after which devices drop half a frame.
REOPENING, RESYNCHRONISING = 1.0, 0.003
# Devices that have all been silent for this many seconds are switched off, and there is nothing left to hold.
SWITCHED_OFF = 5.0


class Guardian:
    """The run's handle on its guardian process. `ports` gives the port to open for each of the rig's."""

    def __init__(self, groups: Sequence[ServoGroup], ports: Mapping[Port, Port], operator: Operator) -> None:
        self.groups = groups
        self.state = GuardianState.create(ports.values(), sum(len(group.labels) for group in groups))
        self.child = ChildProcess("guardian", guard, self.state.path, os.getpid(), groups, dict(ports), operator)

    def beat(self) -> None:
        self.state.values[GuardianField.BEATS] += 1

    def note_aims(self) -> None:
        """Share where each joint aims, and whether it is limp, so that the guardian can leave it so after a kill."""
        values = self.state.values
        at = GuardianField.JOINTS.value
        for group in self.groups:
            for position, stop in zip(group.aims(), group.firmest, strict=True):
                values[at] = position
                values[at + 1] = STOPS.index(stop)
                at += 2

    def wait_until_ready(self) -> None:
        self.child.answer()

    def arm(self) -> None:
        """Send the groups again, with all that has been read from the devices. From here on the run must `beat`."""
        self.note_aims()
        self.child.send(("arm", self.groups))
        self.child.answer()

    def hand_over(self, joints: Sequence[JointStop]) -> list[str]:
        """Have the guardian keep up these stops, whose ports must be closed by now. Returns the failures it finds."""
        self.child.send(("hold", joints))
        while not isinstance(failures := self.child.answer(), list):  # a new one first says that it is ready
            pass
        self.child.close()
        return failures

    def dismiss(self) -> None:
        self.child.send(("done", None))
        self.child.close()
        self.state.remove()


def release_hold(state: GuardianState) -> None:
    """Have a guardian release what it holds, and wait until it has."""
    state.values[GuardianField.RELEASE] = 1
    while state.guarded:
        time.sleep(POLL)


def guard(
    channel: PickleChannel, path: Path, host: int, groups: list[ServoGroup], ports: dict[Port, Port], operator: Operator
) -> None:
    """The guardian process, from start to end.

    Receiving `groups` has imported their drivers, even from a user's file, so nothing is imported once time is short.
    """
    try:
        state = GuardianState(path)
    except FileNotFoundError:  # the run was over before this process had started
        return
    try:
        for port in ports.values():
            preload_libraries(port)
        raise_priority(LOOP_PRIORITY + 5)
        channel.send("ready")
        _Supervisor(channel, state, host, ports, operator).watch()
    finally:
        state.remove()


@dataclass
class _Supervisor:
    """The guardian process's side. `host` is the run's process id."""

    channel: PickleChannel
    state: GuardianState
    host: int
    ports: dict[Port, Port]
    operator: Operator

    def __post_init__(self) -> None:
        self.clock = Clock()
        self.groups: list[ServoGroup] = []
        self.messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def watch(self) -> None:
        kind, content = self._next_message()
        while kind == "arm":
            self.groups = content
            self.channel.send("armed")
            kind, content = self._next_message()
        if kind == "hold":
            self._take_over(content)
        elif kind != "done" and self.groups:
            self._stop(kind)

    def _listen(self) -> None:
        with suppress(EOFError):
            while True:
                self.messages.put(self.channel.receive())
        self.messages.put(("was killed", None))

    def _heartbeat(self) -> None:
        self.state.values[GuardianField.GUARDIAN_SEEN] = time.monotonic()

    def _next_message(self) -> tuple[str, Any]:
        """The run's next message, or how it ended. Counting polls, not seconds, forgives a pause of the machine."""
        most = HANG_TIMEOUTS * min((group.timeout for group in self.groups), default=float("inf")) / POLL
        beats = -1.0
        polls = 0
        while polls < most:
            self._heartbeat()
            with suppress(queue.Empty):
                return self.messages.get(timeout=POLL)
            polls = polls + 1 if self.state.values[GuardianField.BEATS] == beats else 0
            beats = self.state.values[GuardianField.BEATS]
        with suppress(OSError):  # it must never wake and send a command
            os.kill(self.host, getattr(signal, "SIGKILL", signal.SIGTERM))
        with suppress(queue.Empty):
            self.messages.get(timeout=REOPENING)
        return "hung and was ended", None

    def _take_over(self, joints: list[JointStop]) -> None:
        """Go on with the stops that the run has taken."""
        self.groups = [*dict.fromkeys(joint.group for joint in joints)]
        self._open_ports()
        for joint in joints:
            joint.hand_over(self.clock.now())
        stopping = Stopping(joints, self.clock, self.operator)
        stopping.take()
        self._hold(stopping, partial(self.channel.send, stopping.failures()))

    def _stop(self, cause: str) -> None:
        self._open_ports()
        self._find_joints()
        stopping = Stopping(declared_stops(self.groups, self.clock), self.clock, self.operator)
        stopping.take()
        lines = [f"blockrun: the run {cause}, so its guardian took the stop.", *stopping.report(), *stopping.failures()]
        if stopping.live:
            lines.append("To release: `blockrun release GRAPH --rig NAME`.")
        self._hold(stopping, partial(tell_safely, self.operator, lines))

    def _hold(self, stopping: Stopping, tell: Callable[[], None]) -> None:
        """Keep up the stops that need a host, and watch them, for as long as they are needed."""
        self.state.values[GuardianField.HOLDING] = 1
        threading.Thread(target=_tell_and_close_pipes, args=(tell,)).start()
        while self._still_needed(stopping):
            runaways = stopping.runaways()
            stopping.keep(lambda: self._still_needed(stopping) and stopping.runaways() == runaways)  # noqa: B023
            if stopping.runaways() != runaways:
                stopping.finish()
                stopping.tell_meanwhile(["blockrun: a stop that its guardian kept has failed.", *stopping.failures()])
        if live := stopping.live:
            stopping.tell_meanwhile(stop_report.queue_warnings(release(live, self.clock, self.operator).of(live)))
        stopping.tell_meanwhile(bring_up.leave(self.groups))
        for group in self.groups:
            group.driver.bus.close()

    def _open_ports(self) -> None:
        """Open each port as the dying run gives it up. An unplugged one is not waited for, as others must stop."""
        for port, sharing in by_port(self.groups).items():
            until = self.clock.now() + REOPENING
            while open_bus(self.ports[port], sharing, self.clock, self._heartbeat, or_failed=True).failed:
                if self.clock.now() > until or not is_plugged_in(self.ports[port]):
                    break
                self._heartbeat()
                time.sleep(POLL / 5)

    def _find_joints(self) -> None:
        """Learn from the shared state where each joint aimed, and from its device where it is now."""
        time.sleep(RESYNCHRONISING)
        noted = iter(self.state.values[GuardianField.JOINTS :].tolist())
        for group in self.groups:
            group.driver.driving = True
            group.driver.enabled = [None for _ in group.labels]
            shared = list(map(float, islice(noted, 2 * len(group.labels))))
            group.positions = shared[::2]
            group.firmest = [STOPS[int(index)] for index in shared[1::2]]
            group.soften_stops()
            needs_reading = any(group.stop_of(i).by == TORQUE for i in group.indices)
            group.sent = [Setpoint(POSITION, aim) for aim in group.positions]
            with suppress(Exception):  # the stop reports it
                read_fresh(group, group.timeout if needs_reading else REPLY_ALLOWANCE)

    def _still_needed(self, stopping: Stopping) -> bool:
        """Beat, and say whether a device is still heard and nobody has asked for its release."""
        self._heartbeat()
        received = max((max(group.received_at) for group in stopping.live), default=-float("inf"))
        return self.clock.now() - received < SWITCHED_OFF and not self.state.values[GuardianField.RELEASE]


def _tell_and_close_pipes(tell: Callable[[], None]) -> None:
    """Report, then let a program that reads the run's output see its end. It runs in a thread: a terminal may block."""
    tell()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        if not os.isatty(descriptor):
            os.dup2(nowhere, descriptor)
