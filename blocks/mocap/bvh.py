"""Reads Biovision hierarchy (BVH) files: a skeleton, then a row of channels for each frame."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path

import numpy as np

from ...runtime.errors import count_of
from .skeleton import Joint
from .text import MOST_CHANNELS, Channel, Line, MotionText, shown

_CHANNEL = re.compile(r"([xyz])(rotation|position|scale)", re.IGNORECASE)
_BRACE = re.compile(r"([{}])")


class BvhFile(MotionText):
    """A BVH file. Opening it reads only the header, and `read` reads the frames."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.joints: list[Joint] = []
        self.channels: list[Channel] = []
        lines = self.lines()
        motion_line = self._read_skeleton(lines)
        self._frames_line, self._frames = self._setting(lines, "Frames", motion_line)
        self._last_line, self.frame_time = self._setting(lines, "Frame Time", self._frames_line)

    def read(self, columns: Sequence[int], fps: float | None) -> tuple[np.ndarray, np.ndarray]:
        """The frames' times, and the columns' values with angles in rad."""
        if not fps and not self.frame_time >= 1e-6:
            found = f"the frame time is {self.frame_time:g} s"
            raise self.error_at(self._last_line, f"{found}. Correct it, or give the block an fps.")
        rows = dropwhile(lambda line: line[0] <= self._last_line, self.lines())
        values = self.table(rows, self.channels, columns)
        if not len(values):
            raise self.error_at(self._last_line, "no frame follows. Export the motion with the skeleton.")
        if len(values) - self._frames not in (0, 1):  # some exporters write the last frame's index
            found = f"the header promises {self._frames:,.15g} frames, but the file holds {len(values):,}"
            cure = f"If it was not cut off or joined by mistake, write `Frames: {len(values)}`."
            raise self.error_at(self._frames_line, f"{found}. {cure}")
        values *= [np.pi / 180 if self.channels[column].is_angle else 1.0 for column in columns]
        return np.arange(len(values)) * (1 / fps if fps else self.frame_time), values

    def _read_skeleton(self, lines: Iterator[Line]) -> int:
        """Read the joints and channels, and return the number of the MOTION line."""
        inside: Joint | None = None
        named: Joint | None = None  # and waiting for its brace
        lacks_offset = False
        line = 0
        for line, text in _statements(lines):
            keyword, *words = text.split()
            keyword = keyword.upper()
            if named and keyword == "{":
                inside = named
                named = None
                lacks_offset = True
            elif named:
                raise self.error_at(line, f"expected {{ to open the joint, found {shown(text)}. Add it.")
            elif inside and keyword == "OFFSET":
                inside.offset = self._offset(line, words)
                lacks_offset = False
            elif inside and keyword == "CHANNELS":
                self._add_channels(line, inside, words)
            elif lacks_offset:
                raise self.error_at(line, f"expected the joint's OFFSET, found {shown(text)}. Add it.")
            elif keyword in (("JOINT", "END") if inside else ("ROOT",)):
                named = self._add_joint(line, "" if keyword == "END" else " ".join(words), inside)
            elif inside and keyword == "}":
                inside = inside.parent
            elif not inside and keyword == "MOTION" and self.channels:
                return line
            elif inside or keyword != "HIERARCHY":
                expected = "JOINT, End Site or }" if inside else "ROOT, or MOTION after a skeleton with channels"
                raise self.error_at(line, f"expected {expected}, found {shown(text)}. Check it and the braces.")
        raise self.error_at(line, "the file ends before MOTION. Export it again, with the motion.")

    def _add_joint(self, line: int, name: str, parent: Joint | None) -> Joint:
        if len(self.joints) >= MOST_CHANNELS:
            raise self.error_at(line, f"there are more than {MOST_CHANNELS:,} joints. Export fewer.")
        joint = Joint(name, parent)
        self.joints.append(joint)
        if parent:
            parent.children.append(joint)
        return joint

    def _offset(self, line: int, words: list[str]) -> np.ndarray:
        if len(words) != 3:
            raise self.error_at(line, f"OFFSET takes 3 numbers, but has {len(words)}. Correct it.")
        return np.array(self.numbers(line, words))

    def _add_channels(self, line: int, joint: Joint, words: list[str]) -> None:
        if words[:1] != [str(len(words) - 1)]:
            found = f"CHANNELS says {shown(''.join(words[:1]))}, but lists {count_of(len(words[1:]), 'channel')}"
            raise self.error_at(line, f"{found}. Make them agree.")
        if len(self.channels) + len(words) - 1 > MOST_CHANNELS:
            raise self.error_at(line, f"there are more than {MOST_CHANNELS:,} channels. Export fewer joints.")
        for word in words[1:]:
            match = _CHANNEL.fullmatch(word)
            if not match:
                raise self.error_at(line, f"expected a channel such as Xrotation, found {shown(word)}. Mend it.")
            axis = "xyz".index(match[1].lower())
            kind = match[2].lower()
            alike = {"rotation": joint.rotations, "position": joint.positions}.get(kind, [])
            if axis in dict(alike):
                raise self.error_at(line, f"{word} comes twice in this joint. Give each axis once.")
            alike.append((axis, len(self.channels)))
            self.channels.append(Channel(f"{joint.name}.{word.capitalize()}", kind == "rotation"))

    def _setting(self, lines: Iterator[Line], name: str, last_line: int) -> tuple[int, float]:
        """Read the line `name: NUMBER`, and return its line number and value."""
        line, text = next(lines, (last_line, ""))
        pattern = name.replace(" ", r"\s*") + r"\s*:?\s*(\S+)"
        match = re.fullmatch(pattern, " ".join(text.split()), re.IGNORECASE)
        if not match:
            found = shown(text) if text else "the end of the file"
            raise self.error_at(line, f"expected `{name}:` and a number, found {found}. Add that line.")
        return line, self.numbers(line, [match[1]])[0]


def _statements(lines: Iterator[Line]) -> Iterator[Line]:
    """The lines split at braces, since a brace may share its line."""
    for line, text in lines:
        yield from ((line, part.strip()) for part in _BRACE.split(text) if part.strip())
