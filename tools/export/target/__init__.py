"""What goes with an export to its target: a self-test, and an example of a firmware's loop."""

from .files import target_files
