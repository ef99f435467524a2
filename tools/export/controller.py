"""Cuts the controller out of a graph: all that lies outside the rig, and that the rig or a check depends on."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from ...runtime import Block, Fresh, GraphError, Handle, Output
from ...runtime.authoring import declaration
from ...runtime.errors import Problem, Problems
from ...runtime.netlist import BACKGROUND, WHILE, Endpoint, Instance, OutputRef, Scope, Source, signal_of
from ...runtime.plan import Plan, add_freshness, look_up, order_blocks

_FLAG = "fresh "  # before a port's name, the flags that the rig's stand-in has for it


class Controller:
    """A `plan` in which only the controller runs, and each block of the rig is a stand-in that gives its outputs.

    `inputs` and `outputs` are by their names in the graph. `previous` are the inputs that answer a command within its
    tick, and `late` the blocks that wait for those. `refused` says why some blocks cannot be exported; those are idle.
    """

    def __init__(self, whole: Plan) -> None:
        whole.refuse_edited_files()
        plan = whole.recipe._replace(adaptations=()).make()  # its blocks are altered below
        rig = set(plan.rig_blocks)
        self._aliases = _subgraph_outputs(plan.scope)
        commands = dict.fromkeys(ref for block in plan.rig_blocks for ref in block.refs() if ref.block not in rig)
        self.outputs: dict[str, Source] = {self._label(ref): ref for ref in commands if signal_of(ref).size}
        if not rig:
            self.outputs = {probe.label: probe.source for probe in plan.log}
        if not self.outputs:
            found = "the rig reads nothing from the blocks outside it" if rig else "it has no rig and logs nothing"
            cure = "Move the controller out of the rig, to `blocks`." if rig else "List its outputs under `log`."
            raise GraphError([Problem(plan.document.where, f"there is no controller to export: {found}. {cure}")])

        guards = [block for block in plan.blocks if block not in rig and _is_wanted_for_itself(block)]
        wanted = [ref for source in self.outputs.values() for ref in source.refs()]
        wanted += [OutputRef(block, "") for block in guards]
        idle = plan.running_only(wanted, rig).idle
        self.blocks = [block for block in plan.blocks if block not in idle]
        read = {ref for block in self.blocks for ref in block.refs()} | set(wanted)
        every = (OutputRef(block, port) for block in plan.blocks for port in block.declared.outputs)
        fed = [ref for ref in every if ref in read and signal_of(ref).size and (ref.block in rig or _is_external(ref))]
        self.inputs = {self._label(ref): ref for ref in fed}
        self._answers = _following(commands, plan.rig_blocks)
        self.previous = (self._answers.keys() & fed) - commands.keys()
        self.refused = {block: reason for block in self.blocks if (reason := _obstacle(block))}

        self.docs: dict[Source, str] = {
            OutputRef(block, port): output.doc
            for block in plan.blocks
            for port, output in block.declared.outputs.items()
        }

        for block in plan.rig_blocks:
            _stand_in(block)
        plan = _with_new_freshness(plan).running_only(wanted, rig)
        self.late = self._late_blocks([block for block in plan.in_order if block not in plan.idle])
        self.plan = replace(plan, idle=plan.idle.union(self.refused))

    def flags(self, ref: OutputRef) -> OutputRef | None:
        """The freshness flags of an input from the rig."""
        return OutputRef(ref.block, _FLAG + ref.port) if _FLAG + ref.port in ref.block.signals else None

    def _late_blocks(self, running: list[Instance]) -> set[Instance]:
        """The blocks whose outputs or checks need a `previous` input. It refuses those that a command needs."""
        late = _following([each for ref in self.previous for each in (ref, self.flags(ref)) if each], running)
        commands = [ref for source in self.outputs.values() for ref in source.refs()]
        for block in running:
            needed = [*(ref for ref in commands if ref.block is block), *block.refs([WHILE])]
            if waiting := [ref for ref in needed if ref in late]:
                self.refused[block] = self._answered_too_late(_chain(late, waiting[0])[0])
        checking = (block for block in running if "check" in block.declared.methods)
        return {ref.block for ref in late} | {block for block in checking if not late.keys().isdisjoint(block.refs())}

    def _answered_too_late(self, given: OutputRef) -> str:
        """Why a command cannot wait for one of the `previous` inputs, or for its flags."""
        label, answer = next(item for item in self.inputs.items() if given in (item[1], self.flags(item[1])))
        command, *way = _chain(self._answers, answer)
        blocks = ", ".join(dict.fromkeys(ref.block.name for ref in way))
        return (
            f"needs {label}, which the rig works out from the command {self._label(command)} of the same tick, in "
            f"{blocks}. A step takes all its inputs before it gives a command. If that is the controller's work, move "
            "it out of the rig. If it is the plant's, put a `delay` on the way, as a real sensor would have"
        )

    def _label(self, ref: OutputRef) -> str:
        is_first = ref.port == next(iter(ref.block.declared.outputs))
        return self._aliases.get(ref) or (ref.block.name if is_first else str(ref))


def _subgraph_outputs(scope: Scope) -> dict[Source, str]:
    """The sources that a subgraph of the graph file gives as its outputs, with their names there."""
    found = {}
    for name, entry in scope.entries.items():
        for port in entry.outputs if isinstance(entry, Scope) else ():
            with suppress(KeyError):  # it passes on an input that is not wired
                source = look_up(scope, f"{name}.{port}")
                if isinstance(source, OutputRef) and source.block.name.startswith(f"{name}."):
                    found.setdefault(source, f"{name}.{port}")
    return found


def _is_wanted_for_itself(block: Instance) -> bool:
    """Whether a block has an effect besides its outputs, as a trip has."""
    return not block.declared.outputs or not {"check", "write"}.isdisjoint(block.declared.methods)


def _is_external(ref: OutputRef) -> bool:
    output = ref.block.declared.outputs.get(ref.port)
    return bool(output and output.external)


def _following(sources: Iterable[OutputRef], blocks: Collection[Instance]) -> dict[OutputRef, OutputRef | None]:
    """Some outputs, and those of the blocks that depend on them within a tick, each with one through which it does."""
    found: dict[OutputRef, OutputRef | None] = dict.fromkeys(sources)
    needs = {OutputRef(block, port): list(needed_in_tick(block, port)) for block in blocks for port in block.signals}
    while more := {ref: each for ref, needed in needs.items() if ref not in found for each in needed if each in found}:
        found |= more
    return found


def _chain(following: Mapping[OutputRef, OutputRef | None], last: OutputRef) -> list[OutputRef]:
    """The outputs from one of the sources of `_following` to one that it found."""
    chain = [last]
    while before := following[chain[-1]]:
        chain.append(before)
    return chain[::-1]


def needed_in_tick(block: Instance, output: str) -> Iterator[OutputRef]:
    """The outputs that one of a block's own is computed from, within a tick."""
    ports = [port for port in block.needs(output) if any(lane.feeds_through(port) for lane in block.objects)]
    flags = [name for name, flag in block.declared.fresh.items() if flag.port in ports]
    return block.refs([*ports, *flags, WHILE, BACKGROUND])


