"""One signal of a DBC file: where its bits lie, when it is present, and what its values mean."""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ....runtime import Invalid
from ...joints import clip

_FLOATS = {32: ("<f", 3.4e38), 64: ("<d", sys.float_info.max)}  # by length: the format, and the largest value

# Raw values, as they are on the wire, by MESSAGE.SIGNAL.
Values = dict[str, float]


class SignalBits(NamedTuple):
    """A signal's `length` bits, `shift` from the low end of a `size`-byte message read as one number in `order`."""

    size: int
    order: Literal["little", "big"]
    shift: int
    length: int
    signed: bool
    whole: bool

    @property
    def mask(self) -> int:
        return self._placed((1 << self.length) - 1)

    def unpack(self, data: bytes) -> float:
        size, order, shift, length, signed, whole = self
        code = int.from_bytes(data[:size], order) >> shift & (1 << length) - 1
        if not whole:
            return struct.unpack(_FLOATS[length][0], code.to_bytes(length // 8, "little"))[0]
        return code - (1 << length) if signed and code >> length - 1 else code

    def pack(self, raw: float) -> int:
        """Like `mask`, as bits of the message read as a little-endian number."""
        if self.whole:
            return self._placed(int(raw) & (1 << self.length) - 1)
        return self._placed(int.from_bytes(struct.pack(_FLOATS[self.length][0], raw), "little"))

    def _placed(self, code: int) -> int:
        return int.from_bytes((code << self.shift).to_bytes(self.size, self.order), "little")


class Condition(NamedTuple):
    """A multiplexed signal is present while its `switch` has one of these raw values."""

    switch: DbcSignal
    values: tuple[range, ...]

    def allows(self, raw: float | None) -> bool:
        return raw is not None and any(each.start <= raw < each.stop for each in self.values)

    @property
    def leaves_a_choice(self) -> bool:
        return any(each != range(self.values[0].start, self.values[0].start + 1) for each in self.values)


class DbcSignal(NamedTuple):
    """A signal: value = scale * raw + offset. `low`, `high` and `choices` are raw; `conditions` start outermost."""

    key: str
    field: SignalBits
    conditions: tuple[Condition, ...]
    scale: float
    offset: float
    low: float
    high: float
    unit: str
    choices: Mapping[float, str]

    @property
    def span(self) -> tuple[float, float]:
        ends = self.value(self.low), self.value(self.high)
        return min(ends), max(ends)

    @property
    def step(self) -> float:
        return abs(self.scale) * self.field.whole

    def value(self, raw: float) -> float:
        return self.scale * raw + self.offset

    def raw(self, value: float) -> float:
        """The nearest raw value that the signal can carry."""
        raw = clip((value - self.offset) / self.scale, self.low, self.high)
        return round(raw) if self.field.whole else raw

    def carries(self, value: float) -> bool:
        """Whether a value is in range, to within a step, as a signed range is one short at the top."""
        low, high = self.span
        return abs(clip(value, low, high) - value) <= self.step * 1.001 + 1e-9

    def spans(self, period: float) -> bool:
        """Whether its range is one period, as nearly as files write that."""
        low, high = self.span
        return abs(high - low - period) <= self.step + 1e-3 * period

    def within(self, least: float, greatest: float, forgiven: float = 1e-6) -> DbcSignal:
        """The signal with its range narrowed to these values. A step past them by the share `forgiven` is kept."""
        low, high = sorted(clip((end - self.offset) / self.scale, self.low, self.high) for end in (least, greatest))
        if self.field.whole:
            low = max(math.ceil(low - forgiven), self.low)
            high = min(math.floor(high + forgiven), self.high)
        return self._replace(low=low, high=high)

    def after(self, raw: float) -> float:
        """The next count of a rolling counter."""
        return raw + 1 if raw < self.high else self.low

    def scaled(self, size: float, zero: float = 0.0) -> DbcSignal:
        return self._replace(scale=self.scale * size, offset=self.offset * size + zero)

    def shown(self, raw: float) -> str:
        return f"{self.key} = {self.choices.get(raw) or format(self.value(raw), 'g')}"


def make_signal(key: str, parsed: Any, size: int, conditions: tuple[Condition, ...]) -> DbcSignal:
    """Check and convert a signal that cantools has parsed, in a message of `size` bytes."""
    if not parsed.scale or not math.isfinite(parsed.scale + parsed.offset):
        raise Invalid(f"{key} has the factor {parsed.scale:g} and the offset {parsed.offset:g}. Correct the DBC.")
    field = _field(key, parsed, size)
    if field.whole:
        low = -(2 ** (field.length - 1)) if field.signed else 0
        high = low + 2**field.length - 1
    else:
        high = _FLOATS[field.length][1]
        low = -high
    choices = {raw: str(name) for raw, name in (parsed.choices or {}).items()}
    signal = DbcSignal(key, field, conditions, parsed.scale, parsed.offset, low, high, parsed.unit or "", choices)
    if parsed.minimum is not None and parsed.minimum < parsed.maximum:
        return signal.within(parsed.minimum, parsed.maximum, forgiven=0.1)  # files round their ranges
    return signal


def _field(key: str, parsed: Any, size: int) -> SignalBits:
    if parsed.is_float and parsed.length not in _FLOATS:
        raise Invalid(f"{key} is a float of {parsed.length} bits. Make it 32 or 64 in the DBC.")
    order = "little"
    shift = parsed.start
    if parsed.byte_order == "big_endian":  # `start` is then its highest bit
        byte, bit = divmod(parsed.start, 8)
        order = "big"
        shift = 8 * (size - 1 - byte) + bit + 1 - parsed.length
    if not 0 <= shift <= 8 * size - parsed.length:
        raise Invalid(f"{key} does not fit in its message's {size} bytes. Correct the DBC.")
    return SignalBits(size, order, shift, parsed.length, parsed.is_signed, not parsed.is_float)
