"""`export`: from a graph to the C of its controller."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ...runtime import Graph, GraphError
from ...runtime.document import check_argument, check_flags, path_argument
from ...runtime.engine import TIME, MemoryLayout, Role, Schedule, ccode
from ...runtime.errors import Problem
from ...runtime.graph import check_graph
from ...runtime.netlist import Instance, OutputRef, Source, signal_of
from ...runtime.plan import DEFAULT_RIG, Tunable
from ...runtime.units import parse_unit, show_unit
from .comparison import Comparison
from .controller import Controller
from .files import write_files
from .fmu import is_fmu, write_fmu
from .header import write_header
from .interface import Export, Parameter, Port
from .internals import Internals
from .precision import compare, untested
from .source import LOCALS, Member, SourceFile, state_bytes, waiting_params
from .target import target_files
from .tunables import find_copies, values_of


def export(
    graph: Graph, folder: str | os.PathLike[str] | None = None, *, name: str | None = None, float32: bool = False
) -> Export:
    """Write a graph's controller as C. Raises `GraphError`, with every block that cannot be exported.

    Parameters
    ----------
    graph
        The controller is all that lies outside its rig.
    folder
        Where to write NAME.c, NAME.h, a self-test and an example, or a file that ends in .fmu. If left out, nothing is
        written.
    name
        NAME, in place of that of the graph's file.
    float32
        Compute in single precision. This needs a C compiler, to run the graph's simulation in that form too. It raises
        `GraphError` if that spoils the controller.
    """
    check_graph(graph)
    check_argument("name", name, str | None, "text")
    check_flags(float32=float32)
    code = translate(graph, name, float32)
    if float32:
        code = replace(code, comparison=_comparison(code, graph))
        code = replace(code, header=write_header(code, graph.plan, ccode.Dialect(True)))
    if folder is not None:
        write_export(code, graph, path_argument("folder", folder))
    return code


def write_export(code: Export, graph: Graph, path: Path) -> list[Path]:
    """Write a graph's export into a folder, or as the FMU that the path names. Returns the files' paths."""
    if is_fmu(path):
        return write_fmu(code, graph.plan, path)
    return write_files(path, {**code.files, **target_files(code, graph.plan, path)})


def _comparison(code: Export, graph: Graph) -> Comparison:
    """How an export in float32 does. A rig with devices has the same controller as the one that simulates them."""
    if not graph.plan.devices:
        return compare(code, graph.plan)
    try:
        simulated = Graph(graph.plan.recipe._replace(rig=DEFAULT_RIG).make())
    except GraphError:
        return untested(code)
    return compare(translate(simulated, code.name, float32=True), simulated.plan)


def _name(graph: Graph, given: str | None) -> str:
    """The export's name, which must not hide a header that its files include, or give a name that they use."""
    document = graph.plan.document
    own = Path(document.where.file).stem if document.source else "controller"
    return ccode.Namespace(["math", "stdint", "features", "tick", "to"]).add(given or own).rstrip("_")


def translate(graph: Graph, name: str | None = None, float32: bool = False) -> Export:
    """The C of a graph's controller, which has not been run."""
    name = _name(graph, name)
    dialect = ccode.Dialect(float32)
    controller = Controller(graph.plan)
    schedule = Schedule(controller.plan)
    layout = schedule.memory
    copies = find_copies(graph.plan, controller, layout, {at for draws in layout.draws for at in draws.only_if})
    commands = [at for source in controller.outputs.values() for at in layout.addresses_of(source)]
    fed = [each for ref in controller.inputs.values() for each in (ref, controller.flags(ref)) if each]
    tuned = [copy.address for found in copies.values() for copy in found or ()]
    calls = ccode.Calls(schedule, commands, [*tuned, *(at for ref in fed for at in layout.addresses_of(ref))])

    inputs = list(_inputs(controller, calls))
    members = ccode.Namespace()
    outputs = [_member(members, label, source, layout, controller) for label, source in controller.outputs.items()]
    copies = {key: found and [copy for copy in found if calls.read[copy.address]] for key, found in copies.items()}
    setters = ccode.Namespace()
    params = {
        _parameter(key, f"{name}_set_{setters.add(key)}", graph.plan.tunable[key]): found
        for key, found in copies.items()
        if found
    }
    public = [f"{name}_{part}" for part in ("real", "state", "inputs", "outputs", "init", "step")]
    names = ccode.Namespace([*ccode.CALLED, *LOCALS, *public, *(param.setter for param in params)])
    outside = [span for member in (*inputs, *outputs) for span in member.spans]
    outside += (range(copy.address, copy.address + 1) for found in params.values() for copy in found)
    variables = ccode.Variables(calls, outside, names)
    numbers = _numbers(controller, inputs)
    tick = ccode.TickCode(calls, variables, numbers, dialect, names)
    _refuse(dict(_drawing(calls)) | calls.refused | controller.refused)

    running = (block for block in controller.plan.in_order if block in controller.blocks)
    computed = [(block, words) for block in running for words in _output_words(block, layout)]
    code = Export(
        name=name,
        header="",
        source="",
        float32=dialect.float32,
        period=1 / graph.plan.rate,
        inputs=tuple(member.port for member in inputs),
        outputs=tuple(member.port for member in outputs),
        params=tuple(params),
        fixed_params=tuple(key for key, found in copies.items() if found is None),
        blocks=tuple(dict.fromkeys(block.name for block in sorted(numbers, key=numbers.__getitem__))),
        timed=_timed(calls),
        state_bytes=state_bytes(variables, dialect, waiting_params((member.port for member in inputs), params)),
        internals=Internals(
            controller,
            schedule,
            variables,
            computed=calls.changing,
            taken=[at for member in inputs for at in member.addresses],
            given=commands,
            feeders=[member.block for member in inputs],
            givers=[member.block for member in outputs],
        ),
    )
    source = SourceFile(code, tick, variables, dialect, controller.late).text(inputs, outputs, computed, params)
    return replace(code, header=write_header(code, graph.plan, dialect), source=source)


