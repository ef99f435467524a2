"""ODrives with firmware 0.6. Where their behaviour is unconfirmed, they do what is hardest on a host."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ..joints import clip
from ..links import Frame
from ..protocols.odrive import OdriveDrives, codec
from .firmware import Drive, Every, Firmware, Motor, Reply

DISARMED = 3  # as a procedure's result


class OdriveDevice:
    """One ODrive. Its inputs outlast idling and a change of mode. Only they feed its watchdog, even in idle.

    `detecting` is for how long it must hear frames before it takes part, as one with an automatic bit rate does.
    """

    def __init__(self, motor: Motor) -> None:
        self.settings = dict.fromkeys(codec.SETTINGS, 0.0) | {
            codec.LEAST_TORQUE: -math.inf,
            codec.MOST_TORQUE: math.inf,
            codec.SPEED_LIMIT: math.inf,
            codec.SPEED_TOLERANCE: 1.2,
            codec.POSITION_GAIN: motor.kp / motor.kd if motor.kd else 0.0,
            codec.VELOCITY_GAIN: motor.kd * math.tau,
            codec.CONTROL_MODE: codec.POSITION_CONTROL,
            codec.HEARTBEAT_MS: 100,
        }
        self.state = codec.IDLE
        self.errors = 0
        self.position = self.velocity = self.torque = self.fed_at = 0.0
        self.motor = motor
        self.detecting = 0.0
        self.first_frame_at = math.inf
        self.beat_at = -math.inf
        self.estimates = Every(codec.FACTORY_ESTIMATES)

    def obey(self, command: int, values: tuple, now: float) -> None:
        if command in (codec.INPUT_POSITION, codec.INPUT_VELOCITY, codec.INPUT_TORQUE):
            self.fed_at = now
        match command, values:
            case codec.INPUT_POSITION, (position, velocity, torque):
                self.position = position
                self.velocity = velocity / 1000
                self.torque = torque / 1000
            case codec.INPUT_VELOCITY, _:
                self.velocity, self.torque = values
            case codec.INPUT_TORQUE, _:
                (self.torque,) = values
            case codec.SET_MODE, (control, _) if control <= codec.POSITION_CONTROL:
                self.settings[codec.CONTROL_MODE] = control
            case codec.SET_STATE, (codec.IDLE | codec.CLOSED_LOOP as state,) if not self.errors:
                self.state = state
            case codec.CLEAR_ERRORS, _:
                self.errors = 0
            case codec.ESTOP, _:
                self.disarm(codec.ESTOP_REQUESTED)

    def detect_bit_rate(self, now: float) -> None:
        self.first_frame_at = min(self.first_frame_at, now)
        if now - self.first_frame_at >= self.detecting:
            self.detecting = 0.0

    def disarm(self, error: int) -> None:
        self.state = codec.IDLE
        self.errors |= error
        self.motor.drive = None

    def drive(self) -> Drive | None:
        if self.state != codec.CLOSED_LOOP:
            return None
        settings = self.settings
        position, velocity, _ = self.motor.sample
        mode = settings[codec.CONTROL_MODE]
        kd = settings[codec.VELOCITY_GAIN] / math.tau
        most_speed = settings[codec.SPEED_LIMIT] * math.tau
        limit = max(settings[codec.MOST_TORQUE], -settings[codec.LEAST_TORQUE])
        if mode < codec.VELOCITY_CONTROL:
            torque = self.torque
            if kd:
                torque = clip(torque, kd * (-most_speed - velocity), kd * (most_speed - velocity))
            return Drive(torque=torque, limit=limit)
        gain = settings[codec.POSITION_GAIN] if mode == codec.POSITION_CONTROL else 0.0
        goal = self.position * math.tau
        speed = self.velocity * math.tau
        wanted = speed + gain * (goal - position)
        if abs(wanted) > most_speed:
            gain = 0.0
            speed = math.copysign(most_speed, wanted)
        return Drive(goal, speed, gain * kd, kd, self.torque, limit)


class OdriveFirmware(Firmware):
    """ODrives with the build of the firmware that the rig's `endpoints` are for."""

    def __init__(self, driver: OdriveDrives, motors: Sequence[Motor], dt: float) -> None:
        super().__init__(driver, motors, dt)
        self.endpoints = driver.endpoints
        self.devices = [OdriveDevice(motor) for motor in motors]

    def receive(self, frame: Frame, now: float) -> Iterator[Reply]:
        addressed, command = codec.node_and_command(frame)
        for i, (node, device) in enumerate(zip(self.driver.ids, self.devices, strict=True)):
            device.detect_bit_rate(now)
            if device.detecting or frame.extended or addressed not in (node, codec.BROADCAST):
                continue
            if command == codec.RX_SDO:
                yield from self._access(i, frame.data)
            elif (values := codec.values_in(frame)) is not None and all(map(math.isfinite, values)):
                device.obey(command, values, now)
            elif not frame.data and command in (codec.VERSION, codec.ERRORS, codec.ESTIMATES, codec.TORQUES):
                yield self._report(i, command)
            self.motors[i].drive = device.drive()

    def cycle(self, now: float) -> Iterator[Reply]:
        for i, device in enumerate(self.devices):
            if device.detecting:
                continue
            settings = device.settings
            speed = abs(device.motor.sample[1]) / math.tau
            if device.state == codec.CLOSED_LOOP:
                if speed > settings[codec.SPEED_LIMIT] * settings[codec.SPEED_TOLERANCE]:
                    device.disarm(codec.OVERSPEED)
                device.motor.drive = device.drive()
            if settings[codec.WATCHDOG_ON] and now - device.fed_at > settings[codec.WATCHDOG_TIME]:
                device.disarm(codec.WATCHDOG_EXPIRED)
            if 0 < settings[codec.HEARTBEAT_MS] <= (now - device.beat_at) * 1000:
                device.beat_at = now
                yield self._report(i, codec.HEARTBEAT)
            if device.estimates.due(now):
                yield self._report(i, codec.ESTIMATES)

    def overload(self, device: int) -> None:
        self.devices[device].disarm(codec.MOTOR_TOO_HOT)

    def _access(self, i: int, data: bytes) -> Iterator[Reply]:
        if setting := self.endpoints.setting_in(data):
            name, value = setting
            settings = self.devices[i].settings
            if not data[0]:
                answer = data[: codec.SDO.size] + codec.SETTINGS[name].pack(settings[name])
                yield Reply(i, Frame(codec.can_id(self.driver.ids[i], codec.TX_SDO), answer))
            elif value is not None:
                settings[name] = value

    def _report(self, i: int, command: int) -> Reply:
        device = self.devices[i]
        position, velocity, torque = self.motors[i].sample
        values = {
            codec.VERSION: (2, *self.endpoints.hardware, *self.endpoints.firmware, 0),
            codec.HEARTBEAT: (device.errors, device.state, DISARMED if device.errors else 0, 0),
            codec.ERRORS: (0, device.errors),
            codec.ESTIMATES: (position / math.tau, velocity / math.tau),
            codec.TORQUES: (torque, torque),
        }
        return Reply(i, codec.encode(self.driver.ids[i], command, *values[command]))
