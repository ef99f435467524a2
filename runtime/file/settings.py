"""Reads one block's parameters, from its own entry and from its `model`."""

from __future__ import annotations

import math

from ..declaration import BLOCK_KEYS, declaration
from ..errors import Invalid, Problems, nearest
from ..fields import REQUIRED
from ..instance import Instance
from .node import Node, stray_key_cure
from .numbers import measure
from .params import Params


def read_settings(block: Instance, spec: dict[str, Node], params: Params, dt: float | None, problems: Problems) -> None:
    """Fill the block's `values` and `given`."""
    settings = block.declared.settings
    misspelt = set[str | None]()
    for key, node in spec.items():
        if key not in settings and key not in BLOCK_KEYS:
            cure = stray_key_cure(key, node, [*settings, *(["in", "rate"] if nearest(key, ["in", "rate"]) else [])])
            if key in block.declared.inputs:
                cure = f"It is an input: wire it with `in: {{{key}: SOURCE}}`."
            problems.add(node.start, f"{block.name} ({block.type_name}) has no parameter {key!r}. {cure}")
            misspelt.add(nearest(key, settings))

    before = len(problems)
    if "model" in spec:
        with problems.at(spec["model"].start, block.name):
            spec = _from_model(block, params.opened(spec["model"]), dt) | spec
        if len(problems) > before:
            block.broken = True
            return
    for name, setting in settings.items():
        node = spec.get(name)
        if node and (node.value is not None or setting.default is not None):
            with problems.at(node.where, f"{block.name}.{name}"):
                block.values[name], block.given[name] = setting.read(node), node.where
        elif setting.default is not REQUIRED:
            with problems.at(block.where, f"the default of {block.name}.{name}"):
                block.values[name] = setting.fallback()
        elif name not in misspelt:
            meaning = f" ({setting.doc.rstrip('.')})" if setting.doc else ""
            problems.add(block.where, f"{block.name} ({block.type_name}) needs the parameter {name}{meaning}. Add it.")

    block.broken |= len(block.values) < len(settings)
    if not block.broken:
        given = {name: block.values[name].data for name in block.given}
        block.declared = declaration(block.declared.cls.variant(given))


def _from_model(block: Instance, model: Node, dt: float | None) -> dict[str, Node]:
    """The parameters in a model. A block with a `modules` parameter takes them all, stacked."""
    modules = model.mapping()
    if not all(isinstance(module.value, dict) for module in modules.values()):
        modules = {"model": model}
    takes_all = "modules" in block.declared.settings
    if not modules or (len(modules) > 1 and not takes_all):
        cure = "Name one, like $models.NAME, or repeat the block with `each`."
        raise Invalid(f"takes one model, but found {len(modules)} ({', '.join(modules)}). {cure}")
    first = next(iter(modules.values())).mapping()
    if dt and "dt" in first and not math.isclose(step := measure(first["dt"], "s"), dt, rel_tol=1e-6):
        cure = f"Run it at {1 / step:g} Hz, or use a model made for this rate." if step > 0 else "Correct the model."
        raise Invalid(f"the model's dt is {step:g} s, but the block runs every {dt:g} s. {cure}")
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
