"""What is known of a kernel's arguments before it is optimised, and the parts of the module that results."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..assembly import Blocks, NotWidenable, read_blocks
from .dialect import NotExportable

MAIN = "blockrun_main"

_FUNCTION = re.compile(r'^define (.*?)(@"[^"]*"|@[-\w$.]+)\((.*?)\)[^()\n]*{\n(.*?)^}', re.MULTILINE | re.DOTALL)


class Binding(NamedTuple):
    """What holds for one argument in every call of a kernel."""

    length: int | None = None  # of an array of variable length
    words: bytes | None = None  # its value, if that never changes
    unread: bool = False  # nothing reads what is stored there


class Parameter(NamedTuple):
    type: str
    reads: bool
    writes: bool


class Function(NamedTuple):
    """A function of a module. Its parameters are `%slot0`, `%slot1` and so on."""

    returns: str
    parameters: list[Parameter]
    blocks: Blocks

    @property
    def may_fail(self) -> bool:
        ends = (block[-1].text for block in self.blocks.values() if block)
        return any(end.startswith("ret ") and end != "ret i32 0" for end in ends)


def read_functions(module: str) -> dict[str, Function]:
    """The functions that a module defines, by their names with the `@`."""
    return {name: _function(start, listed, body) for start, name, listed, body in _FUNCTION.findall(module)}


def _function(start: str, listed: str, body: str) -> Function:
    declared = re.findall(r'(\w+)([^%]*)(%"[^"]*"|%[-\w$.]+)', listed)
    slots = {name: f"%slot{index}" for index, (_, _, name) in enumerate(declared)}
    body = re.sub(r'%"[^"]*"|%[-\w$.]+', lambda found: slots.get(found[0], found[0]), body)
    parameters = []
    for (type, promises, _), slot in zip(declared, slots.values(), strict=True):
        is_used = bool(re.search(rf"{slot}\b", body)) and "readnone" not in promises
        parameters.append(
            Parameter(type, is_used and "writeonly" not in promises, is_used and "readonly" not in promises)
        )
    try:
        return Function(start.split()[-1], parameters, read_blocks(body))
    except NotWidenable as error:
        raise NotExportable(f"cannot be written in C, as {error}") from None
