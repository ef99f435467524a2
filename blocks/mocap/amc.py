"""Reads Acclaim motion (AMC) files: for each frame its number, then a line of values for each bone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime.errors import count_of
from .text import MOST_CHANNELS, Channel, Line, MotionText, NotANumber, shown

FPS = 120  # the file does not say, and this is the rate of most of CMU's


class _Frame(NamedTuple):
    line: int
    number: int
    bones: dict[str, tuple[int, list[str]]]  # each bone's line and values


class AmcFile(MotionText):
    """An AMC file. Opening it reads only the first frame, which settles the channels, and `read` reads them all."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._in_radians = False
        first = next(self._frames(), None)
        if not first:
            raise self.error_at(0, "the file has no frame. Export the motion again.")
        self._sizes = {bone: len(words) for bone, (_, words) in first.bones.items()}
        if not 0 < sum(self._sizes.values()) <= MOST_CHANNELS:
            found = f"the first frame has {count_of(sum(self._sizes.values()), 'value')}"
            raise self.error_at(first.line, f"{found}, where 1 to {MOST_CHANNELS:,} are read. Export it again.")
        self.channels = [
            Channel(f"{bone}.{i}", is_angle=bone.lower() != "root" or i >= 3)
            for bone, size in self._sizes.items()
            for i in range(size)
        ]

    def read(self, columns: Sequence[int], fps: float | None) -> tuple[np.ndarray, np.ndarray]:
        """The frames' times, and the columns' values with angles in rad."""
        numbers: list[int] = []
        try:
            values = self.table(self._rows(numbers), self.channels, columns, len(self._sizes) + 1)
        except NotANumber as error:  # it points at the frame, and the bone's own line is more use
            bones = next(bones for line, _, bones in self._frames() if error.where and line == error.where.line)
            for line, words in bones.values():
                self.numbers(line, words, finite=False)
            raise
        values *= [np.pi / 180 if self.channels[i].is_angle and not self._in_radians else 1.0 for i in columns]
        return (np.array(numbers) - numbers[0]) / (fps or FPS), values

    def _rows(self, numbers: list[int]) -> Iterator[Line]:
        """Each frame as one row of text. Its number is added to `numbers`."""
        for line, number, bones in self._frames():
            if numbers and number <= numbers[-1]:
                found = f"frame {number} follows frame {numbers[-1]}"
                raise self.error_at(line, f"{found}. Renumber them, or keep one recording to a file.")
            numbers.append(number)
            row: list[str] = []
            for bone, (at, words) in bones.items():
                if len(words) != self._sizes.get(bone):
                    found = f"{shown(bone)} has {count_of(len(words), 'value')} here"
                    raise self.error_at(at, f"{found}, but {self._sizes.get(bone, 0)} at first. Mend the line.")
            for bone in self._sizes:
                if bone not in bones:
                    cure = "Add it, or delete the frame if the file was cut off here."
                    raise self.error_at(line, f"frame {number} has no line for {bone}. {cure}")
                row += bones[bone][1]
            yield line, " ".join(row)

    def _frames(self) -> Iterator[_Frame]:
        frame = None
        for line, text in self.lines():
            name, *words = text.split()
            if not words and name.isdecimal() and len(name) < 16:
                if frame:
                    yield frame
                frame = _Frame(line, int(name), bones={})
            elif frame and len(frame.bones) >= MOST_CHANNELS:
                found = f"frame {frame.number} has more than {MOST_CHANNELS:,} bones"
                raise self.error_at(line, f"{found}. Export fewer, or add the next frame's number.")
            elif frame and name not in frame.bones:
                frame.bones[name] = line, words
            elif frame:
                found = f"{shown(name)} comes twice in frame {frame.number}"
                raise self.error_at(line, f"{found}. Delete one, or add the next frame's number.")
            elif name.lower() in (":version", ":units", ":bonedata"):
                raise self.error_at(line, "this is an ASF skeleton, with no motion. Name its AMC file.")
            elif name.startswith(":"):
                self._in_radians |= name.upper() == ":RADIANS"
            else:
                raise self.error_at(line, f"expected a frame's number, found {shown(text)}. Add it.")
        if frame:
            yield frame
