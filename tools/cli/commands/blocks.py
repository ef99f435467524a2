"""`blockrun blocks` lists the block types, or describes one."""

from __future__ import annotations

from argparse import Namespace

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ....runtime import Invalid
from ....runtime.netlist import installed_blocks
from ...printing import print_message
from ...reference import BlockPage, block_page, markdown
from ..exit_status import DONE


def main(given: Namespace) -> int:
    pages = [block_page(given.type)] if given.type else _every_page()
    console = Console()
    if given.markdown:
        print(markdown(pages), end="")
    elif given.type:
        (page,) = pages
        details = "\n\n".join(filter(None, [page.equations, page.notes]))
        console.print(Text.assemble((page.name, "bold"), "  ", page.summary))
        console.print(Padding(Text(details), (1, 0, 0, 2), expand=False))
        for header, rows in page.tables:
            table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False)
            for row in rows:
                table.add_row(*map(Text, row))
            console.print("", table)
    else:
        table = Table.grid(padding=(0, 2))
        for page in pages:
            table.add_row(Text(page.name, "bold"), Text(page.summary))
        console.print(table, "", "`blockrun blocks TYPE` gives a block's ports, parameters and equations.", sep="\n")
    return DONE


def _every_page() -> list[BlockPage]:
    pages = []
    for name in installed_blocks():
        try:
            pages.append(block_page(name))
        except Invalid as error:  # one broken package should not hide the rest
            print_message(f"blockrun: {error}")
    return pages
