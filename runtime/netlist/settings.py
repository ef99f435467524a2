"""Reads one block's parameters, from its own entry and from its `model`."""

from __future__ import annotations

import math
from collections.abc import Set

from ..authoring import BLOCK_KEYS, REQUIRED, declaration
from ..document import SURELY_MEANT, LinearSystem, Node, is_system, meant, measure, stray_key_cure
from ..errors import Invalid, Problems, nearest
from .block_errors import users_code
from .instance import Instance
from .params import Params

_WORDS_FOR_IN = ("input", "inputs", "from", "source")


def stray_keys(block: Instance, spec: dict[str, Node], unresolved: list[str], problems: Problems) -> set[str | None]:
    """Report the keys that the block does not have. Returns the parameters and inputs whose fault is reported."""
    settings, inputs = block.declared.settings, block.declared.inputs
    stood_for = set[str | None](unresolved)
    required = [name for name, setting in settings.items() if setting.default is REQUIRED]
    for key, node in spec.items():
        if key in settings or key in BLOCK_KEYS:
            continue
        needed = [name for name in required if name not in spec and name not in unresolved]
        general = nearest(key.partition(":")[0], BLOCK_KEYS, SURELY_MEANT) if not nearest(key, settings) else None
        if key in inputs:
            cure = f"It is an input: wire it with `in: {{{key}: SOURCE}}`."
            stood_for.add(key)
        elif "in" not in spec and (general == "in" or key in _WORDS_FOR_IN):
            cure = stray_key_cure(key, node, ["in"], ["in"])
            stood_for.update(inputs)
        else:
            known, missing = ([general], [general]) if general else (settings, () if "model" in spec else needed)
            cure = stray_key_cure(key, node, known, missing)
            stood_for.update(needed if general == "model" else [meant(key, known, missing)])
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
    if "model" in spec:
        block.broken = True
        with problems.at(spec["model"].start, f"{block.name}.model"):
            model = _from_model(block, params.opened(spec["model"]), dt)
            _check_time_base(model, spec)
            spec = model | spec
            block.broken = False
        excused = {*excused, *settings} if block.broken else excused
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
        with problems.at(block.where, block.name), users_code(block, "variant"):
            block.declared = declaration(block.declared.cls.variant(given))


def _check_time_base(model: dict[str, Node], spec: dict[str, Node]) -> None:
    """A model that has a `dt` is discrete, and to call it continuous would discretise it twice."""
    own = model["continuous"].value if "continuous" in model else False if "dt" in model else None
    said = spec.get("continuous")
    dynamics = {"A", "B", "c", "num", "den"} & model.keys() - spec.keys()
    if said and dynamics and own is not None and said.value is (not own):
        found = f"the model is {'continuous' if own else 'discrete already'}, but `continuous` is {said.shown()}"
        raise Invalid(f"{found}. Remove `continuous`.", said.where)


def _without_systems(block: Instance, model: Node, dt: float | None) -> Node:
    """A system from Python, or each of a mapping of them, as a module."""
    if is_system(model.value):
        system = LinearSystem(model.value)
        settings = block.declared.settings
        if "continuous" in settings:
            return Node.of(system.transfer_function() if "den" in settings else system.state_space(), model.where)
        entries = system.sampled(dt or 0.0)
        if "H" in settings and "D" in entries:
            raise Invalid("the system's D is not zero, but the block measures y = H x. Take D u off y, and zero D.")
        return Node.of(entries | {"H": entries["C"]}, model.where)
    if isinstance(model.value, dict) and any(is_system(module.value) for module in model.value.values()):
        return model._replace(value={name: _without_systems(block, each, dt) for name, each in model.value.items()})
    return model


def _from_model(block: Instance, model: Node, dt: float | None) -> dict[str, Node]:
    """The parameters in a model. A block with a `modules` parameter takes them all, stacked."""
    model = _without_systems(block, model, dt)
    if not isinstance(model.value, dict):
        raise Invalid(f"expected a model file or one of its modules, found {model.shown()}. Write $models.NAME.")
    modules = model.value
    if not all(isinstance(module.value, dict) for module in modules.values()):
        modules = {"model": model}
    takes_all = "modules" in block.declared.settings
    if not modules or (len(modules) > 1 and not takes_all):
        cure = "Name one, like $models.NAME, or repeat the block with `each`."
        raise Invalid(f"takes one model, but found {len(modules)} ({', '.join([*modules][:9])}). {cure}")
    first = next(iter(modules.values())).mapping()
    if dt and "dt" in first and not math.isclose(step := measure(first["dt"], "s"), dt, rel_tol=1e-6):
        cure = f"Run it at {1 / step:g} Hz, or use a model made for this rate." if step > 0 else "Correct the model."
        raise Invalid(f"the model's dt is {step:g} s, but the block runs every {dt:g} s. {cure}")
    if not takes_all and first.keys().isdisjoint(block.declared.settings):
        raise Invalid(f"the model has none of the parameters of {block.type_name}. Remove `model`.")
    if not takes_all:
        return first
    stacked = {"modules": Node.of(list(modules), model.where)}
    for name, setting in block.declared.settings.items():
        rows = [module.value[name] for module in modules.values() if name in module.value]
        if rows and setting.shape[:1] != block.declared.settings["modules"].shape:
            stacked[name] = rows[0]
        elif rows:
            if len(rows) < len(modules):
                raise Invalid(f"only some of the modules have {name}. Give it for all of them.")
            stacked[name] = Node.holding(rows, model.where)
    return stacked
