"""The operator of a run on devices, at a terminal."""

from __future__ import annotations

import select
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from ..runtime.errors import Invalid


class TerminalOperator:
    """Writes to standard error, and reads answers from standard input. `reword` is applied to each sentence."""

    def __init__(self, reword: Callable[[str], str] = str) -> None:
        self._reword = reword

    def tell(self, lines: Sequence[str]) -> None:
        with suppress(OSError):
            sys.stderr.write("".join(f"{self._reword(line)}\n" for line in lines))
            sys.stderr.flush()

    def show_table(self, rows: Sequence[Sequence[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, *cells in rows:
            print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ", file=sys.stderr)

    def confirm(self, question: str, withdrawn: Callable[[], bool] | None = None) -> bool:
        print(f"{self._reword(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        try:
            # A thread that asks must be able to give up, or it would take the next answer, and abort Python's exit.
            while withdrawn and sys.platform != "win32":
                typed = select.select([sys.stdin], [], [], 0.05)[0]
                if withdrawn():
                    return False
                if typed:
                    break
            return input().strip().lower() in ("y", "yes")
        except (EOFError, OSError):
            raise Invalid("there is nobody to ask. Run it in a terminal, or add `yes=True`.") from None
