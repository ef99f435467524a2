"""Finds the continuous blocks of a rig, and the maths between them, that advance as one system with no hold inside."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from ..authoring import Block, Integrated, Random, declaration
from ..continuous import ContinuousLinear, IntegratedSystem
from ..errors import GraphError, Invalid, Problems
from ..netlist import Instance
from ..usercode import is_blockruns
from .digraph import digraph, postorder, reverse, weak_components
from .system_equations import FieldElement, SystemEquations

MOST_NAMED = 4
_HOOKS = ("read", "write", "reset", "snapshot")


class System(NamedTuple):
    """Blocks that advance together. The hidden `block` does so in place of their `update`."""

    members: list[Instance]  # in the order of their outputs, where one in a loop may stand twice
    block: Instance
    states: list[tuple[Instance, str]]  # the fields that make up the joint state
    fed: list[FieldElement]  # what `block` is given beside that state

    @property
    def is_integrated(self) -> bool:
        """False if it is linear, and sampled exactly."""
        return self.block.declared.cls is IntegratedSystem

    def revised(self, objects: Mapping[Instance, list[Block]]) -> Block | None:
        """The hidden block's object, where some members have other objects. None if it is then of another kind."""
        own = self.block.objects[0]
        try:
            made, fed = SystemEquations(self.members, [member for member, _ in self.states], objects).block(own.dt)
        except Invalid:
            return None
        return made if type(made) is type(own) and fed == self.fed else None


def find_systems(levels: list[list[Instance]], physics: Collection[Instance], rate: float) -> list[System]:
    """The systems among the blocks that are `physics`. Raises `GraphError`."""
    joinable = [block for block in physics if not obstacle(block)]
    groups = linked_groups(joinable, lambda source, reader: source.period == reader.period)
    number = {block: index for index, group in enumerate(groups) for block in group}
    ordered: list[list[Instance]] = [[] for _ in groups]
    for block in (block for level in levels for block in level if block in number):
        ordered[number[block]].append(block)
    return [_system(members, members[0].period / rate) for members in ordered]


def linked_groups(
    blocks: Iterable[Instance], counts: Callable[[Instance, Instance], bool], also: Iterable[Instance] = ()
) -> list[dict[Instance, dict[Instance, None]]]:
    """Graphs of continuous blocks and the maths between them, joined by the wires that count. None is a lone block.

    The blocks in `also` link them as maths does.
    """
    blocks = list(blocks)
    continuous = list(filter(is_continuous, blocks))
    if not continuous:
        return []
    nodes = dict.fromkeys([*continuous, *filter(_is_maths, blocks), *also])
    wires = ((ref.block, reader) for reader in nodes for ref in reader.refs(list(reader.declared.inputs)))
    graph = digraph((wire for wire in wires if wire[0] in nodes and counts(*wire)), nodes)
    between = set(postorder(graph, continuous)).intersection(postorder(reverse(graph), continuous))
    graph = {block: {end: None for end in ends if end in between} for block, ends in graph.items() if block in between}
    groups = ({block: graph[block] for block in group} for group in weak_components(graph))
    return [group for group in groups if any(group.values())]


def is_continuous(block: Instance) -> bool:
    """Whether a block has a state in continuous time, and is not declared a sampled controller."""
    lane = block.objects[0]
    if isinstance(lane, ContinuousLinear):
        return lane.equations is not None and len(lane.equations.A) > 0 and not lane.method
    return isinstance(lane, Integrated) and not _is_sampled(block)


def _is_maths(block: Instance) -> bool:
    """Whether a block's outputs follow from its inputs and the time alone, at any moment."""
    declared = block.declared
    lane = block.objects[0]
    if isinstance(lane, ContinuousLinear):
        return lane.equations is not None and not len(lane.equations.A)
    return not (_is_sampled(block) or declared.of_kind(Random) or any(map(declared.overrides, ("update", *_HOOKS))))


def _is_sampled(block: Instance) -> bool:
    """Whether its class says that it is a digital controller or estimator."""
    return getattr(block.declared.cls, "is_sampled", False) is True


def obstacle(block: Instance) -> str:
    """What keeps a block of a rig out of any system, or else nothing."""
    cls = block.declared.cls
    if block.conditions:
        return "runs under `while`"
    if issubclass(cls, Integrated):
        usual = cls.update is Integrated.update and cls.integrate is Integrated.integrate
    else:
        usual = not issubclass(cls, ContinuousLinear) or is_blockruns(cls)
    if not usual or block.declared.of_kind(Random) or any(map(block.declared.overrides, _HOOKS)):
        return "does more in a tick than integrate"
    return ""


def list_names(blocks: Iterable[Instance]) -> str:
    """The blocks' names for a message, like "a, b and c"."""
    names = list(dict.fromkeys(block.name for block in blocks))
    if len(names) > MOST_NAMED:
        names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _system(members: list[Instance], dt: float) -> System:
    continuous = list(filter(is_continuous, dict.fromkeys(members)))
    name = f"the system of {list_names(continuous)}"
    first = continuous[0]
    problems = Problems()
    with problems.at(first.where, name):
        equations = SystemEquations(members, continuous, {})
        made, fed = equations.block(dt)
        block = Instance(name, "continuous", declaration(type(made)), first.where, first.period, objects=[made])
        return System(members, block, equations.states, fed)
    raise GraphError(problems)
