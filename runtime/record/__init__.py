"""Recordings: writing them beside a run, reading them, and replaying them."""

from . import container
from .boundary import commands, for_replay, in_order, is_sensor, outputs, world
from .columns import TIMING, column_names, picked
from .logs import SUFFIXES, Logs, open_logs
from .manifest import EVENTS, FORMAT, MANIFEST, SIGNALS, UNRECORDED, build
from .messages import CDR, decode_event
from .recorder import check_new_recording, hash_bytes, hash_file
from .ring import LEAD, Ring, RingShape
from .tables import append
from .values import node_of, python_of
