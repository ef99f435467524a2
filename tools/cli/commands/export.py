"""`blockrun export` writes a graph's controller as C."""

from __future__ import annotations

from argparse import Namespace

from ....runtime.errors import Where, located
from ...export import export, write_export
from ...printing import print_written
from .. import options
from ..exit_status import DONE


def main(given: Namespace) -> int:
    graph = options.graph(given)
    code = export(graph, float32=given.float32)
    with located(Where("-o")):
        written = write_export(code, graph, given.output)
    print(code)
    print_written(*written)
    return DONE
