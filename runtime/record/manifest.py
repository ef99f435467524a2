"""All that a recording says of a run before its first tick. docs/recording.md describes the format."""

from __future__ import annotations

import platform
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ..files import InputFiles, digest, processor
from ..netlist import Instance, OutputRef, Scope, Source, elements, signal_of
from ..plan import Plan, Probe, look_up, plain_margins
from .boundary import command_sources
from .columns import LoggedSignal, describe_probes
from .messages import MOST_NAMED
from .transitions import watched_machines
from .values import PlainValue, plain_params, plain_value

FORMAT = 1
MANIFEST = "blockrun.json"
SIGNALS = "/signals"
EVENTS = "/events"
UNRECORDED = -1


class RunOrigin(NamedTuple):
    """What a plan was made from. `graph` holds the bytes of the file called `name`, or else plain data."""

    name: str
    graph: PlainValue
    overrides: dict[str, PlainValue]
    files: InputFiles


def run_origin(plan: Plan) -> RunOrigin:
    document = plan.document
    graph = PlainValue(document.source or plain_value(document), document.where.folder)
    return RunOrigin(Path(document.where.file).name, graph, plain_params(plan.overrides), plan.files)


def _distinct_probes(plan: Plan) -> list[Probe]:
    """The probes that are recorded: the first with each label."""
    first: dict[str, Probe] = {}
    return [probe for probe in plan.probes if first.setdefault(probe.label, probe) is probe]


def row_fields(plan: Plan) -> list[LoggedSignal]:
    """The fields of a recorded row: each element once, however many probes hold it, and each long signal whole."""
    found: dict[str, LoggedSignal] = {}
    for signal in describe_probes(_distinct_probes(plan)):
        if len(signal.names) > MOST_NAMED:
            found.setdefault(signal.label, signal)
            continue
        for at, (name, unit) in enumerate(zip(signal.names, signal.units, strict=True), signal.columns.start):
            found.setdefault(name, LoggedSignal(name, (), slice(at, at + 1), [name], [unit]))
    return list(found.values())


def run_facts(plan: Plan, seed: int, compiled: bool) -> dict[str, Any]:
    """The run's settings, and the columns in which to find each signal, output, command and machine's state."""
    tape = plan.row_elements
    row = [element for field in row_fields(plan) for element in tape[field.columns]]
    column_of = {element: at for at, element in reversed(list(enumerate(row)))}

    def columns(source: Source) -> list[int]:
        return [column_of.get(element, UNRECORDED) for element in elements(source)]

    def flag_column(ref: OutputRef, index: int) -> int:
        flag = plan.flags.get(ref)
        return column_of[flag, index if signal_of(flag).size > 1 else 0] if flag else UNRECORDED

    def signal(source: Source) -> dict[str, Any]:
        shape, _, names = signal_of(source)
        flags = [flag_column(*element) for element in elements(source)]
        fresh = sorted(set(flags) - {UNRECORDED})
        return {"shape": shape, "names": names, "columns": columns(source), "flags": flags, "fresh": fresh, "period": 1}

    blocks = set(plan.blocks)  # a hidden one has no name of its own
    probes = [probe for probe in _distinct_probes(plan) if blocks.issuperset(ref.block for ref in probe.source.refs())]
    refs = list(dict.fromkeys(ref for probe in probes for ref in probe.source.refs()))
    named = {probe.label: probe.source for probe in probes}
    aliases = {name: source for name, source in _aliases(plan, refs) if name not in named}
    return {
        "rig": plan.rig,
        "seed": seed,
        "rate": plan.rate,
        "compiled": compiled,
        "listed": list(named),
        "signals": {
            name: signal(source)
            for name, source in (named | aliases).items()
            if any(map(column_of.__contains__, elements(source)))
        },
        "outputs": {str(ref): columns(ref) for ref in refs},
        "commands": {name: columns(source) for name, source in command_sources(plan).items()},
        "machines": [machine._asdict() for machine in watched_machines(plan, row)],
    } | plain_margins(plan)


@cache
def software_build() -> dict[str, str]:
    """The software and the processor in use: all that can change the last bit of a result."""
    model, features = processor()
    engine = sorted(Path(__file__).parent.with_name("engine").rglob("*.py"))
    return {name: version(name) for name in ("blockrun", "numpy", "scipy", "numba", "llvmlite")} | {
        "engine": digest([path.read_bytes() for path in engine])[:12],
        "python": platform.python_version(),
        "system": " ".join([platform.system(), platform.machine(), *platform.libc_ver()]).strip(),
        "processor": f"{model} {digest(features)[:12]}",
    }


def _aliases(plan: Plan, refs: list[OutputRef]) -> Iterator[tuple[str, Source]]:
    """Other names that a reader, who has no plan to look them up in, may use for what is recorded."""
    blocks: set[Instance] = {ref.block for ref in refs}
    names = [block.name for block in plan.blocks if block in blocks]
    for name, entry in plan.scope.entries.items():
        if isinstance(entry, Scope):
            names += [name, *(f"{name}.{port}" for port in entry.outputs)]
    yield from ((str(ref), ref) for ref in refs if signal_of(ref).size)
    for name in names:
        with suppress(KeyError):
            if signal_of(source := look_up(plan.scope, name)).size:
                yield name, source
