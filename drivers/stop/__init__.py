"""The safe stop, and the guardian process that takes it if the run cannot."""

from .guardian import Guardian, release_hold
from .stopping import Stopping, declared_stops, release, tell_safely