def _member(names: ccode.Namespace, label: str, source: Source, layout: MemoryLayout, controller: Controller) -> Member:
    signal = signal_of(source)
    units = tuple(show_unit(unit) if unit and any(unit) else "" for unit in signal.element_units)
    port = Port(names.add(label), label, tuple(signal.suffixes()), units)
    if isinstance(source, OutputRef):
        port = port._replace(
            previous=source in controller.previous, origin=str(source), doc=controller.docs.get(source, "")
        )
    return Member(port, list(layout.addresses_of(source)), next(source.refs()).block)


def _inputs(controller: Controller, calls: ccode.Calls) -> Iterator[Member]:
    """The inputs, and then the flags of those whose freshness matters."""
    names = ccode.Namespace()
    flagged = []
    for label, ref in controller.inputs.items():
        member = _member(names, label, ref, calls.layout, controller)
        yield member
        if (flags := controller.flags(ref)) and calls.read[words := list(calls.layout.addresses_of(flags))].any():
            flagged.append(member._replace(addresses=words))
    for member in flagged:
        port = member.port
        yield member._replace(
            port=port._replace(name=names.add(f"{port.name}_stale"), units=("",) * port.size, stale=True)
        )


def _parameter(name: str, setter: str, tunable: Tunable) -> Parameter:
    unit = parse_unit(tunable.unit)[1]
    return Parameter(name, setter, values_of(tunable), tunable.low, tunable.high, show_unit(unit) if any(unit) else "")


def _numbers(controller: Controller, inputs: list[Member]) -> dict[Instance, int]:
    """The number of each block that may fail. A hidden block has that of the block that it serves."""
    plan = controller.plan
    blocks = [*(member.block for member in inputs), *controller.blocks]
    blocks += (block for block in plan.in_order if block not in plan.idle)
    by_name = {name: number for number, name in enumerate(dict.fromkeys(block.name for block in blocks), 1)}
    return {block: by_name[block.name] for block in blocks}


def _output_words(block: Instance, layout: MemoryLayout) -> Iterator[range]:
    for port, output in block.declared.outputs.items():
        if not output.external:
            start = layout.addresses[block, port]
            yield range(start, start + signal_of(OutputRef(block, port)).size)


def _timed(calls: ccode.Calls) -> tuple[str, ...]:
    clocks = {TIME, *(clock.t for clock in calls.layout.clocks.values())}
    readers = (call.block for call in calls.live if any(words.start in clocks for _, words in calls.arguments(call)))
    return tuple(dict.fromkeys(block.name for block in readers if block))


def _drawing(calls: ccode.Calls) -> Iterator[tuple[Instance, str]]:
    """The blocks whose random draws matter."""
    layout = calls.layout
    drawn = {draws.columns.start for draws in layout.draws if not draws.only_if or calls.image[draws.only_if].any()}
    for (block, name), address in layout.addresses.items():
        if layout.cells[block][name].role is Role.RANDOM and address in drawn and block in calls.running:
            yield block, "draws random numbers, which only a run supplies. Move it to the rig, or take its noise away"


def _refuse(reasons: Mapping[Instance, str]) -> None:
    if reasons:
        messages = {
            block: f"{block.name} cannot be exported: it {reason.rstrip('.')}." for block, reason in reasons.items()
        }
        raise GraphError(Problem(block.where, message) for block, message in messages.items())
