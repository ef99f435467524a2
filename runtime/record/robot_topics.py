"""Adds to a recording the topics with which Foxglove, Rerun and RViz show its robots. blockrun never reads them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..robots import link_frames, urdf_text
from .container import McapWriter
from .robot_messages import JOINT_STATE, STRING, TRANSFORMS, encode_joint_states, encode_string, encode_transforms
from .robot_tracks import RobotTrack

MOST_RATE = 100.0  # of these messages, in Hz. They are for the eye, and /signals has every tick
MOST_ROWS = 1024  # in a chunk
_START = np.zeros(1, "<u8")


class RobotTopics:
    """The open channels of some robots. Of several, each has its name before its topics and its frames."""

    def __init__(self, writer: McapWriter, tracks: Sequence[RobotTrack], rate: float) -> None:
        self._writer = writer
        self._every = math.ceil(rate / MOST_RATE)
        self._tracks = {f"{track.name}/" if len(tracks) > 1 else "": track for track in tracks}
        self._joint_states = {}
        for prefix, track in self._tracks.items():
            if text := urdf_text(track.shown.file):
                writer.add_chunk(
                    writer.add_channel(f"/{prefix}robot_description", *STRING), _START, encode_string(text)
                )
            if track.states:
                self._joint_states[prefix] = writer.add_channel(f"/{prefix}joint_states", *JOINT_STATE)
        if fixed := self._frames(None):
            writer.add_chunk(writer.add_channel("/tf_static", *TRANSFORMS), _START, encode_transforms(_START, fixed))
        self._transforms = writer.add_channel("/tf", *TRANSFORMS)

    def write(self, ticks: np.ndarray, times: np.ndarray, rows: np.ndarray) -> None:
        due = np.flatnonzero(ticks % self._every == 0)
        for first in range(0, len(due), MOST_ROWS):
            some = due[first : first + MOST_ROWS]
            self._write(times[some], rows[some])

    def _write(self, times: np.ndarray, rows: np.ndarray) -> None:
        for prefix, channel in self._joint_states.items():
            states = self._tracks[prefix].states
            self._writer.add_chunk(channel, times, encode_joint_states(times, [*states], rows[:, [*states.values()]]))
        self._writer.add_chunk(self._transforms, times, encode_transforms(times, self._frames(rows)))

    def _frames(self, rows: np.ndarray | None) -> dict[tuple[str, str], np.ndarray]:
        """The frames of the links that have joints, in each of the rows; or with no rows, those of the other links."""
        frames = {}
        for prefix, track in self._tracks.items():
            positions = track.rest[None] if rows is None else track.positions(rows)
            names = [track.links[0].name, *(prefix + link.name for link in track.links[1:])]
            starts = track.starts
            for index, link in enumerate(track.links[1:], 1):
                own = [number for number, joint in enumerate(track.joints) if joint.link == index]
                if bool(own) == (rows is not None):
                    q = positions[:, starts[own[0]] : starts[own[-1] + 1]] if own else positions[:, :0]
                    frames[names[link.parent], names[index]] = link_frames(link, [track.joints[i] for i in own], q)
        return frames
