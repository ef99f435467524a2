"""The safe stop, and the guardian process that takes it if the run cannot."""

from . import stop_report
from .guardian import Guardian, let_go
from .stopping import Stopping, declared_stops, release
