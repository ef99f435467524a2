"""Model files: linear models by name, each as a mapping that a block takes with `model:`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..authoring import Names, Param
from ..document import Node, check_name, measure, read_file, top_level
from ..errors import GraphError, Invalid, Problems, suggest
from ..signal import show_shape

_NAMED = ("state", "input", "known")
_NEEDED = {"dt": "dt: 2 ms", "state": "state: [angle, rate]", "modules": "modules: {NAME: {A: ..., B: ...}}"}


def read_models(path: Path) -> Node:
    """A mapping from each module's name to its entries, with the file's `dt`, `state` and `input` among them."""
    problems = Problems()
    document = read_file(path, problems)
    entries = top_level(document, "a model file", problems)
    for key, example in _NEEDED.items():
        if key not in entries or entries[key].value in (None, [], {}):
            problems.add(entries.get(key, document).start, f"a model file needs `{key}`. Write it like `{example}`.")
    if "dt" in entries and entries["dt"].value is not None:
        with problems.at(entries["dt"].where, "dt"):
            if measure(entries["dt"], "s") <= 0:
                raise Invalid(f"must be above 0, but is {entries['dt'].shown()}. Give the time of one step.")
    shared = _elements(entries, problems)
    if "state" not in shared or "modules" not in entries:
        raise GraphError(problems)

    sizes = [len(shared[key].value) if key in shared else 0 for key in _NAMED]
    modules: dict[str, Node] = {}
    with problems.at(entries["modules"].where, "modules"):
        for name, module in entries["modules"].mapping("{NAME: {A: ..., B: ...}}").items():
            with problems.at(module.start, name):
                whole = {"dt": entries.get("dt", document)} | shared | _module(name, module, sizes, problems)
                modules[check_name(name, module.start)] = Node.holding(whole, module.start)
    problems.raise_any()
    return Node.holding(modules, entries["modules"].where)


def _elements(entries: dict[str, Node], problems: Problems) -> dict[str, Node]:
    """`state`, `input` and `known`, as mappings from names to units; nothing if the names are at fault."""
    named: dict[str, dict[str, Node | None]] = {}
    keys = [key for key in _NAMED if key in entries]
    for key in keys:
        with problems.at(entries[key].where, key):
            own = entries[key].value if isinstance(entries[key].value, dict) else {}
            named[key] = {name: own.get(name) for name in entries[key].names()}
    if len(named) < len(keys):
        return {}
    if "units" in entries:
        with problems.at(entries["units"].where, "units"):
            for name, unit in entries["units"].mapping("{angle: rad}").items():
                if not any(name in names for names in named.values()):
                    cure = suggest(name, [name for names in named.values() for name in names])
                    problems.add(unit.start, f"{name} is neither a state nor an input. {cure}")
                for names in named.values():
                    names.update({name: unit} if name in names else {})
    elements = {key: Node.of(names, entries[key].where) for key, names in named.items() if names}
    for key, node in elements.items():
        with problems.at(node.where, key):
            Names(key).read(node)
    return elements


def _module(name: str, module: Node, sizes: list[int], problems: Problems) -> dict[str, Node]:
    """A module's entries, with its matrices in their full shapes so that those of all modules can be stacked."""
    n, m, k = sizes
    given = dict(module.mapping("{A: ..., B: ...}"))
    for key, shape in {"A": (n, n), "B": (n, m), "E": (n, k), "c": (n,)}.items():
        if key in given:
            with problems.at(given[key].where, f"{name}.{key}"):
                data = Param().read(given[key]).data
                _check_shape(np.shape(data), shape)
                given[key] = given[key]._replace(value=Param().fit(data, shape))
        elif key.swapcase() in given and key in "AB":
            problems.add(given[key.swapcase()].start, f"expected {key}, found {key.swapcase()}. Letter case matters.")
        elif key != "c" and all(shape):
            problems.add(module.start, f"the module {name} has no {key}. Add it.")
    return given


def _check_shape(found: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    spreads = not found and len(wanted) == 1
    if not spreads and [size for size in found if size != 1] != [size for size in wanted if size != 1]:
        cure = "Give a row for each state." if all(wanted) else "List the inputs under `input` or `known`."
        raise Invalid(f"has {show_shape(found)}, but the file's names call for {show_shape(wanted)}. {cure}")
