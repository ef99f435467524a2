"""Finds where a hold stands between continuous blocks, which a user who drew them may not expect."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ..continuous import ContinuousLinear
from ..netlist import Instance
from .digraph import edges_of
from .systems import System, is_continuous, linked_groups, list_names, obstacle


class Cure(NamedTuple):
    """What to do about a hold: in a few words for a diagram, and in full."""

    brief: str
    full: str


class Hold(NamedTuple):
    """The holds in one group of linked blocks. They stand at the inputs of `readers`."""

    readers: list[Instance]
    found: str
    cure: Cure

    def __str__(self) -> str:
        return f"{self.found}. {self.cure.full}"


def find_holds(blocks: list[Instance], rig: Collection[Instance], systems: list[System]) -> list[Hold]:
    """The holds between continuous blocks.

    Maths outside the rig that reads or drives it is a controller, so the hold there is meant.
    """

    def counts(source: Instance, reader: Instance) -> bool:
        return (source in rig) == (reader in rig) or (is_continuous(source) and is_continuous(reader))

    joined = {member: system.block for system in systems for member in system.members}
    position = {block: index for index, block in enumerate(blocks)}
    holds = []
    for group in linked_groups(blocks, counts):
        cut = [(a, b) for a, b in edges_of(group) if a not in joined or joined[a] is not joined.get(b)]
        linked = sorted(group, key=position.__getitem__)
        continuous = list(filter(is_continuous, linked))
        if cut and len(continuous) > 1:
            reading = {reader for _, reader in cut if reader in joined or is_continuous(reader)}
            readers = [block for block in linked if block in reading]
            found = f"{list_names(continuous)} are continuous, but a hold stands before {list_names(readers)}"
            holds.append(Hold(readers, f"{found}, which adds half a period of lag", _cure(linked, rig)))
    return holds + _sampled_physics([block for block in blocks if block in rig])


def _sampled_physics(rig: list[Instance]) -> list[Hold]:
    """The holds after sampled blocks that pass for physics. Their class names what to use instead, in `as_physics`."""
    instead = {block: cure for block in rig if (cure := getattr(block.declared.cls, "as_physics", ""))}
    groups = linked_groups(rig, lambda source, reader: True, also=instead) if instead else []
    readers = {block: list(group[block]) for group in groups for block in group}
    holds = []
    for block in filter(readers.get, instead):
        found = (
            f"{block.name} is sampled between continuous blocks, so a hold stands before {list_names(readers[block])}"
        )
        cure = Cure(f"replace {block.name}", f"If it is physics, use {instead[block]}.")
        holds.append(Hold(readers[block], f"{found}, which adds half a period of lag", cure))
    return holds


def _cure(linked: list[Instance], rig: Collection[Instance]) -> Cure:
    if outside := [block for block in linked if block not in rig]:
        physics = "Move what is physics into a rig, where it becomes one system."
        if not any(isinstance(block.objects[0], ContinuousLinear) for block in outside):
            return Cure("join in a rig", physics)
        controllers = "Give a controller `method: tustin`, or `method: zoh` to keep its hold."
        return Cure("use a rig or method", f"{physics} {controllers}")
    if apart := next(filter(obstacle, linked), None):
        found = f"{apart.name} {obstacle(apart)}, so it cannot join the others"
        return Cure("raise the rate", f"{found}. A higher rate shortens the hold.")
    return Cure("use one rate", "Give them, and the maths between them, one rate.")
