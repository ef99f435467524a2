"""Reads a recording, and replays it through a controller."""

from .compare import Difference, Replay, replay
from .reading import recorded_signal
from .recording import Recording, read_recording
from .restore import Restorer
