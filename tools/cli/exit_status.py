"""The exit statuses of the commands."""

DONE = 0
BOUND_BROKEN = 1
BAD_INPUT = 2
FAULT = 3
SIGNALLED = 128  # plus the signal's number, as a shell reports it
