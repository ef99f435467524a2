"""For blocks whose ports follow from a file: the ports' names, and programs that copy between them and a buffer."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...runtime import Block
from ...runtime.authoring import Routine
from ...runtime.formula import Instruction, Program

Place = tuple[str, int]  # a field, and an element of it


def port_names(names: Iterable[str], owner: type[Block], prefix: str, reserved: Collection[str] = ()) -> list[str]:
    """Each name, made fit for a port of `owner`. One that starts with a digit gets the prefix, and a taken one _."""
    ports: dict[str, None] = {}
    for name in names:
        port = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
        port = port if port.isidentifier() else f"{prefix}_{port}"
        while hasattr(owner, port) or port in Block.__annotations__ or port in reserved or port in ports:
            port += "_"
        ports[port] = None
    return list(ports)


def places_in(field: str, size: int) -> list[Place]:
    return [(field, element) for element in range(size)]


def copy_routines(copies: Mapping[str, tuple[list[Place], list[Place]]]) -> dict[str, Any]:
    """For a block's class: a `Routine` for each (to, source), and `_programs`, which its `setup` assigns to them."""
    routines = {name: Routine(*dict(to + source)) for name, (to, source) in copies.items()}
    return routines | {"_programs": {name: _copying(*copy) for name, copy in copies.items()}}


def _copying(to: list[Place], source: list[Place]) -> Program:
    instructions: list[Instruction] = []
    for stored, loaded in zip(to, source, strict=True):
        instructions += [Instruction("load", (), *loaded), Instruction("store", (len(instructions),), *stored)]
    return Program(tuple(instructions))
