"""The driver of ODrive motor controllers with firmware 0.6, over CANSimple."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from ...buses import Bus
from ...driver import (
    DAMP,
    HOLD,
    MODES,
    POSITION,
    RELEASE,
    TORQUE,
    VELOCITY,
    Axis,
    Found,
    Refusal,
    Setpoint,
    Stop,
    Terms,
)
from ...joints import clip
from ...links import Frame, Port
from ..can_drives import CanDrives, can_address
from . import codec
from .codec import Endpoints

CONTROL = {POSITION: codec.POSITION_CONTROL, VELOCITY: codec.VELOCITY_CONTROL, TORQUE: codec.TORQUE_CONTROL}
# In seconds: the heartbeat's period in a run, and the wait for several heartbeats at the factory's rate.
HEARTBEAT, LISTENING = 0.02, 0.35
# A drive that finds the bit rate by itself is silent until it has heard frames, this far apart, for up to this long.
BEACON, DETECTING = 0.05, 3.0


def _addresses_of(node: int) -> tuple[str, ...]:
    return tuple(can_address(codec.can_id(node, command)) for command in range(codec.COMMANDS))


class OdriveDrives(CanDrives):
    """The driver of ODrives. They keep the torque limit, so a stop switches their watchdog off and needs no host."""

    speeds = (125_000, 250_000, 500_000, 1_000_000)
    stops = {mode: {HOLD: Stop(POSITION), DAMP: Stop(VELOCITY), RELEASE: Stop(RELEASE)} for mode in MODES}  # noqa: RUF012
    scans_silently = True
    answers_within = DETECTING
    left_behind = "keeps this run's gains and torque limit, and has no watchdog, until its power is cycled"
    shared = _addresses_of(codec.BROADCAST)

    def __init__(self, *common: Any, endpoints: Endpoints = codec.EMULATED) -> None:
        super().__init__(*common)
        self.endpoints = endpoints
        self._index = {node: i for i, node in enumerate(self.ids)}
        self._found: list[dict[str, float]] = [{} for _ in self.ids]  # the changed settings, as they were before

    def addresses(self) -> Collection[Hashable]:
        return [*(address for node in self.ids for address in _addresses_of(node)), *self.shared]

    def label(self, index: int) -> str:
        return f"node {self.ids[index]}"

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        empty, full = (self.port.frame_seconds(Frame(0, bytes(size))) for size in (0, 8))
        return len(self.ids) * (2 * empty + (2 + driven + dt / HEARTBEAT + dt / codec.FACTORY_ESTIMATES) * full)

    def decode(self, frame: Frame) -> None:
        node, command = codec.node_and_command(frame)
        i = self._index.get(node)
        if i is None or frame.extended:
            return
        answers = self.answers[i]
        if command == codec.TX_SDO and (setting := self.endpoints.setting_in(frame.data)):
            answers[setting[0]] = setting[1]
        elif values := codec.values_in(frame):
            answers[command] = values
            if command == codec.ESTIMATES:
                # `inspect` makes sure that torques come, and no sample is trusted before that.
                effort = answers[codec.TORQUES][1] if codec.TORQUES in answers else 0.0
                self.samples[i] = self.latest[i] = values[0] * math.tau, values[1] * math.tau, effort
            elif command == codec.HEARTBEAT:
                errors, state, *_ = values
                latch = errors & codec.WATCHDOG_EXPIRED
                self.note_state(i, state == codec.CLOSED_LOOP, codec.show_errors(errors ^ latch), bool(latch))

    def ask(self) -> None:
        for node in self.ids:
            self.send(codec.poll(node, codec.TORQUES), codec.poll(node, codec.ESTIMATES))

    def inspect(self) -> None:
        update = "CANSimple differs in other versions: install firmware 0.6."
        for i, version in enumerate(self._poll(codec.VERSION, f"does not tell its version. {update}")):
            if version[4:6] != (0, 6):
                raise Refusal(i, f"has firmware {_dotted(version[4:7])}. {update}")
        self._poll(codec.TORQUES, "does not tell its torque. Update its firmware to the newest 0.6.")
        self._await_heartbeats()

    def clear_faults(self) -> None:
        self.send(*(codec.encode(self.ids[i], codec.CLEAR_ERRORS, 0) for i in self.faulted()))
        self._poll(codec.ERRORS, "does not tell its errors. Check the wiring.")
        self._await_heartbeats()

    def configure(self) -> None:
        super().configure()
        for i in self.indices:
            self._check_build(i)
            if (state := self.answers[i][codec.HEARTBEAT][1]) not in (codec.IDLE, codec.CLOSED_LOOP):
                raise Refusal(i, f"is busy in state {state}, perhaps calibrating. Wait until it is idle.")
        read = {name: self._read(name) for name in codec.SETTINGS}
        stored = [{name: values[i] for name, values in read.items()} for i in self.indices]
        for i, settings in enumerate(stored):
            self._check_settings(i, settings)
        for i, settings in enumerate(stored):
            self._set_up(i, settings)

    def command(self, setpoints: Sequence[Setpoint]) -> None:
        self.send(*map(_frame, self.ids, setpoints))

    def command_with(self, setpoints: Sequence[Setpoint], terms: Sequence[Terms]) -> None:
        for node, (_, goal), each in zip(self.ids, setpoints, terms, strict=True):
            ahead = _thousandths(each.speed / math.tau), _thousandths(each.feedforward)
            self.send(codec.encode(node, codec.INPUT_POSITION, goal / math.tau, *ahead))

    def enable(self, setpoints: Sequence[Setpoint]) -> None:
        self.starting = [True] * len(self.ids)
        failure = f"does not change to {self.mode} mode. Check that no other program commands it."
        self.request(
            codec.CONTROL_MODE,
            lambda i: self._change_mode(i, setpoints[i]),
            failure,
            lambda _, mode: mode == CONTROL[self.mode],
        )
        switched_on = dict.fromkeys(self.indices, True)
        self._write(codec.WATCHDOG_ON, switched_on, lambda i: [_frame(self.ids[i], setpoints[i])])
        for i in self._only_timed_out(self.indices):
            self.send(_frame(self.ids[i], setpoints[i]), codec.encode(self.ids[i], codec.CLEAR_ERRORS, 0))
            self.enabled[i] = False
            self.starting[i] = True
        for node, enabled in zip(self.ids, self.enabled, strict=True):
            if not enabled:  # asking again would restart the loop of one that holds a load
                self.send(codec.encode(node, codec.SET_STATE, codec.CLOSED_LOOP))

    def halt(self, setpoints: Sequence[Setpoint]) -> None:
        for i, (node, setpoint, answers) in enumerate(zip(self.ids, setpoints, self.answers, strict=True)):
            if setpoint.kind == RELEASE or answers.get(codec.CONTROL_MODE) == CONTROL[setpoint.kind]:
                self.send(_frame(node, setpoint))
            else:
                self.send(*self._change_mode(i, setpoint))
            if setpoint.kind != RELEASE and answers.get(codec.WATCHDOG_ON) is not False:
                self.send(*self._set(i, codec.WATCHDOG_ON, False))

    def halted(self, setpoints: Sequence[Setpoint]) -> list[bool]:
        return [
            enabled is False
            if kind == RELEASE
            else bool(enabled)
            and (answers.get(codec.CONTROL_MODE), answers.get(codec.WATCHDOG_ON)) == (CONTROL[kind], False)
            for (kind, _), enabled, answers in zip(setpoints, self.enabled, self.answers, strict=True)
        ]

    def leave(self) -> None:
        """Give an idle drive all its settings back, and one that holds only its speed limit, for the next run."""
        refusals = []
        for i in self.indices:
            try:
                self._restore(i)
            except Refusal as refusal:
                refusals.append(refusal)
        if refusals:
            cure = "Cycle its power before you use or save its configuration."
            raise Refusal(refusals[0].index, f"may still have this run's settings. {cure}")

    @classmethod
    def scan(cls, port: Port) -> list[Found]:
        """List the drives by only listening, for heartbeats and the estimates that they send by themselves."""
        nodes = range(codec.BROADCAST)
        driver = cls(port, nodes, POSITION, [Axis()] * len(nodes), 0.0)
        with Bus(port, [driver]) as bus:
            bus.listen(LISTENING)
        return [
            Found(node, "ODrive", sample[0] if sample else None, remark=fault)
            for node, answers, sample, fault in zip(nodes, driver.answers, driver.latest, driver.faults, strict=True)
            if codec.HEARTBEAT in answers and codec.IDLE <= answers[codec.HEARTBEAT][1] < 16
        ]

    @classmethod
    def wake(cls, port: Port) -> list[Found]:
        """Like `scan`, for drives that must first hear frames to find the bit rate."""
        with Bus(port, []) as bus:
            for _ in range(round(DETECTING / BEACON)):
                bus.send(codec.poll(codec.BROADCAST, codec.VERSION))
                bus.listen(BEACON)
        return cls.scan(port)

    def _set_up(self, i: int, stored: dict[str, float]) -> None:
        changes = self._settings(self.axes[i], stored)
        self._found[i] = {name: stored[name] for name in (*changes, codec.WATCHDOG_ON)}
        for name, value in changes.items():
            self._write(name, {i: value})
        settings = stored | changes
        if settings[codec.VELOCITY_GAIN] and not settings[codec.INTEGRATOR_GAIN]:
            at_rest = settings[codec.VELOCITY_GAIN] * settings[codec.SPEED_LIMIT]
            self.effort_limits[i] = min(self.axes[i].max_effort, at_rest)

    def _settings(self, axis: Axis, stored: Mapping[str, float]) -> dict[str, float]:
        """What a run changes, in an order in which no step can trip a drive that is moving."""
        settings = {
            codec.MOST_TORQUE: axis.max_effort,
            codec.LEAST_TORQUE: -axis.max_effort,
            codec.WATCHDOG_TIME: self.watchdog,
            codec.HEARTBEAT_MS: round(HEARTBEAT * 1000),
        }
        if not math.isnan(axis.kd):
            settings |= {codec.VELOCITY_GAIN: axis.kd * math.tau, codec.INTEGRATOR_GAIN: 0.0}
        if not math.isnan(axis.kp):
            settings[codec.POSITION_GAIN] = axis.kp / axis.kd
        if gain := settings.get(codec.VELOCITY_GAIN, stored[codec.VELOCITY_GAIN]):
            # Its torque is the gain times what the speed lacks of the limit, so a lower limit would drop a load.
            limit = axis.max_speed / math.tau + axis.max_effort / gain
            if limit < stored[codec.SPEED_LIMIT]:
                # A load may rightly drive it faster, so the speed at which it goes limp stays as it was.
                settings[codec.SPEED_TOLERANCE] = stored[codec.SPEED_TOLERANCE] * stored[codec.SPEED_LIMIT] / limit
                settings[codec.SPEED_LIMIT] = limit
        return settings

    def _restore(self, i: int) -> None:
        found = self._found[i]
        idle = self.enabled[i] is False
        for name in reversed(found):
            if idle or name in (codec.SPEED_LIMIT, codec.SPEED_TOLERANCE):
                self._write(name, {i: found[name]})
        if found and idle and self.driving and self._only_timed_out([i]):  # it ran on after the release
            self.send(codec.encode(self.ids[i], codec.CLEAR_ERRORS, 0))

    def _only_timed_out(self, among: Sequence[int]) -> list[int]:
        """The drives whose one error is that their watchdog ran out."""
        errors = self._poll(codec.ERRORS, "does not tell its errors. Check the wiring.", among)
        return [i for i, (active, why) in zip(among, errors, strict=True) if active | why == codec.WATCHDOG_EXPIRED]

    def _check_settings(self, i: int, stored: Mapping[str, float]) -> None:
        limit = stored[codec.SPEED_LIMIT]
        needed = self.axes[i].max_speed / math.tau
        if limit < needed:
            found = f"has a vel_limit of {limit:.4g} turn/s, past which it goes limp, and a max_speed of {needed:.4g}"
            raise Refusal(i, f"{found}. Raise {codec.SPEED_LIMIT}, or lower max_speed.")
        if stored[codec.CIRCULAR]:
            raise Refusal(i, f"wraps its setpoints. Switch {codec.CIRCULAR} off.")

    def _check_build(self, i: int) -> None:
        version = self.answers[i][codec.VERSION]
        hardware, firmware, _ = self.endpoints
        if version[1:7] != (*hardware, *firmware):
            given = f"`endpoints` is for {_dotted(hardware)} with {_dotted(firmware)}"
            if self.endpoints == codec.EMULATED:
                given = "its watchdog and torque limit cannot be set without the numbers of its settings"
            found = f"is hardware {_dotted(version[1:4])} with firmware {_dotted(version[4:7])}, and {given}"
            raise Refusal(i, f"{found}. Download that build's flat_endpoints.json, and name it in `endpoints`.")

    def _await_heartbeats(self) -> None:
        for answers in self.answers:
            answers.pop(codec.HEARTBEAT, None)
        self.bus.wait(lambda: all(codec.HEARTBEAT in answers for answers in self.answers), LISTENING)
        for i, answers in enumerate(self.answers):
            if codec.HEARTBEAT not in answers:
                raise Refusal(i, f"sends no heartbeat. Set {codec.HEARTBEAT_MS} to 100.")

    def _change_mode(self, i: int, setpoint: Setpoint) -> list[Frame]:
        """A change of mode between two copies of the setpoint, as the new mode may take up an old one or reset it."""
        node = self.ids[i]
        frame = _frame(node, setpoint)
        change = codec.encode(node, codec.SET_MODE, CONTROL[setpoint.kind], codec.PASSTHROUGH)
        return [frame, change, frame, self.endpoints.access(node, codec.CONTROL_MODE)]

    def _poll(self, command: int, failure: str, among: Iterable[int] | None = None) -> list[tuple]:
        return self.request(command, lambda i: [codec.poll(self.ids[i], command)], failure, among=among)

    def _read(self, name: str) -> list[float]:
        failure = f"does not tell {name}. Update its firmware to the newest 0.6."
        return self.request(
            name, lambda i: [self.endpoints.access(self.ids[i], name)], failure, lambda _, value: value is not None
        )

    def _set(self, i: int, name: str, value: float) -> list[Frame]:
        return [self.endpoints.access(self.ids[i], name, value), self.endpoints.access(self.ids[i], name)]

    def _write(
        self, name: str, values: Mapping[int, float], before: Callable[[int], list[Frame]] = lambda _: []
    ) -> None:
        self.request(
            name,
            lambda i: [*before(i), *self._set(i, name, values[i])],
            f"does not take a new {name}. Check that no other program commands it.",
            lambda i, stored: stored is not None and math.isclose(stored, values[i], rel_tol=1e-6),
            values,
        )


def _frame(node: int, setpoint: Setpoint) -> Frame:
    kind, value = setpoint
    if kind == POSITION:
        return codec.encode(node, codec.INPUT_POSITION, value / math.tau, 0, 0)
    if kind == VELOCITY:
        return codec.encode(node, codec.INPUT_VELOCITY, value / math.tau, 0.0)
    if kind == TORQUE:
        return codec.encode(node, codec.INPUT_TORQUE, value)
    return codec.encode(node, codec.SET_STATE, codec.IDLE)


def _thousandths(value: float) -> int:
    """A value that is fed forward, as far as its 16 bits reach."""
    return round(clip(1000 * value, -0x7FFF, 0x7FFF))


def _dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))
