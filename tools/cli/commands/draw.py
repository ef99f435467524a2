"""`blockrun draw` shows a graph's diagram, or saves it."""

from __future__ import annotations

import time
from argparse import Namespace
from pathlib import Path

from rich.console import Console

from ....runtime.errors import GraphError, Invalid
from ....runtime.files import SUBSTITUTE_FILE, FileRef, atomic_write, check_output, set_context, size_and_mtime
from ...diagram import FORMATS, render, text_view
from ...printing import print_error, print_message, print_written
from .. import options
from ..exit_status import DONE

POLL = 0.1  # seconds


def main(given: Namespace) -> int:
    if not given.watch:
        _draw(given)
        return DONE
    if given.output:
        check_output(given.output, FORMATS, [given.graph])
    while True:
        stamps = _draw_noting_files(given)
        print(f"Watching {given.graph} and the files it uses. Ctrl-C ends it.", flush=True)
        while all(size_and_mtime(path) == seen for path, seen in stamps.items()):
            time.sleep(POLL)
        time.sleep(POLL)  # an editor may save in several steps


def _draw(given: Namespace) -> None:
    plan = options.graph(given).plan
    if not given.output:
        Console().print(text_view(plan, given.expand))
        return
    check_output(given.output, FORMATS, plan.inputs)
    picture = render(plan, given.output.suffix.lower(), given.expand)
    with atomic_write(given.output) as file:
        file.write(picture)
    print_written(given.output)


def _draw_noting_files(given: Namespace) -> dict[Path, tuple[int, int] | None]:
    """Draw, and return the stamp of each file that the graph names, even one that is missing or at fault."""
    stamps = {given.graph: size_and_mtime(given.graph)}

    def note(file: FileRef) -> None:
        importable = file.path.parent.glob("*.py") if file.code else ()
        for path in (file.path, *importable):
            stamps.setdefault(path, size_and_mtime(path))

    if not given.output:
        Console().clear()
    try:
        with set_context(SUBSTITUTE_FILE, note):
            _draw(given)
    except GraphError as error:
        print_message(error)
    except (Invalid, OSError) as error:
        print_error(error)
    return stamps
