"""A signal played from a recording."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime import Block, File, Input, Invalid, Output, Param, Signal, State, Table, Text, Texts, units
from ...runtime.errors import suggest
from ...runtime.files import size_and_mtime
from ...runtime.record import RecordedRun, recorded_signal
from ..common import interpolate


class Track(NamedTuple):
    """One signal of a recording, with its elements as a vector and a row of them for each time."""

    signal: Signal
    times: np.ndarray
    rows: np.ndarray
    period: float
    is_cut: bool  # the run went on after the file's last row


class RecordingSource(Block):
    """Plays a signal from a recording, under its recorded names and units.

    at[k+1] = at[k] + speed[k] dt,  at[0] = start,  start <= at <= end
    y[k] = the signal at the time at[k], interpolated linearly between its rows

    While `speed` is 0 it holds its place, so a robot can first move to where the recording begins.
    """

    speed = Input(default=1, unit="1", doc="How fast to play: 1 as it was recorded, 0 to wait, below 0 backwards.")
    y = Output("n", doc="The signal. A servo takes its joints from it by name.")
    done = Output(unit="1", doc="1 at the end, where y holds.")
    file = File(doc="An .mcap file that blockrun recorded.")
    signal = Text(doc="The recorded signal, such as `leader.position`.")
    joints = Texts(default=None, doc="The names of the elements to play, in this order. Left out, all of them.")
    start = Param(default=0, unit="s", min=0, doc="The time in the recording at which to begin.")
    end = Param(default=None, unit="s", above=0, doc="The time at which to end. Left out, that of the last row.")
    played = State()  # in periods, which add up exactly
    times = Table()
    samples = Table()

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        return {**outputs, "y": self.track().signal}

    def track(self) -> Track:
        track = _read_track(self.file, size_and_mtime(self.file), self.signal)
        if not self.joints:
            return track
        signal = track.signal
        names = signal.axis_names(0) or ()
        for joint in self.joints:
            if joint not in names:
                cure = suggest(joint, names) if names else "Its elements have no names, so remove `joints`."
                raise Invalid(f"{self.signal} in {self.file.name} has no {joint}. {cure}", param="joints")
        if len(set(self.joints)) < len(self.joints):
            raise Invalid("a joint is named twice. Remove one.", param="joints")
        picked = [names.index(joint) for joint in self.joints]
        own_units = units.compact(tuple(signal.element_units[index] for index in picked))
        return track._replace(signal=Signal((len(picked),), own_units, (self.joints,)), rows=track.rows[:, picked])

    def setup(self) -> None:
        _, self.times, self.samples, period, is_cut = self.track()
        last = float(self.times[-1])
        found = f"{self.file.name} {'is cut off' if is_cut else 'ends'} at {last:.10g} s"
        if self.end is None and is_cut:
            raise Invalid(f"{found}. Record it again, or play what is left with `end: {last:.10g} s`.", param="file")
        if self.end is not None and round((self.end - last) / period, 6) > 1:  # the last row stands for its whole tick
            raise Invalid(f"it would play until {self.end:g} s, but {found}. End sooner.", param="end")
        self.finish = last if self.end is None else min(self.end, last)
        if self.start > self.finish:
            found = f"it would start at {self.start:g} s, after its end at {self.finish:g} s"
            raise Invalid(f"{found}. Start sooner.", param="start")
        self.length = round((self.finish - self.start) / self.dt, 6)

    def output(self) -> None:
        self.done = self.played >= self.length
        interpolate(self.y, self.times, self.samples, self.finish if self.done else self.start + self.played * self.dt)

    def update(self) -> None:
        self.played = min(max(self.played + self.speed, 0.0), self.length)


@lru_cache(maxsize=4)
def _read_track(path: Path, stamp: object, name: str) -> Track:
    """Read a signal's finite rows. The `stamp` makes an edited file be read again."""
    try:
        run = RecordedRun(path)
    except Invalid as error:
        raise Invalid(str(error), param="file") from None
    try:
        shape, columns, whole = run.find(name)
    except KeyError as error:
        raise Invalid(f"in {path.name}, {error.args[0]}", param="signal") from None
    if len(shape) > 1:
        raise Invalid(f"{name} in {path.name} is a matrix. Name one of its rows, like {name}.0.", param="signal")
    rows = run.rows[:, columns]
    sound = np.isfinite(rows).all(axis=1)
    if not sound.any():
        raise Invalid(f"{path.name} has no row of {name}. Record it again.", param="file")
    recorded = recorded_signal(whole)
    names = recorded.names[len(recorded.shape) - len(shape) :] if shape else ()
    written = (run.manifest["units"][column] for column in columns)
    own_units = units.compact(tuple(units.si_unit(unit) if unit else None for unit in written))
    end = next((event for event in run.events if event.kind == "end"), None)
    is_cut = not end or bool(end.facts["cut_off"]) or end.tick > int(run.tick[-1]) + 1
    return Track(Signal((len(columns),), own_units, names), run.t[sound], rows[sound], 1 / run.rate, is_cut)
