"""`--live`: the report's page on a running graph. docs/live.md describes it.

The loop's `LiveRemote` talks to a server process through `LiveSharedMemory`. A third process works out the changes.
"""

from .run import Live