def _obstacle(block: Instance) -> str:
    declared = block.declared
    if issubclass(declared.cls, Endpoint):
        return "talks to the world outside the graph. Move it to the rig, and let the firmware do that"
    if declared.of_kind(Handle):
        return "calls a library that the export would lack. Move it to the rig, or use another kind of block"
    if declared.overrides("reset"):
        return "keeps state outside its fields, which `reset` makes in Python. Keep that in `State` fields"
    return ""


def _stand_in(block: Instance) -> None:
    """Make a block of the rig one with no inputs, whose outputs are fed in every tick, each with its flags."""
    ports = {port: Output("n", external=True) for port in block.declared.outputs}
    block.signals = {port: block.signals[port] for port in ports}
    cls = type("StandIn", (Block,), ports | {_FLAG + port: Fresh(port) for port in ports})
    block.declared = declaration(cls)
    block.objects = [cls()]
    block.wires = {}
    block.lanes = ()
    block.conditions = ()
    block.period = 1


def _with_new_freshness(plan: Plan) -> Plan:
    """The plan with the hidden blocks that carry the stand-ins' flags, and with no log."""
    for block in plan.blocks:
        for name in _flags_of_inputs(block):
            block.wires.pop(name, None)
    problems = Problems()
    levels = order_blocks(plan.blocks + add_freshness(plan.blocks, plan.rate), problems)
    problems.raise_any()
    return replace(plan, levels=levels, probes=[], log=[], rig_blocks=[])


def _flags_of_inputs(block: Instance) -> Iterator[str]:
    return (name for name, flag in block.declared.fresh.items() if flag.port in block.declared.inputs)
