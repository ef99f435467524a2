"""Reads a recording, and replays it through a controller."""

from .compare import Difference, Replay, replay
from .reading import Recording, read_recording, recorded_signal
from .restore import Restorer
