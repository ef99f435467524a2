"""Runs a simulation to its end, as fast as it can or against the clock, with its devices and logs."""

from ..netlist import DeviceOptions, Hardware, Stopped
from ..plan import hardware_of
from .changes import Planned, changed_values, keep_devices
from .loop import STOPPING_SIGNALS, Outcome, Sink, handled, run_to_end
from .result import Interrupted, Result, RowBuffer
from .session import RunOptions, Session, check_device_options
from .timing import PARTS, Timing
