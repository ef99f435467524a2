"""The last words of a command that drove joints: what is still wrong, and how to end a hold."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace

from ...runtime.execute import Stopped
from ..printing import print_message


def offer_release(stopped: Stopped, given: Namespace) -> None:
    for line in stopped.failures:  # again, as the summary may have pushed them off the screen
        print_message(line)
    if not stopped.release:
        return
    if sys.stdin.isatty() and not given.yes:
        print(
            "Support the load, then type `release`. Anything else leaves it held: ", end="", file=sys.stderr, flush=True
        )
        try:
            if sys.stdin.readline().strip().lower() == "release":
                stopped.release()
                return
        except KeyboardInterrupt:
            print(file=sys.stderr)
    words = ["blockrun", "release", str(given.graph), "--rig", given.rig, *(f"--set={each}" for each in given.set)]
    words += [f"--params={given.params}"] if given.params else []
    print(f"To release it: {shlex.join(words)}", file=sys.stderr)
