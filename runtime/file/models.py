"""Model files: linear models by name, each as a mapping that a block takes with `model:`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..errors import Invalid, Problems, suggest
from ..params import Names, Param
from ..signal import show_shape
from .document import read_file
from .node import Node, check_name
from .numbers import measure

KEYS = ("version", "dt", "state", "input", "units", "modules")


def read_models(path: Path) -> Node:
    """A mapping from each module's name to its entries, with the file's `dt`, `state` and `input` among them."""
    problems = Problems()
    document = read_file(path, problems)
    entries = document.section("a model file", KEYS, problems)
    for key in ("dt", "state", "input", "modules"):
        if key not in entries or (key != "input" and not entries[key].value):
            problems.add(document.where, f"a model file needs `{key}`. See docs/graph-format.md for an example.")
    problems.raise_any()

    with problems.at(entries["dt"].where, "dt"):
        if measure(entries["dt"], "s") <= 0:
            raise Invalid(f"must be above 0, but is {entries['dt'].shown()}.")
    state, inputs = entries["state"].names(), entries["input"].names()
    units = entries["units"].mapping() if "units" in entries else {}
    for name, unit in units.items():
        if name not in state + inputs:
            problems.add(unit.start, f"{name} is no state or input. {suggest(name, state + inputs)}")
    shared = {"dt": entries["dt"]}
    for key, names in (("state", state), ("input", inputs)):
        if names:
            shared[key] = Node.of({name: units.get(name) for name in names}, entries[key].where)
            with problems.at(entries[key].where, "units"):
                Names(key).read(shared[key])

    modules: dict[str, Node] = {}
    for name, module in entries["modules"].mapping().items():
        with problems.at(module.start, name):
            _check_module(module, len(state), len(inputs), problems)
            modules[check_name(name, module.start)] = Node.holding(shared | module.mapping(), module.start)
    problems.raise_any()
    return Node.holding(modules, entries["modules"].where)


def _check_module(module: Node, n: int, m: int, problems: Problems) -> None:
    given = module.mapping()
    for key, shape in {"A": (n, n), "B": (n, m), "c": (n,)}.items():
        if key in given:
            with problems.at(given[key].where, key):
                found = np.shape(Param().read(given[key]).data)
                if [size for size in found if size != 1] != [size for size in shape if size != 1] and (
                    found or key != "c"
                ):
                    raise Invalid(f"has {show_shape(found)}, but `state` and `input` call for {show_shape(shape)}.")
        elif key.swapcase() in given and key != "c":
            problems.add(given[key.swapcase()].start, f"expected {key}, found {key.swapcase()}. Letter case matters.")
        elif key == "A" or (key == "B" and m):
            problems.add(module.start, f"the module has no {key}. Add it.")
