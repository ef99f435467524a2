"""For blocks whose ports follow from a file: reading it, naming the ports, and copying them to and from a buffer."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ...runtime import Block, Invalid
from ...runtime.authoring import Routine
from ...runtime.files import size_and_mtime
from ...runtime.formula import Instruction, Program

T = TypeVar("T")
Place = tuple[str, int]  # a field, and an element of it


def read_file(path: Path, read: Callable[[Path, object], T]) -> T:
    """Call `read` with a path and a stamp that changes with the file. Raises `Invalid`, at the parameter `file`."""
    try:
        return read(path, size_and_mtime(path))
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}. Check the path.", param="file") from None
    except Invalid as error:
        raise type(error)(str(error), param="file") from None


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
