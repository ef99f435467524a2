"""A JSON Schema of graph, subgraph and model files, made from the blocks' declarations.

It checks what one entry shows by itself. Wires, shapes and the values of params are for `blockrun check`.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...runtime import Block, Symmetric
from ...runtime.authoring import BLOCK_KEYS, REQUIRED, Equations, declaration
from ...runtime.document import FILE_KEYS, VERSION, Node, read_file
from ...runtime.errors import Invalid, Problems, Where
from ...runtime.netlist import ENTRY_KEYS, Subgraph, Subgraphs, find_block, installed_blocks
from ...runtime.plan import KINDS, OPTIONS, RIG_KEYS, STEPS
from .schema_values import DEFINITIONS, Schema, closed, described, listed, mapping, or_param, quantity, ref, setting

_WIRING = {
    "anyOf": [
        ref("sources"),
        {"type": ["array", "object"], "items": ref("sources"), "additionalProperties": ref("sources")},
        {"type": "null"},
    ]
}
_BACKGROUND = {
    "type": "object",
    "properties": {"latency": {"anyOf": [quantity("s", exclusiveMinimum=0), {"const": "unset"}]}, "initial": {}},
    "required": ["latency", "initial"],
    "additionalProperties": False,
}
_ENTRY = {
    "in": (_WIRING, "One source, a list in the order of the ports, or {port: source}."),
    "rate": (
        {"anyOf": [quantity("Hz", exclusiveMinimum=0), {"const": "unset"}]},
        "Its own rate, which must divide the graph's.",
    ),
    "while": (ref("source"), "It runs only while this source is not 0, and starts afresh each time it resumes."),
    "background": (
        {"anyOf": [or_param(_BACKGROUND), {"const": "unset"}]},
        "It runs beside a real-time loop. Its outputs come `latency` after its inputs, and are `initial` until then.",
    ),
    "each": (or_param({"type": "object"}), "Makes copies: for one or more keys, a list, a mapping or a model file."),
    "only": (ref("names"), "The copies to keep, in this order."),
    "split": (or_param(mapping(ref("sources"))), "{port: source}: each copy takes its own row of the source."),
    "model": ({"type": ["string", "object"]}, "Takes parameters from a model file, or from one of its modules."),
    "unit": ({}, "The unit of its first output, or {port: unit}."),
    "names": ({}, "The element names of its first output, or {port: names}."),
}
_METRIC = {
    "peak": (ref("source"), "The largest absolute value of any element of this source."),
    "mean": (ref("source"), "The mean of this source."),
    "min": (ref("source"), "The least value of any element of this source."),
    "max": (ref("source"), "The greatest value of any element of this source."),
    "mean_abs": (ref("source"), "The mean of this source's absolute value."),
    "rms": (ref("source"), "The root of the mean of this source's square."),
    "mean_square": (ref("source"), "The mean of this source's square."),
    "final": (ref("source"), "The last value of this source."),
    "cost": (ref("source"), "The mean of (x'Qx + u'Ru) / 2, where x is this source."),
    "settling_time": (ref("source"), "The time until this source stays within the band."),
    "overshoot": (ref("source"), "How far this source goes past its target: a percentage of the step, or a distance."),
    "rise_time": (ref("source"), "The time that this source takes from 10 % to 90 % of its step."),
    "phase_margin": (ref("text"), "The phase margin of the loop broken at SIGNAL or SIGNAL@BLOCK."),
    "gain_margin": (ref("text"), "The gain margin, in dB, of the loop broken at SIGNAL or SIGNAL@BLOCK."),
    "below": (quantity(), "The value must be less than this."),
    "above": (quantity(), "The value must be more than this."),
    "from": (quantity("s", minimum=0), "When the window starts."),
    "to": (quantity("s"), "When the window ends."),
    "input": (ref("source"), "The u of a cost."),
    "Q": (setting(Symmetric("n")), "The weight of x in a cost."),
    "R": (setting(Symmetric("m")), "The weight of u in a cost."),
    "target": (ref("numbers"), "Where it is to settle."),
    "initial": (quantity(), "Where the step starts, if not at the window's first value."),
    "open": (listed(ref("text")), "Signals whose loops are opened while a margin is taken."),
    "hold": (
        {"type": "object", "additionalProperties": ref("numbers")},
        "The values of some signals at the equilibrium where a margin is taken.",
    ),
    "time": (quantity("s", minimum=0), "When the signal generators are frozen while a margin is taken."),
    "within": (ref("numbers"), "The band: a distance, or a percentage of the target."),
}
_MODULE = {"type": "object", "required": ["A"], "properties": dict.fromkeys(("A", "B", "E", "c"), ref("numbers"))}
_RANGE = {"type": "array", "items": quantity(), "minItems": 2, "maxItems": 2}
_CHOICES = closed({"choices": or_param({"type": "array", "minItems": 2})}, ["choices"])
_TOP = {
    "version": ({"enum": [VERSION, str(VERSION)]}, "The format's version."),
    "description": ({"type": ["string", "null"]}, "A line of text."),
    "rate": (quantity("Hz", exclusiveMinimum=0), "Ticks per second, like 500 Hz."),
    "duration": ({"anyOf": [quantity("s", exclusiveMinimum=0), {"enum": ["forever"]}]}, "A time, or forever."),
    "seed": (or_param({"type": "integer", "minimum": 0}), "The seed of every random stream."),
    "params": (mapping(True), "Named values, used as $name and changed with --set."),
    "tunable": (mapping(or_param(_RANGE, _CHOICES)), "Params that --live may change: [MIN, MAX] or {choices: [A, B]}."),
    "blocks": (mapping(ref("block")), "The blocks by name, in any order."),
    "rigs": (mapping(ref("rig")), "Alternatives for the part that is the robot. sim is the default."),
    "log": ({"anyOf": [ref("sources"), {"type": "null"}]}, "The signals to record."),
    "metrics": (mapping(or_param(ref("metric"))), "Figures computed over the run, with bounds."),
    "inputs": (listed(ref("text")), "The subgraph's input ports."),
    "optional": (listed(ref("text")), "Input ports that may be left unwired."),
    "outputs": (mapping(ref("source")), "The subgraph's output ports, each with its source."),
    "latency": (quantity("s", minimum=0), "A delay of the input that the modules leave out."),
    "dt": (quantity("s", exclusiveMinimum=0), "The time of one step."),
    "state": (ref("names"), "The names of the elements of x."),
    "input": (ref("names"), "The names of the elements of u."),
    "known": (ref("names"), "The names of the known inputs d."),
    "units": (mapping(ref("text")), "The SI unit of each state and input."),
    "modules": (mapping(_MODULE), "Models by name: x[k+1] = A x + B u + E d + c."),
}


def _needs_its_kind(option: str) -> Schema:
    return {"anyOf": [{"required": [kind]} for kind, options in OPTIONS.items() if option in options]}


def schema(graph: Path | None = None) -> Schema:
    """The schema for the installed blocks, and for the classes and subgraphs of `graph`, which may have mistakes."""
    types = {name: _installed(name) for name in installed_blocks()} | (_own_types(graph) if graph else {})
    names = [{"const": name, "description": entry["description"]} for name, entry in types.items()]
    files = {"type": "string", "pattern": r"\.[yY][aA]?[mM][lL]$|\.py:.+$"}
    kind = described(or_param(*names, files), "An installed type, a class (my_blocks.py:Spring) or a subgraph file.")
    block = {
        "type": "object",
        "properties": {"type": kind} | _keys(_ENTRY, [key for key in ENTRY_KEYS if key != "type"]),
        "allOf": [
            {"if": {"required": ["each"]}, "else": {"required": ["type"]}},
            *({"if": _has_type(name), "then": entry} for name, entry in types.items()),
        ],
    }
    metric = closed(_keys(_METRIC, _METRIC)) | {
        "oneOf": [{"required": [kind]} for kind in KINDS],
        "dependencies": {option: _needs_its_kind(option) for options in OPTIONS.values() for option in options}
        | {kind: ["target"] for kind in STEPS},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A blockrun graph, subgraph or model file",
        "if": {"required": ["modules"]},
        "then": closed(_keys(_TOP, FILE_KEYS["a model file"]), ["dt", "state"]),
        "else": {
            "if": {"anyOf": [{"required": [key]} for key in ("inputs", "optional", "outputs")]},
            "then": closed(_keys(_TOP, FILE_KEYS["a subgraph"])),
            "else": closed(_keys(_TOP, FILE_KEYS["a graph"]), ["rate"]),
        },
        "definitions": DEFINITIONS | {"block": block, "metric": metric, "rig": closed(_keys(_TOP, RIG_KEYS))},
    }


def _keys(table: dict[str, tuple[Schema, str]], keys: Iterable[str]) -> Schema:
    return {key: described(*table.get(key, ({}, ""))) for key in keys}


def _has_type(name: str) -> Schema:
    return {"required": ["type"], "properties": {"type": {"const": name}}}


def _installed(name: str) -> Schema:
    try:
        return _of_class(find_block(name))
    except Invalid as error:  # one broken package leaves the other types usable
        return {"description": str(error)}


def _of_class(cls: type[Block]) -> Schema:
    declared = declaration(cls)
    settings: Schema = {name: setting(field) for name, field in declared.settings.items()}
    required = [name for name, field in declared.settings.items() if field.default is REQUIRED]
    simulated = declaration(getattr(cls, "simulation", cls))  # servos without a port have more inputs
    ports = {name: port.doc for name, port in (declared.inputs | simulated.inputs).items()}
    needs_input = any(port.default is REQUIRED for port in declared.inputs.values())
    joins = [port.many for port in declared.inputs.values()] == [True]
    entry = _entry(_keys(_ENTRY, BLOCK_KEYS) | settings, required, ports, needs_input, joins, ("each", "model"))
    if issubclass(cls, Equations):
        entry["properties"]["in"] = {"description": "Its inputs, as {name: source}. The formulas read those names."}
    elif getattr(cls, "ports_follow_parameters", False):
        entry["properties"]["in"] = described(*_ENTRY["in"])
    return described(entry, inspect.cleandoc(cls.__doc__ or cls.__name__))


def _of_subgraph(subgraph: Subgraph) -> Schema:
    params = subgraph.params.mapping()
    keys = {name: {"description": f"A param of {subgraph.path.name}."} for name in params}
    required = [name for name, default in params.items() if default.value is None]
    needs_input = any(port not in subgraph.optional for port in subgraph.inputs)
    entry = _entry(keys, required, dict.fromkeys(subgraph.inputs, ""), needs_input, False, ("each",))
    inputs = ", ".join(subgraph.inputs) or "nothing"
    return described(entry, f"A subgraph from {inputs} to {', '.join(subgraph.outputs)}.")


def _entry(
    keys: Schema,
    required: list[str],
    ports: dict[str, str],
    needs_input: bool,
    joins: bool,
    suppliers: tuple[str, ...],
) -> Schema:
    """The schema of a block of one type, which takes the parameters `keys` and the inputs `ports`.

    The `required` parameters may come from one of the `suppliers` keys. With `joins`, one port takes many sources.
    """
    wiring: Schema = {
        "properties": {port: described({}, doc) for port, doc in ports.items()},
        "additionalProperties": False,
    }
    wiring["description"] = f"Its inputs, in order: {', '.join(ports)}." if ports else "It has no inputs."
    if not joins:
        wiring["maxItems"] = len(ports)
    keys = keys | dict.fromkeys(ENTRY_KEYS, True)  # checked once, for entries of every type
    return closed(keys | {"in": wiring if ports else wiring | {"type": ["array", "object", "null"]}}) | {
        "allOf": [
            {"if": {"anyOf": [{"required": [key]} for key in suppliers]}, "else": {"required": required}},
            {"if": {"required": ["each"]}, "else": {"required": ["in"] if needs_input else []}},
        ]
    }


def _own_types(graph: Path) -> dict[str, Schema]:
    """The schema of each class and subgraph file that a graph names, at any depth."""
    problems = Problems()
    found = dict[str, Schema]()
    subgraphs = Subgraphs(problems)
    waiting = list[Node]()
    seen = set[Path]()
    with problems.at(Where(str(graph))):
        top = read_file(graph, problems)
        waiting += filter(None, (_part(part, "blocks") for part in (top, *_values(top.value.get("rigs")))))
    for blocks in waiting:  # grows with each subgraph
        for kind in _types(blocks):
            with problems.at(kind.where):
                if ".py:" in kind.value:
                    found.setdefault(kind.value, _of_class(find_block(kind.value, kind.where.folder)))
                elif kind.names_yaml():
                    subgraph = subgraphs.named_by(kind)
                    found.setdefault(kind.value, _of_subgraph(subgraph))
                    if subgraph.path not in seen:
                        seen.add(subgraph.path)
                        waiting.append(subgraph.blocks)
    problems.raise_any()
    return found


def _types(blocks: Node) -> Iterator[Node]:
    for entry in _values(blocks):
        kind = _part(entry, "type")
        if kind and isinstance(kind.value, str) and not kind.may_refer:
            yield kind


def _values(node: Node | None) -> list[Node]:
    return list(node.value.values()) if node and isinstance(node.value, dict) else []


def _part(node: Node, key: str) -> Node | None:
    return node.value.get(key) if isinstance(node.value, dict) else None
