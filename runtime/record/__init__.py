"""Writes a run's logs and recordings, and reads a recording back."""

from .boundary import command_sources, external_blocks, for_replay, is_sensor, output_refs
from .columns import column_names, signal_rows
from .logs import SUFFIXES, Logs, open_logs
from .manifest import UNRECORDED, software_build
from .reading import RecordedRun, recorded_signal
from .recorder import check_new_recording, hash_bytes, hash_file
from .ring import LEAD, Ring, RingShape
from .robot_tracks import RobotTrack, robot_tracks, watching_robots
from .tables import append_whole
from .transitions import (
    Machine,
    StateChange,
    StateHistory,
    TransitionLog,
    state_charts,
    watched_machines,
    watching_machines,
)
from .values import node_from_plain
