"""The one way in which actuators stop, whatever the cause, in the control process and in the guardian alike."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from ...runtime.execute import Operator
from ...runtime.system import Clock
from ..buses import Bus
from ..driver import RELEASE, Setpoint
from ..rig import ServoGroup, reply_timeout
from . import stop_report
from .joint_stop import CONFIRMING, JointStop

# In seconds: how long a CAN bus gets to restart, and the longest that any stop is waited for.
RESTARTING, LONGEST = 3.0, 10.0
SLOWEST_ROUND = 0.01


class Stopping:
    """Sends the joints' stops and watches them. Each group's failure is its own: every other is still stopped."""

    def __init__(self, joints: Iterable[JointStop], clock: Clock, operator: Operator, watched: bool = True) -> None:
        self.clock = clock
        self.operator = operator
        self.watched = watched
        self.joints: dict[ServoGroup, list[JointStop]] = {}
        for joint in joints:
            self.joints.setdefault(joint.group, []).append(joint)
        self.errors: dict[ServoGroup, str] = {}
        self._sent: dict[ServoGroup, list[Setpoint]] = {}
        self._period = min([SLOWEST_ROUND, *(group.dt for group in self.joints)])
        self._began = clock.now()

    @property
    def live(self) -> list[ServoGroup]:
        """The groups that can be reached, and whose stop lasts only while it is sent."""
        return [
            group
            for group, joints in self.joints.items()
            if not group.driver.bus.failed and any(joint.stop.live for joint in joints)
        ]

    def of(self, groups: Iterable[ServoGroup]) -> list[JointStop]:
        return [joint for group in groups for joint in self.joints[group]]

    def runaways(self) -> list[JointStop]:
        return [joint for joint in self.of(self.joints) if joint.runaway]

    def take(self) -> None:
        """Send every stop at once, and go on until each is confirmed and its joint at rest, or it is clear why not."""
        for group in self.joints:
            with self._trying(group):
                self._halt(group)
        self.keep(lambda: self._unfinished() and self.clock.now() < self._began + 2 * CONFIRMING)
        if self._unfinished() and (late := [joint for joint in self.of(self.joints) if not joint.confirmed]):
            self.tell_meanwhile([stop_report.still_trying(late)])
        self.finish()

    def finish(self) -> None:
        """Go on until every stop has an outcome, or for LONGEST at most."""
        until = self.clock.now() + LONGEST
        self.keep(lambda: self._unfinished() and self.clock.now() < until)

    def keep(self, go_on: Callable[[], bool]) -> None:
        """Listen to every group and send what is due, in rounds, for as long as `go_on()`."""
        due = self.clock.now()
        while go_on():
            due = max(due + self._period, self.clock.now())
            self.clock.sleep_until(due)
            for group in self.joints:
                with self._trying(group):
                    self._round(group)

    def tell_meanwhile(self, lines: Sequence[str]) -> None:
        """Tell the operator from a thread, as a terminal may block while there are stops to send."""
        if lines:
            threading.Thread(target=tell_safely, args=(self.operator, lines)).start()

    def report(self) -> list[str]:
        return [line for joints in self.joints.values() for line in stop_report.outcomes(joints)]

    def failures(self, leave_out: Sequence[ServoGroup] = ()) -> list[str]:
        groups = [group for group in self.joints if group not in leave_out]
        lines = []
        for group in groups:
            lines += stop_report.failures(self.joints[group], self.errors.get(group, ""))
        return lines + stop_report.queue_warnings(self.of(groups))

    def _unfinished(self) -> bool:
        now = self.clock.now()
        for group, joints in self.joints.items():
            bus = group.driver.bus
            if not all(joint.is_in_force for joint in joints) and self._may_restart(bus, now):
                return True
            pending = (joint.is_confirming(now) or (self.watched and joint.is_settling(now)) for joint in joints)
            if not bus.failed and any(pending):
                return True
        return False

    def _may_restart(self, bus: Bus, now: float) -> bool:
        """Whether to wait for a CAN interface that may be bus-off. It may say so, or only fall silent."""
        if not bus.port.can or now - self._began > RESTARTING:
            return False
        if bus.failed:
            return bus.can_reopen()
        received = max(max(group.received_at) for group in self.joints if group.driver.bus is bus)
        return received <= self._began or now - received > CONFIRMING / 2

    def _round(self, group: ServoGroup) -> None:
        driver = group.driver
        if driver.bus.failed and self.clock.now() - self._began < RESTARTING:
            driver.bus.reopen()
        self._listen(group)
        now = self.clock.now()
        if group not in self._sent or any(joint.needs_sending(now) for joint in self.joints[group]):
            self._halt(group)
        elif driver.feedback == "replied":
            driver.ask()

    def _halt(self, group: ServoGroup) -> None:
        joints = self.joints[group]
        for joint in joints:
            joint.allow_for_silence(self.clock.now())
        setpoints = [joint.setpoint() for joint in joints]
        group.drop_samples()
        group.driver.halt(setpoints)
        self._sent[group] = setpoints
        self.errors.pop(group, None)
        for joint in joints:
            joint.sent = joint.stop

    def _listen(self, group: ServoGroup) -> None:
        driver, joints = group.driver, self.joints[group]
        if driver.feedback == "polled":
            driver.ask()
            driver.bus.wait(group.all_sampled, min(reply_timeout(group), group.dt))
        else:
            driver.bus.listen(0)
        confirming = group in self._sent and not all(joint.confirmed for joint in joints)
        halted = driver.halted(self._sent[group]) if confirming else [False] * len(joints)
        now = self.clock.now()
        group.collect(now)
        for joint, shown in zip(joints, halted, strict=True):
            joint.observe(now, shown)

    @contextmanager
    def _trying(self, group: ServoGroup) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.errors[group] = str(error).rstrip(".")


def tell_safely(operator: Operator, lines: Sequence[str]) -> None:
    """Tell the operator, whose own failure must not cut short what is left of a stop."""
    if lines:
        with suppress(Exception):
            operator.tell(lines)


def declared_stops(groups: Sequence[ServoGroup], clock: Clock) -> list[JointStop]:
    for group in groups:
        group.soften_stops()
    return [JointStop(group, i, clock.now()) for group in groups for i in group.indices]


def release(groups: Sequence[ServoGroup], clock: Clock, operator: Operator) -> Stopping:
    """Make these joints go limp. The operator has the loads in hand, so they are not watched."""
    for group in groups:
        group.stops = [RELEASE] * len(group.labels)
    stopping = Stopping(declared_stops(groups, clock), clock, operator, watched=False)
    stopping.take()
    return stopping
