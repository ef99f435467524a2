"""Nudges one joint at a time, gently, to catch a wrong sign before a controller is let loose on it.

The machine can tell only whether a joint's feedback follows its command. A `sign` turns both round together, so
whether the joint moved the way that the graph means is for the operator to say.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from contextlib import suppress

from ...runtime import Fault, Invalid
from ..driver import POSITION, TORQUE
from ..joints import clip
from ..rig import ServoGroup, read_fresh
from .rig_hardware import RigHardware

NUDGE = math.radians(3)
SECONDS = 1.0
# The most that a nudge asks for, as a share of the joint's max_effort or max_speed.
GENTLE = 0.2


class DirectionCheck:
    """Nudges each driven joint, and gathers a line about each in `verdicts`. With `ask`, the operator watches."""

    def __init__(self, hardware: RigHardware, ask: bool, interrupted: Callable[[], bool]) -> None:
        self.hardware = hardware
        self.ask = ask
        self.interrupted = interrupted
        self.period = min(group.dt for group in hardware.driven)
        self.verdicts: list[str] = []
        self.rests: dict[ServoGroup, list[float]] = {}

    def run(self) -> bool:
        """Whether every joint is right. One whose feedback opposes its command ends it, as it cannot be held."""
        self.due = self.hardware.start(self.interrupted)
        if self.interrupted():  # some may not be enabled, and no stop would follow a command to those
            return False
        self.rests = {group: [group.position(i) for i in group.indices] for group in self.hardware.driven}
        right = True
        for group, rests in self.rests.items():
            for i, (label, limits) in enumerate(zip(group.labels, group.limits, strict=True)):
                name = f"{group.name}.{label}"
                way = 1 if limits.max - rests[i] > min(2 * NUDGE, rests[i] - limits.min) else -1
                if self.ask:
                    self._wait_for(f"Watch {name}. Move it now?")
                moved = self._nudge(group, i, way)
                if self.interrupted():
                    return False
                if moved < -NUDGE / 3:
                    cure = "Check that it was supported, and how its motor and encoder are wired and set up."
                    self.verdicts.append(f"{name}: WRONG. Its position went against the command. {cure}")
                    return False
                verdict = self._verdict(name, moved, "positive" if way > 0 else "negative")
                self.verdicts.append(f"{name}: {verdict}")
                right &= verdict.startswith("ok")
        return right

    def _verdict(self, name: str, moved: float, direction: str) -> str:
        if moved < NUDGE / 3:
            return "UNKNOWN. It hardly moved. Free it, and take its load off."
        if self.ask and not self._wait_for(f"Did {name} move in its {direction} direction?", needed=False):
            return "WRONG. Turn its `sign` round, and check its offset."
        return f"ok. It moved {math.degrees(moved):.1f} deg in the direction that it counts as {direction}."

    def _nudge(self, group: ServoGroup, i: int, way: int) -> float:
        """Move a joint a little, and return how far it went with the command."""
        start = group.position(i)
        mode = group.driver.mode
        _, _, speed, effort = group.limits[i]
        full = {POSITION: NUDGE, TORQUE: GENTLE * effort}.get(mode, GENTLE * speed)
        moved = 0.0
        ticks = math.ceil(max(SECONDS, NUDGE / speed) / self.period)
        for tick in range(1, ticks + 1):
            self._tick((group, i), way * full * tick / ticks + (self.rests[group][i] if mode == POSITION else 0))
            moved = way * (group.position(i) - start)
            if self.interrupted() or moved < -NUDGE / 2 or (mode != POSITION and moved > NUDGE * 2 / 3):
                break
        self.rests[group][i] = self.rests[group][i] + way * NUDGE if mode == POSITION else group.position(i)
        return moved

    def _tick(self, nudged: tuple[ServoGroup, int] | None = None, command: float = 0.0) -> None:
        clock = self.hardware.clock
        self.due = max(self.due + self.period, clock.now())
        clock.sleep_until(self.due)
        for group in self.rests:
            if group.driver.feedback == "polled":
                read_fresh(group)
            else:
                group.driver.bus.listen(0)
                group.collect(clock.now())
            if trouble := group.trouble(clock.now()):
                raise Fault(f"{trouble}.")
            for i in group.indices:
                if abs(group.position(i) - self.rests[group][i]) > 5 * NUDGE or group.outside(i):
                    raise Fault(f"{group.named([i])} moved too far. Support it, and check its sign and wiring.")
            commands = (command if (group, i) == nudged else self._rest(group, i) for i in group.indices)
            group.send(group.setpoints(commands))
        if self.hardware.guardian:
            self.hardware.guardian.note_aims()

    def _rest(self, group: ServoGroup, i: int) -> float:
        """The command for a joint that is not nudged. In torque mode it is held gently, if the rig has gains."""
        mode, axis = group.driver.mode, group.driver.axes[i]
        if mode != TORQUE or math.isnan(axis.kp + axis.kd):
            return self.rests[group][i] if mode == POSITION else 0.0
        position, velocity, _ = group.readings[i] or (0, 0, 0)
        torque = (axis.kp * (self.rests[group][i] - position) - axis.kd * velocity) * group.scales[i] ** 2
        most = GENTLE * group.limits[i].max_effort
        return clip(torque, -most, most)

    def _wait_for(self, question: str, needed: bool = True) -> bool:
        """Ask the operator, while commands go on. If a yes is `needed`, a no ends the check."""
        answers = list[bool]()
        over = threading.Event()

        def listen() -> None:
            with suppress(Invalid):
                answers.append(self.hardware.operator.confirm(question, over.is_set))

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        try:
            while listener.is_alive() and not self.interrupted():
                self._tick()
        finally:
            over.set()
        if not answers or (needed and not answers[0]):
            raise Fault("the check was called off.")
        return answers[0]
