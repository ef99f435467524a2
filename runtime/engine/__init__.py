"""From a checked graph to a tick: memory, schedule, and the compiled and Python ways to run it."""
