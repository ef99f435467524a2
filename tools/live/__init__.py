"""`--live`: the report's page on a running graph. docs/live.md describes it.

The loop's `Pilot` talks through a `Desk` in shared memory to a server process, which has a third work out the changes.
"""

from .run import Live
