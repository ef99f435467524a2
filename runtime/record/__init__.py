"""Writes a run's logs and recordings, and defines the format that `replay` reads."""

from .boundary import blocks_in_order, command_sources, external_blocks, for_replay, is_sensor, output_refs
from .columns import TIMING, column_names, signal_rows
from .container import read_records
from .logs import SUFFIXES, Logs, open_logs
from .manifest import EVENTS, FORMAT, MANIFEST, SIGNALS, UNRECORDED, software_build
from .messages import CDR, decode_event
from .recorder import check_new_recording, hash_bytes, hash_file
from .ring import LEAD, Ring, RingShape
from .tables import append_whole
from .values import node_from_plain, python_value
