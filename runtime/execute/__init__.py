"""Runs a simulation to its end, as fast as it can or against the clock, with its devices and logs."""

from .changes import PlannedChange, changed_values, refuse_device_changes
from .hardware import DeviceOptions, Hardware, Operator, Stopped, check_device_options, hardware_of, installed_operator
from .kept_run import KeptRun
from .link_process import Traffic
from .loop import STOPPING_SIGNALS, Outcome, Sink, handling_signals, run_to_end
from .result import Interrupted, Result, RowBuffer
from .session import RunOptions, Session
from .stepped import SteppedRun
from .timing import PARTS, Timing
