"""Signals played from a motion-capture file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...runtime import Block, File, Invalid, Output, Param, Signal, Table, Texts, units
from ...runtime.csv import number_duplicates
from ...runtime.errors import count_of, suggest
from ..common import interpolate
from . import shoulders
from .amc import AmcFile
from .arms import Body, find_body
from .bvh import BvhFile
from .skeleton import Clip
from .text import Channel, MotionText, shown

MotionFile = BvhFile | AmcFile
DERIVED = [Channel(name, is_angle=True) for name in (*shoulders.NAMES, *shoulders.ELBOWS)]
SETS = {"shoulders": shoulders.NAMES, "arms": (*shoulders.NAMES, *shoulders.ELBOWS)}
OPENING = 12  # frames
JUMP = np.radians(10)


class Mocap(Block):
    """Plays the joint angles of a BVH or AMC motion capture, interpolating linearly and holding its ends.

    y[k] = frame[i] + (frame[i+1] - frame[i]) (t fps - i),  i <= t fps < i + 1

    Angles are unwrapped. From a BVH skeleton it derives `shoulders`: left_aa,
    left_fe, left_hr, right_aa, right_fe and right_hr, each arm's abduction,
    flexion and humeral rotation from hanging with the forearm forward.
    `arms` is those, then left_elbow and right_elbow, each bent from straight.
    """

    y = Output("n", doc="The channels, in rad. A position keeps the file's unit.")
    file = File(doc="The BVH or AMC file.")
    channels = Texts(
        default=None,
        doc="Such as `RightArm.Xrotation`, `shoulders`, `arms` or `left_aa`; for AMC, `rhumerus.0`. "
        "Left out, `shoulders` for BVH and every angle for AMC.",
    )
    fps = Param(default=None, unit="Hz", min=1e-3, max=1e6, doc="The frame rate. Left out, a BVH's own; for AMC, 120.")
    skip = Param(
        default=None,
        min=0,
        integer=True,
        doc="Frames to leave out at the start. Left out, an opening T-pose is replaced by the next frame.",
    )
    elbows = Texts(default=None, doc="The joints of the left and right forearm, if their names are unusual.")
    times = Table()
    samples = Table()

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        motion = open_motion(self.file)
        every = motion.channels + DERIVED
        channels = [every[column] for column in self.columns(motion)]
        names = number_duplicates([re.sub(r"\W+", "_", channel.name) for channel in channels])
        kinds = tuple(units.si_unit("rad") if channel.is_angle else None for channel in channels)
        return {"y": Signal((len(channels),), units.compact(kinds), (names,))}

    def columns(self, motion: MotionFile) -> list[int]:
        """The indices of the chosen channels among the file's, which DERIVED follows."""
        if not self.channels and isinstance(motion, AmcFile):
            angles = [i for i, channel in enumerate(motion.channels) if channel.is_angle]
            if not angles:
                raise Invalid(f"{self.file.name} holds no angle. List its `channels`.", param="file")
            return angles
        names = [channel.name for channel in motion.channels + DERIVED]
        keys = self.channels or ["shoulders"]
        return [channel_index(name, names) for key in keys for name in SETS.get(key, [key])]

    def body(self, motion: MotionFile) -> Body:
        if isinstance(motion, AmcFile):
            cure = f"List its own channels, such as {motion.channels[-1].name}, or convert it to BVH."
            raise Invalid(f"an AMC file has no skeleton to derive shoulder angles from. {cure}", param="channels")
        return find_body(motion.joints, self.elbows)

    def setup(self) -> None:
        motion = open_motion(self.file)
        chosen = self.columns(motion)
        stored = len(motion.channels)
        body = self.body(motion) if max(chosen) >= stored else None
        needed = sorted({*(column for column in chosen if column < stored), *(body.columns() if body else ())})
        times, values = motion.read(needed, self.fps)
        skip = self.skip or 0
        if skip >= len(times):
            raise Invalid(f"skip is {skip}, but there are {count_of(len(times), 'frame')}. Lower it.", param="skip")
        self.times = times[skip:] - times[skip]
        series = dict(zip(needed, values[skip:].T, strict=True))
        series |= {i: np.unwrap(series[i]) for i in chosen if i < stored and motion.channels[i].is_angle}
        if body:
            clip = Clip(series, len(self.times))
            derived = np.hstack([shoulders.shoulder_angles(body, clip), shoulders.elbow_angles(body, clip)])
            series.update(enumerate(derived.T, stored))
        self.samples = np.column_stack([series[i] for i in chosen])
        every = motion.channels + DERIVED
        angles = [every[i].is_angle for i in chosen]
        if self.skip is None and starts_with_a_jump(self.samples[:OPENING, angles]):
            self.samples[0] = self.samples[1]

    def output(self) -> None:
        interpolate(self.y, self.times, self.samples, self.t)


def starts_with_a_jump(angles: np.ndarray) -> bool:
    """Whether the first frame is no part of the movement: a joint leaves it far faster than any moves afterwards."""
    steps = np.abs(np.diff(angles, axis=0)).max(axis=1, initial=0)
    return len(angles) == OPENING and steps[0] > max(JUMP, 4 * steps[1:].max())


def open_motion(path: Path) -> MotionFile:
    """Open a BVH or AMC file. The format is told from the first line, whatever the file is called."""
    source = MotionText(path)
    line, text = next(source.lines(), (0, ""))
    if text.upper().startswith(("HIERARCHY", "ROOT ")):
        return BvhFile(path)
    if text.startswith(":") or text.isdecimal():
        return AmcFile(path)
    found = shown(text) if text else "an empty file"
    expected = "HIERARCHY, which starts a BVH file, or :FULLY-SPECIFIED, which starts an AMC file"
    raise source.error_at(line, f"expected {expected}, found {found}. Export one of those, as UTF-8 text.")


def channel_index(key: str, names: list[str]) -> int:
    """The index of a named channel. Letter case, and a namespace such as `mixamorig:`, matter only in a tie."""
    for fold in (str, str.casefold, lambda name: name.casefold().rpartition(":")[2]):
        found = [i for i, name in enumerate(names) if fold(name) == fold(key)]
        if len(found) > 1:
            cure = "Write it in full, or rename a joint in the file."
            raise Invalid(f"{len(found)} channels are called {key!r}. {cure}", param="channels")
        if found:
            return found[0]
    raise Invalid(f"the file has no channel {key!r}. {suggest(key, [*names, *SETS])}", param="channels")
