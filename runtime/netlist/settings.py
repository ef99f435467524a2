"""Reads one block's parameters, from its own entry and from its `model`."""

from __future__ import annotations

from collections.abc import Set

from ..authoring import BLOCK_KEYS, REQUIRED, Equations, check_variable, declaration
from ..document import Node, intended_key, unknown_key_cure
from ..errors import SURE_LIKENESS, Invalid, Problems, closest_name
from .instance import Instance, Spec, report_block_errors
from .models import with_model
from .params import Params

_WORDS_FOR_IN = ("input", "inputs", "from", "source")


def check_keys(block: Instance, spec: Spec, problems: Problems) -> set[str | None]:
    """Report the keys that the block does not have. Returns the parameters and inputs whose fault is reported."""
    settings = block.declared.settings
    inputs = block.declared.inputs
    stood_for = set[str | None](spec.unresolved)
    required = [name for name, setting in settings.items() if setting.default is REQUIRED]
    for key, node in spec.keys.items():
        if key in settings or key in BLOCK_KEYS:
            continue
        needed = [name for name in required if name not in spec.keys and name not in spec.unresolved]
        general = None  # the key of every block that this one seems to be
        if not closest_name(key, settings):
            general = closest_name(key.partition(":")[0], BLOCK_KEYS, SURE_LIKENESS)
        if key in inputs:
            cure = f"It is an input: wire it with `in: {{{key}: SOURCE}}`."
            stood_for.add(key)
        elif "in" not in spec.keys and (general == "in" or key in _WORDS_FOR_IN):
            cure = unknown_key_cure(key, node, ["in"], ["in"])
            stood_for.update(inputs)
        else:
            known = [general] if general else settings
            missing = () if general or "model" in spec.keys else needed
            cure = unknown_key_cure(key, node, known, missing)
            stood_for.update(needed if general == "model" else [intended_key(key, known, missing)])
        problems.add(node.start, f"{block.name} ({block.type_name}) has no parameter {key[:60]!r}. {cure}")
    return stood_for


def read_settings(
    block: Instance,
    spec: dict[str, Node],
    excused: Set[str | None],
    params: Params,
    dt: float | None,
    problems: Problems,
) -> None:
    """Fill the block's `values` and `given`. What is `excused` has been reported already, if it is missing."""
    settings = block.declared.settings
    if issubclass(block.declared.cls, Equations):
        _name_ports(block, block.declared.cls, spec, problems)
    if "model" in spec:
        block.broken = True
        with problems.at(spec["model"].start, f"{block.name}.model"):
            spec = with_model(block, spec, params.opened(spec["model"]), dt)
            block.broken = False
        if block.broken:  # the model might have given any of them
            excused = {*excused, *settings}
    for name, setting in settings.items():
        node = spec.get(name)
        if node and (node.value is not None or setting.default is not None):
            with problems.at(node.where, f"{block.name}.{name}"):
                block.values[name] = setting.read(node)
                block.given[name] = node.where
        elif name in excused:
            block.broken = True
        elif setting.default is not REQUIRED:
            with problems.at(block.where, f"the default of {block.name}.{name}"):
                block.values[name] = setting.fallback()
        else:
            meaning = f" {setting.doc}" if setting.doc else ""
            problems.add(block.where, f"{block.name} ({block.type_name}) needs the parameter {name}. Add it.{meaning}")

    block.broken |= len(block.values) < len(settings)
    if not block.broken:
        given = {name: block.values[name].data for name in block.given}
        block.broken = True
        with problems.at(block.where, block.name), report_block_errors(block, "variant"):
            block.declared_by = block.declared
            block.declared = declaration(block.declared.cls.variant(given))
            for name, setting in block.declared.settings.items():
                if name not in given:
                    block.values[name] = setting.implied(given) or block.values.get(name) or setting.fallback()
            block.broken = False


def _name_ports(block: Instance, cls: type[Equations], spec: dict[str, Node], problems: Problems) -> None:
    """Give a block of formulas the inputs that its entry names, and an output for each result."""
    inputs = _input_names(spec.get("in"), list(block.declared.inputs)) + _input_names(spec.get("split"), [])
    lets = spec["let"].value if "let" in spec and isinstance(spec["let"].value, dict) else {}
    before = len(problems)
    names: dict[str, None] = {}
    for name, source in inputs:
        with problems.at(source.start, block.name):
            if name in names:
                raise Invalid(f"two inputs would be called {name}. Name each, like `in: {{a: SOURCE, b: SOURCE}}`.")
            check_variable(name, source)
        names[name if name.isidentifier() and name not in names else f"input_{len(names)}"] = None
    block.declared = declaration(cls.with_ports(list(names), [name for name in lets if name.isidentifier()]))
    block.broken |= len(problems) > before


def _input_names(sources: Node | None, fixed: list[str]) -> list[tuple[str, Node]]:
    """Each source with its name: its key, or in a list the last part of its own, after the block's `fixed` inputs."""
    if sources is None or isinstance(sources.value, dict):
        return list(sources.value.items()) if sources else []
    listed = sources.listed()
    own = [str(source.value).rpartition(".")[2] if isinstance(source.value, str) else "" for source in listed]
    return list(zip([*fixed, *own[len(fixed) :]], listed, strict=False))
