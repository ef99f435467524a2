"""Opens a recording for users, and replays it through a controller."""

from .compare import Difference, Replay, replay
from .recording import Recording, read_recording
from .restore import Restorer
