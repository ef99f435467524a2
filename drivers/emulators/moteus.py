"""moteus controllers with the factory's watchdog and limits. They answer with their state from before the command."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ..joints import clip
from ..links import FD_LENGTHS, Frame
from ..protocols.moteus import MoteusDrives, codec
from .firmware import Drive, Firmware, Motor, Reply

DEFAULT_TIMEOUT, TIMEOUT_TORQUE, DEFAULT_ACCELERATION = 0.1, 5.0, 50.0
# In turns a second: a slower shaft is captured as at rest.
CAPTURED_AS_ZERO = 0.05
VOLTS, CELSIUS = 24.0, 30.0
UNKNOWN_REGISTER = 1
# What one step of an 8, 16 or 32 bit integer stands for.
STEPS = {
    **dict.fromkeys((codec.POSITION, codec.GOAL_POSITION), (0.01, 1e-4, 1e-5)),
    **dict.fromkeys((codec.CONTROL_POSITION, codec.POSITION_ERROR), (0.01, 1e-4, 1e-5)),
    **dict.fromkeys((codec.VELOCITY, codec.GOAL_VELOCITY, codec.VELOCITY_LIMIT), (0.1, 2.5e-4, 1e-5)),
    **dict.fromkeys((codec.TORQUE, codec.FEEDFORWARD, codec.MAX_TORQUE), (0.5, 0.01, 0.001)),
    **dict.fromkeys((codec.KP_SCALE, codec.KD_SCALE, codec.INTEGRAL_SCALE), (1 / 127, 1 / 32767, 1 / (2**31 - 1))),
    codec.ACCELERATION_LIMIT: (0.05, 0.001, 1e-5),
    codec.VOLTAGE: (0.5, 0.1, 0.001),
    codec.TEMPERATURE: (1, 0.1, 0.001),
    codec.TIMEOUT: (0.01, 0.001, 1e-6),
}
DEFAULTS = {
    **dict.fromkeys((codec.GOAL_POSITION, codec.GOAL_VELOCITY, codec.FEEDFORWARD, codec.TIMEOUT), 0.0),
    **dict.fromkeys((codec.KP_SCALE, codec.KD_SCALE, codec.INTEGRAL_SCALE), 1.0),
    **dict.fromkeys((codec.MAX_TORQUE, codec.VELOCITY_LIMIT, codec.ACCELERATION_LIMIT), math.nan),
}


class Trajectory:
    """The control position and velocity, in turns. The drive's loop follows these, and they follow the commands.

    They are taken from the shaft only as the mode changes, or on a recapture. `goal` is NaN when there is none.
    """

    def __init__(self) -> None:
        self.position = self.velocity = self.goal = math.nan

    def capture(self, motor: Motor) -> None:
        self.position = motor.sample[0] / math.tau
        velocity = motor.sample[1] / math.tau
        self.velocity = velocity if abs(velocity) >= CAPTURED_AS_ZERO else 0.0

    def advance(self, seconds: float, velocity: float, most_speed: float, acceleration: float) -> None:
        if most_speed == acceleration == math.inf:
            self.position = _finite(self.goal, self.position)
            self.velocity = velocity
            self.goal = math.nan
        elif seconds:
            gap = _finite(self.goal - self.position, 0.0)
            change = acceleration * seconds
            closing = abs(gap) / seconds
            if closing > change:  # no faster than it can still brake from
                closing = math.sqrt(2 * acceleration * abs(gap) + change**2 / 4) - change / 2
            wanted = clip(velocity + math.copysign(closing, gap), -most_speed, most_speed)
            self.velocity = clip(wanted, self.velocity - change, self.velocity + change)
        self.position += self.velocity * seconds
        self.goal += velocity * seconds

    def keep_within(self, low: float, high: float) -> None:
        if not low <= self.position <= high:
            self.position = clip(self.position, low, high)
            self.velocity = 0.0


class MoteusDevice:
    """One controller. Its console tells its `settings`. Without `can_recapture` its firmware is from before 2024."""

    def __init__(self, motor: Motor) -> None:
        self.motor = motor
        self.mode = codec.STOPPED
        self.fault = 0
        self.command = dict(DEFAULTS)
        self.settings = {
            **{name: getattr(motor, gain) * math.tau for gain, name in codec.GAIN_SETTINGS.items()},
            **dict.fromkeys((*codec.BOUND_SETTINGS.values(), codec.STORED_SPEED), math.nan),
            codec.STORED_ACCELERATION: DEFAULT_ACCELERATION,
            codec.BACK_EMF_FEEDFORWARD: 0.0,
        }
        self.control = Trajectory()
        self.can_recapture = True
        self.now = self.fed_at = 0.0
        self.typed = self.printed = b""

    def serve(self, data: bytes, now: float) -> bytes:
        """Act on a frame, and give the answer."""
        answer = b""
        mode = None
        command = self.command
        self.run(now)
        for operation, kind, first, content in codec.subframes(data):
            if operation == codec.WRITE:
                for register, value in enumerate(content, first):
                    if register == codec.MODE:
                        mode = value
                        command = dict(DEFAULTS)
                    elif register == codec.RECAPTURE and self.can_recapture:
                        self.control.capture(self.motor)
                    elif register == codec.RECAPTURE:
                        answer += bytes([codec.WRITE_ERROR, *codec.varint(register), UNKNOWN_REGISTER])
                    elif register in DEFAULTS and mode is not None:
                        command[register] = _from_wire(register, kind, value)
            elif operation == codec.READ:
                answer += self._read(kind, content, command)
            elif operation == codec.TO_CONSOLE:
                self._type(bytes(content))
            elif operation == codec.POLL_CONSOLE:
                text = self.printed[: len(content)]
                self.printed = self.printed[len(content) :]
                answer += codec.console(codec.FROM_CONSOLE, text)
        if mode is not None:
            self.command = command
            self._obey(mode, now)
        return answer

    def run(self, now: float) -> None:
        command, motor = self.command, self.motor
        timeout = command[codec.TIMEOUT] or DEFAULT_TIMEOUT
        if self.mode in (codec.POSITION_MODE, codec.ZERO_VELOCITY) and now - self.fed_at > timeout:
            self.mode = codec.TIMED_OUT
        velocity, torque, kp_scale, kd_scale = (
            _finite(command[register], 0.0)
            for register in (codec.GOAL_VELOCITY, codec.FEEDFORWARD, codec.KP_SCALE, codec.KD_SCALE)
        )
        seconds = max(now - self.now, 0.0)
        self.now = now
        control = self.control
        if self.mode == codec.POSITION_MODE:
            most_speed = self._limit(codec.VELOCITY_LIMIT, codec.STORED_SPEED)
            acceleration = self._limit(codec.ACCELERATION_LIMIT, codec.STORED_ACCELERATION)
            control.advance(seconds, velocity, most_speed, acceleration)
            control.keep_within(*self._bounds())
            gains = (motor.kp * kp_scale, motor.kd * kd_scale)
            limit = _finite(command[codec.MAX_TORQUE], math.inf)
            motor.drive = Drive(control.position * math.tau, control.velocity * math.tau, *gains, torque, limit)
        else:
            motor.drive = None if self.mode <= codec.FAULTED else Drive(kd=motor.kd, limit=TIMEOUT_TORQUE)

    def _limit(self, register: int, setting: str) -> float:
        limit = _finite(self.command[register], self.settings[setting])
        return limit if limit >= 0 else math.inf

    def _bounds(self) -> tuple[float, float]:
        low, high = (self.settings[name] for name in codec.BOUND_SETTINGS.values())
        return _finite(low, -math.inf), _finite(high, math.inf)

    def _obey(self, mode: float, now: float) -> None:
        if mode == codec.STOPPED:
            self.mode = codec.STOPPED
            self.fault = 0
        elif mode in (codec.POSITION_MODE, codec.ZERO_VELOCITY) and self.mode not in (codec.FAULTED, codec.TIMED_OUT):
            if mode != self.mode:
                self._enter(int(mode))
            self.control.goal = _finite(self.command[codec.GOAL_POSITION], math.nan)
            self.fed_at = now
        self.run(now)

    def _enter(self, mode: int) -> None:
        self.mode = mode
        low, high = self._bounds()
        self.control.capture(self.motor)
        if mode == codec.POSITION_MODE and not low <= self.control.position <= high:
            self.mode = codec.FAULTED
            self.fault = codec.STARTED_OUTSIDE

    def _read(self, kind: int, registers: Sequence[int], command: dict[int, float]) -> bytes:
        position, velocity, torque = self.motor.sample
        values = command | {
            codec.MODE: self.mode,
            codec.POSITION: position / math.tau,
            codec.VELOCITY: velocity / math.tau,
            codec.TORQUE: torque,
            codec.VOLTAGE: VOLTS,
            codec.TEMPERATURE: CELSIUS,
            codec.FAULT: self.fault,
            codec.CONTROL_POSITION: self.control.position,
            codec.POSITION_ERROR: position / math.tau - self.control.position,
        }
        for register in registers:
            if register not in values:
                return bytes([codec.READ_ERROR, *codec.varint(register), UNKNOWN_REGISTER])
        content = [_to_wire(register, kind, values[register]) for register in registers]
        return codec.subframe(codec.REPLY, kind, registers[0], content) if content else b""

    def _type(self, text: bytes) -> None:
        *lines, self.typed = (self.typed[-200:] + text).split(b"\n")
        stored = {f"conf get {name}".encode(): value for name, value in self.settings.items()}
        for line in lines:
            answer = f"{stored[line]:f}" if line in stored else "ERR unknown command"
            self.printed = self.printed[-200:] + f"{answer}\r\n".encode()


class MoteusFirmware(Firmware):
    """The moteus controllers of one block."""

    def __init__(self, driver: MoteusDrives, motors: Sequence[Motor], dt: float) -> None:
        super().__init__(driver, motors, dt)
        self.devices = [MoteusDevice(motor) for motor in motors]

    def receive(self, frame: Frame, now: float) -> Iterator[Reply]:
        for i, (number, device) in enumerate(zip(self.driver.ids, self.devices, strict=True)):
            if frame.id & 0xFFFF00FF in (number, codec.BROADCAST):
                answer = device.serve(frame.data, now)[: FD_LENGTHS[-1]]
                if answer and frame.id & codec.WANTS_REPLY:
                    yield Reply(i, codec.frame(number << 8 | frame.id >> 8 & 0x7F, answer))

    def cycle(self, now: float) -> Sequence[Reply]:
        for device in self.devices:
            device.run(now)
        return ()

    def overload(self, device: int) -> None:
        self.devices[device].mode = codec.FAULTED
        self.devices[device].fault = codec.TOO_HOT
        self.motors[device].drive = None


def _finite(value: float, otherwise: float) -> float:
    return value if math.isfinite(value) else otherwise


def _most(kind: int) -> int:
    """The greatest integer of a kind. The one below its negative stands for NaN."""
    return 2 ** (8 * codec.FORMATS[kind][1] - 1) - 1


def _from_wire(register: int, kind: int, value: float) -> float:
    if kind == codec.FLOAT:
        return value
    return math.nan if value < -_most(kind) else value * STEPS[register][kind // 4]


def _to_wire(register: int, kind: int, value: float) -> float:
    if kind == codec.FLOAT:
        return value
    step = STEPS[register][kind // 4] if register in STEPS else 1
    return -_most(kind) - 1 if math.isnan(value) else round(clip(value / step, -_most(kind), _most(kind)))
