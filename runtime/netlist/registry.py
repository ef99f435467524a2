"""Finds a block class by the name a graph gives it."""

from __future__ import annotations

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from ..authoring import Block
from ..errors import Invalid, closest_name, describe_exception, suggest
from ..files import FileRef, locate_input
from ..usercode import import_file


@cache
def installed_blocks() -> dict[str, list[EntryPoint]]:
    """Every installed block type, ours and other packages' alike. None is imported yet."""
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(entry_points(group="blockrun.blocks"), key=lambda point: point.name):
        found.setdefault(point.name, []).append(point)
    return found


def find_block(name: str, folder: Path = Path()) -> type[Block]:
    """The class of a block type: `gain` is installed, and `my_blocks.py:Spring` is in a file under `folder`."""
    file, colon, class_name = name.rpartition(":")
    if colon and file.endswith(".py"):
        module = import_file(locate_input(FileRef(folder, file, code=True)))
        classes = {key: value for key, value in vars(module).items() if _is_block(value)}
        if class_name not in classes:
            raise Invalid(f"{file} has no Block subclass named {class_name}. {suggest(class_name, classes)}")
        return classes[class_name]
    if name.endswith(".py"):
        raise Invalid(f"name the class as well, like {name}:Spring.")
    return _installed_block(name)


@cache
def _installed_block(name: str) -> type[Block]:
    if name not in installed_blocks():
        close = closest_name(name, installed_blocks())
        cure = f"Did you mean {close}?" if close else "`blockrun blocks` lists them; a subgraph is named FILE.yaml."
        raise Invalid(f"there is no block type {name[:100]!r}. {cure}")
    point, *others = installed_blocks()[name]
    if others:
        raise Invalid(f"both {point.module} and {others[0].module} provide the block {name}. Uninstall one.")
    try:
        cls = point.load()
    except Exception as error:
        reason = describe_exception(error, None)
        raise Invalid(f"the block {name} cannot be imported from {point.module}: {reason}") from error
    if not _is_block(cls):
        raise Invalid(f"the entry point {name} = {point.value} is not a Block subclass.")
    return cls


def _is_block(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Block) and value is not Block
