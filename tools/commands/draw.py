"""`blockrun draw`"""

from __future__ import annotations

from argparse import Namespace

from rich.console import Console

from ...runtime.files import check_output, replacing
from .. import cli, diagram, options


def main(given: Namespace) -> int:
    plan = options.graph(given).plan
    if not given.output:
        Console().print(diagram.text_view(plan, given.expand))
        return cli.DONE
    check_output(given.output, diagram.FORMATS, [given.graph, *plan.data_files])
    picture = diagram.render(plan, given.output.suffix.lower(), given.expand)
    with replacing(given.output) as file:
        file.write(picture)
    print(f"Wrote {given.output}")
    return cli.DONE
