"""The driver of mjbots moteus controllers, over CAN FD."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Hashable, Sequence

from ...buses import Bus
from ...driver import (
    DAMP,
    HOLD,
    MODES,
    POSITION,
    RELEASE,
    STAY,
    TORQUE,
    VELOCITY,
    Axis,
    Found,
    Refusal,
    Setpoint,
    Stop,
    Terms,
)
from ...joints import RACING, easing, measurable
from ...links import LAST_STANDARD_ID, Frame, Port
from ..can_drives import RETRY, TRIES, CanDrives, can_address
from . import codec
from .codec import FLOAT
from .commands import Commands, StoredSettings, feeding_forward, softening

IDS = range(1, codec.BROADCAST)
DATA_BITRATE = 5_000_000
# How far a stored gain may be from the rig's, as a share of it.
GAIN_TOLERANCE = 0.02
# In turns: how far a bound may be inside the joint's range, by rounding, and how far outside it one is advised.
BOUND_TOLERANCE, BOUND_ROOM = 1e-4, 0.02
# A drive whose control position is this near its shaft, in rad, holds it there.
HOLDING = math.radians(1)
# Each recapture lets a load sink a little, so a drive that does not answer gets only this many.
BLIND_RECAPTURES = 3
# Only a command that recaptures reads this, so an answer with it shows that the drive has.
_RECEIPT = codec.head(codec.READ, FLOAT, codec.POSITION_ERROR, 1)
_NUMBER_LINE = re.compile(rb"(?:^|\n)(-?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))\r?\n$", re.IGNORECASE)
_CONSOLE = "console"
_OLD_FIRMWARE = "firmware from before 2024-01-06, which cannot hold safely and needs an update"


class MoteusPort(Port):
    """A port with the sample point that moteus controllers need."""

    sample_point = 66.6


class MoteusDrives(CanDrives):
    """The driver of moteus controllers.

    Each command carries the limits and the watchdog's time. A stop carries no time, so it needs no host.

    A drive's loop follows a control position of its own, which travels to each goal within the trajectory limits. While
    the kp scale is 0 it drifts from the shaft. It is recaptured before the gain returns, and before it reaches a bound,
    where the drive would take the velocity as 0. When a shaft chases it the kp scale is lowered instead, as a recapture
    would drop the torque that carries a load.
    """

    feedback = "replied"
    speeds = (1_000_000,)
    stops = {mode: {HOLD: Stop(POSITION), DAMP: Stop(VELOCITY), RELEASE: Stop(RELEASE)} for mode in MODES}  # noqa: RUF012
    unheard_stops = dict.fromkeys(MODES, Stop(STAY))
    shared = tuple(can_address(source << 8 | codec.BROADCAST) for source in range(8))

    def __init__(self, port: Port, ids: Sequence[int], mode: str, axes: Sequence[Axis], watchdog: float) -> None:
        super().__init__(MoteusPort(*port), ids, mode, axes, watchdog)
        self._index = {number << 8: i for i, number in enumerate(ids)}
        self._commands = [Commands(axis, watchdog, StoredSettings()) for axis in axes]
        self._adrift = [mode != POSITION] * len(ids)  # whether its control position may be far from its shaft
        self._held_at = [math.nan] * len(ids)  # the goal of its last stop
        self._chasing = [False] * len(ids)  # whether its shaft races towards its control position
        self._unanswered = [0] * len(ids)  # recaptures, since it was last heard

    def addresses(self) -> Collection[Hashable]:
        """The ids of the replies, and every id that ends in a drive's own, as the drive obeys all of those."""
        obeyed = (source << 8 | number for number in self.ids for source in (*range(8), codec.WANTS_REPLY >> 8))
        return [*(can_address(number, number > LAST_STANDARD_ID) for number in (*obeyed, *self._index)), *self.shared]

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        sent = self._commands[0].running[self.mode].fill(0.0) if driven else codec.QUERY
        sent += feeding_forward(0.0, 0.0, 1.0, 1.0) if self.inputs else b""
        answered = 32 if driven and self.mode == VELOCITY else 24
        frames = codec.frame(codec.WANTS_REPLY, sent), codec.frame(max(self._index), bytes(answered))
        return len(self.ids) * sum(map(self.port.frame_seconds, frames))

    def decode(self, frame: Frame) -> None:
        if (i := self._index.get(frame.id)) is None:
            return
        answers = self.answers[i]
        found = dict[int, float]()
        for operation, kind, first, content in codec.subframes(frame.data):
            # A quantity in whole numbers answers some other program's query.
            if operation == codec.REPLY and (kind == FLOAT) == (first not in (codec.MODE, codec.VOLTAGE)):
                found.update(enumerate(content, first))
            elif operation == codec.FROM_CONSOLE:
                answers[_CONSOLE] = bytes(content)
            elif operation == codec.WRITE_ERROR and first == codec.RECAPTURE:
                answers[codec.RECAPTURE] = _OLD_FIRMWARE
        try:
            sample = found[codec.POSITION] * math.tau, found[codec.VELOCITY] * math.tau, found[codec.TORQUE]
            mode = found[codec.MODE]
            code = int(found[codec.FAULT])
        except (KeyError, ValueError, OverflowError):
            return
        self.samples[i] = self.latest[i] = sample
        answers[codec.MODE] = mode
        answers[codec.TIMEOUT] = found.get(codec.TIMEOUT, 0.0)
        answers[codec.CONTROL_POSITION] = found.get(codec.CONTROL_POSITION, math.nan) * math.tau
        self._unanswered[i] = 0
        if codec.POSITION_ERROR in found:
            self._adrift[i] = False
        fault = answers.get(codec.RECAPTURE, "")
        if mode == codec.FAULTED:
            fault = codec.FAULT_NAMES.get(code, f"fault {code}")
        self.note_state(i, mode == codec.POSITION_MODE, fault, mode == codec.TIMED_OUT)

    def ask(self) -> None:
        for i in self.indices:
            self._send_to(i, codec.QUERY)

    def clear_faults(self) -> None:
        for i in self.faulted():
            self._disable_and_clear(i)
        self.request(codec.MODE, lambda i: [self._frame(i, codec.QUERY)], "does not answer. Check the wiring.")

    def configure(self) -> None:
        super().configure()
        for i, axis in enumerate(self.axes):
            self._check_gains(i)
            self._commands[i] = Commands(axis, self.watchdog, self._stored(i))

        def query(i: int) -> list[Frame]:
            """The query, with a recapture if the drive is off: that only shows whether its firmware has one."""
            recapture = b"" if self.enabled[i] else codec.RECAPTURING
            return [self._frame(i, recapture + codec.QUERY + codec.TRACKING)]

        self.request(codec.CONTROL_POSITION, query, "does not answer. Check the wiring.")
        for i, sample in enumerate(self.latest):
            # Taking over a hold needs no recapture, which would clear the integrator that carries its load.
            holds = sample and abs(self.answers[i][codec.CONTROL_POSITION] - sample[0]) < HOLDING
            self._adrift[i] = self.mode != POSITION or not holds

    def command(self, setpoints: Sequence[Setpoint]) -> None:
        self._command(setpoints, lasting=False)

    def command_with(self, setpoints: Sequence[Setpoint], terms: Sequence[Terms]) -> None:
        """Command a joint that has no spring as in torque mode, so that it is recaptured before the spring returns."""
        loose = [each.limp or ("kp" in self.inputs and not each.kp) for each in terms]
        setpoints = [Setpoint(TORQUE) if loose[i] else setpoint for i, setpoint in enumerate(setpoints)]
        self._command(setpoints, lasting=False, terms=terms)

    def enable(self, setpoints: Sequence[Setpoint]) -> None:
        self.starting = [True] * len(self.ids)
        self.command(setpoints)

    def halt(self, setpoints: Sequence[Setpoint]) -> None:
        """Send the stops. A drive whose watchdog ran out only damps, so it is restarted to take its own."""
        if not self.driving and None in self.latest:  # `blockrun release` has not yet seen whether one is faulted
            self.ask()
            self.bus.wait(lambda: None not in self.latest, RETRY)
        for i, (kind, goal) in enumerate(setpoints):
            self.starting[i] |= self.answers[i].get(codec.MODE) == codec.TIMED_OUT
            self.answers[i][codec.TIMEOUT] = 0.0  # only an answer to this stop confirms it
            if kind == POSITION:
                self._adrift[i] |= abs(goal - self._held_at[i]) > HOLDING  # the hold has moved to the shaft
                # A guardian cannot know whether the joint had a spring when the run died.
                self._adrift[i] |= math.isnan(self._held_at[i]) and "kp" in self.inputs
                self._held_at[i] = goal
        self._command(setpoints, lasting=True)

    def halted(self, setpoints: Sequence[Setpoint]) -> list[bool]:
        return [
            answers.get(codec.MODE) in (codec.STOPPED, codec.FAULTED)
            if kind == RELEASE
            else answers.get(codec.MODE) == codec.POSITION_MODE and math.isnan(answers[codec.TIMEOUT])
            for (kind, _), answers in zip(setpoints, self.answers, strict=True)
        ]

    @classmethod
    def scan(cls, port: Port) -> list[Found]:
        driver = cls(port._replace(data_speed=port.data_speed or DATA_BITRATE), IDS, POSITION, [Axis()] * len(IDS), 0)
        with Bus(driver.port, [driver]) as bus:
            for i in driver.indices:
                driver._send_to(i, codec.QUERY)
                bus.listen(0.001)  # so as not to overrun the adapter's queue
            bus.listen(TRIES * RETRY)
        return [
            Found(number, "moteus", sample[0], remark=fault)
            for number, sample, fault in zip(IDS, driver.latest, driver.faults, strict=True)
            if sample
        ]

    def _command(self, setpoints: Sequence[Setpoint], lasting: bool, terms: Sequence[Terms] = ()) -> None:
        """Send the setpoints, or only a query where a command would enable a drive or a stop would clear its fault."""
        for i, (kind, value) in enumerate(setpoints):
            if kind == RELEASE:
                faulted = self.answers[i].get(codec.MODE) == codec.FAULTED
                data = codec.QUERY if faulted else codec.set_mode(codec.STOPPED) + codec.QUERY
            elif self.enabled[i] is False and not self.starting[i]:
                data = codec.QUERY
            else:
                if self.starting[i] and self.answers[i].get(codec.MODE) == codec.TIMED_OUT:
                    self._disable_and_clear(i)
                data = self._driving_command(i, kind, value, lasting)
                if terms and self.mode == POSITION and not terms[i].limp and data != codec.QUERY:
                    data += self._terms(i, terms[i])
            self._send_to(i, data)

    def _driving_command(self, i: int, kind: str, value: float, lasting: bool) -> bytes:
        commands = self._commands[i]
        template = (commands.lasting if lasting else commands.running)[kind]
        if kind not in (POSITION, STAY):
            self._adrift[i] = True
            if kind == VELOCITY and not lasting and self._nears_bound(i):
                return codec.RECAPTURING + commands.resuming.fill(value)
        elif self._adrift[i]:
            self._unanswered[i] += 1
            if self._unanswered[i] > BLIND_RECAPTURES:
                return codec.QUERY
            return codec.RECAPTURING + template.fill(value) + _RECEIPT
        elif not lasting:
            self._note_chasing(i)
            return template.fill(value) + (softening(self._spring_share(i)) if self._chasing[i] else b"")
        return template.fill(value)

    def _terms(self, i: int, terms: Terms) -> bytes:
        self._note_chasing(i)
        axis = self.axes[i]
        kp_scale = terms.kp / axis.kp if "kp" in self.inputs else 1.0
        kd_scale = terms.kd / axis.kd if "kd" in self.inputs else 1.0
        return feeding_forward(terms.speed, terms.feedforward, kp_scale * self._spring_share(i), kd_scale)

    def _note_chasing(self, i: int) -> None:
        """Mark a drive as chasing from when it pushes a racing shaft, until that has slowed."""
        _, velocity, effort = self.latest[i] or (0.0, 0.0, 0.0)
        limit = measurable(self.axes[i].max_speed)
        self._chasing[i] = abs(velocity) > RACING * limit and (self._chasing[i] or effort * velocity > 0)

    def _spring_share(self, i: int) -> float:
        """The share of kp to use: less in a chase, as the drive's control position cannot jump back."""
        _, velocity, _ = self.latest[i] or (0.0, 0.0, 0.0)
        return easing(abs(velocity), measurable(self.axes[i].max_speed)) if self._chasing[i] else 1.0

    def _nears_bound(self, i: int) -> bool:
        """Whether its control position has drifted half way from the shaft to a bound."""
        control = self.answers[i].pop(codec.CONTROL_POSITION, math.nan)
        sample = self.latest[i]
        twice_as_far = 2 * control - sample[0] if sample else math.nan
        return twice_as_far < self._commands[i].stored.min or twice_as_far > self._commands[i].stored.max

    def _disable_and_clear(self, i: int) -> None:
        """Put a drive in its stopped mode, which lets go and clears a fault or a timeout."""
        self.answers[i].pop(codec.MODE, None)
        self.bus.send(codec.frame(self.ids[i], codec.set_mode(codec.STOPPED)))

    def _check_gains(self, i: int) -> None:
        """Refuse stored gains that are not the rig's, as a command can only scale them."""
        for gain, setting in codec.GAIN_SETTINGS.items():
            if not math.isnan(wanted := getattr(self.axes[i], gain) * math.tau):
                stored = self._setting(i, setting)
                if not abs(stored - wanted) <= GAIN_TOLERANCE * wanted:
                    found = f"stores a {setting} of {stored:.4g}, but the rig's {gain} is {wanted:.4g} in its units"
                    raise Refusal(i, f"{found}. Run `conf set {setting} {wanted:.4g}` in tview, or correct {gain}.")

    def _stored(self, i: int) -> StoredSettings:
        """Read a drive's settings. Bounds inside the joint's range are refused: it would stop at them unannounced."""
        bounds = {end: self._setting(i, setting) for end, setting in codec.BOUND_SETTINGS.items()}
        for end, outwards in (("min", -1), ("max", 1)):
            needed = getattr(self.axes[i], end) / math.tau
            setting = codec.BOUND_SETTINGS[end]
            if (needed - bounds[end]) * outwards > BOUND_TOLERANCE:
                found = f"stores a {setting} of {bounds[end]:.4g} turns, but the joint's range reaches {needed:.4g}"
                wider = f"{needed + outwards * BOUND_ROOM:.3f}" if math.isfinite(needed) else "nan"
                raise Refusal(i, f"{found}. Run `conf set {setting} {wider}` in tview, or narrow the range.")
        speed = self._setting(i, codec.STORED_SPEED)
        acceleration = self._setting(i, codec.STORED_ACCELERATION)
        feeds_forward = bool(self._setting(i, codec.BACK_EMF_FEEDFORWARD))
        return StoredSettings(bounds["min"] * math.tau, bounds["max"] * math.tau, speed, acceleration, feeds_forward)

    def _setting(self, i: int, name: str) -> float:
        poll = self._frame(i, bytes([codec.POLL_CONSOLE, codec.CONSOLE_CHANNEL, 48]))
        failure = f"does not tell its {name}. Close tview, or update its firmware."

        def read() -> bytes:
            return self.request(_CONSOLE, lambda _: [poll], failure, among=[i])[0]

        for _ in range(TRIES):  # what another program left unread
            if not read():
                break
        self.bus.send(codec.frame(self.ids[i], codec.console(codec.TO_CONSOLE, f"conf get {name}\n".encode())))
        text = b""
        for _ in range(TRIES):
            text += read()
            if match := _NUMBER_LINE.search(text):
                return float(match[1])
            self.bus.listen(RETRY / 3)
        raise Refusal(i, failure)

    def _frame(self, i: int, data: bytes) -> Frame:
        return codec.frame(codec.WANTS_REPLY | self.ids[i], data)

    def _send_to(self, i: int, data: bytes) -> None:
        self.bus.send(self._frame(i, data))
