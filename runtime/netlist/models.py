"""Model files, which hold linear models as named modules, and the parameters that a block takes from them."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from ..authoring import LinearSystem, ModuleSymmetric, Names, Param, Setting
from ..document import Node, check_name, read_file, read_measure, top_level
from ..errors import GraphError, Invalid, Problems, Where, suggest
from ..files import REPLAYING
from ..signal import added_states, show_shape
from .instance import Instance

_NAMED = ("state", "input", "known")
_DYNAMICS = {"A", "B", "E", "c", "num", "den"}  # the entries of a module whose meaning depends on its time base
_NEEDED = {"dt": "dt: 2 ms", "state": "state: [angle, rate]", "modules": "modules: {NAME: {A: ..., B: ...}}"}


def read_models(path: Path) -> Node:
    """Read a model file into a mapping from each module's name to its entries, with `dt`, `state` and `input`."""
    problems = Problems()
    document = read_file(path, problems)
    entries = top_level(document, "a model file", problems)
    for key, example in _NEEDED.items():
        if key not in entries or entries[key].value in (None, [], {}):
            problems.add(entries.get(key, document).start, f"a model file needs `{key}`. Write it like `{example}`.")
    if "dt" in entries and entries["dt"].value is not None:
        with problems.at(entries["dt"].where, "dt"):
            if read_measure(entries["dt"], "s") <= 0:
                raise Invalid(f"must be above 0, but is {entries['dt'].shown()}. Give the time of one step.")
    shared = _elements(entries, problems)
    if "latency" in entries:
        shared["latency"] = entries["latency"]
        with problems.at(entries["latency"].where, "latency"):
            Param(unit="s", min=0).read(entries["latency"])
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
    costs = {}
    with problems.at(entries["modules"].where, "modules"):
        costs = _default_costs([module.value for module in modules.values()], sizes)
    problems.raise_any()
    modules = {name: Node.holding(costs | module.value, module.where) for name, module in modules.items()}
    return Node.holding(modules, entries["modules"].where)


def _default_costs(modules: list[dict[str, Node]], sizes: list[int]) -> dict[str, Node]:
    """Q and R by Bryson's rule: a measured state or an input costs 1 at the size that it had in the modules' data."""
    costs = {}
    for cost, key, size in (("Q", "x_std", sizes[0]), ("R", "u_std", sizes[1])):
        if not size or not all(key in module for module in modules):
            continue
        spreads = [np.ravel(Param(min=0, max=1e150).read(module[key]).data) for module in modules]
        variance = np.mean(np.square(spreads), axis=0) if all(len(each) == size for each in spreads) else np.zeros(1)
        if not variance.all():
            raise Invalid(f"{key} needs {size} values above 0 in each module. Correct it.", modules[0][key].where)
        if cost == "Q" and "C" in modules[0]:
            measured = np.reshape(Param().read(modules[0]["C"]).data, (-1, size)).any(axis=0)
            variance[~measured] = np.inf
        costs[cost] = Node.of(1 / variance, modules[0][key].where)
    return costs


def _elements(entries: dict[str, Node], problems: Problems) -> dict[str, Node]:
    """Read `state`, `input` and `known` as mappings from names to units; nothing if the names are at fault."""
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
                holders = [names for names in named.values() if name in names]
                for names in holders:
                    names[name] = unit
                if not holders:
                    cure = suggest(name, [name for names in named.values() for name in names])
                    problems.add(unit.start, f"{name} is neither a state nor an input. {cure}")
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


def with_model(block: Instance, spec: dict[str, Node], model: Node, dt: float | None) -> dict[str, Node]:
    """The keys of a block's entry, over those that its `model` gives. `dt` is the block's own step."""
    entries = _from_model(block, model, dt)
    _check_time_base(entries, spec)
    if "Q" in spec and "Q" in block.declared.settings and added_states(states := _states(model)):
        spec = spec | {"Q": _on_measured(spec["Q"], states)}
    if "H" in block.declared.settings and "C" not in block.declared.settings and "H" not in entries | spec:
        return entries | _measurement(entries) | spec
    return entries | spec


def _states(model: Node) -> list[str]:
    """The names of the states of a model file, or of one of its modules, that measures only some of them."""
    entries = model.value if isinstance(model.value, dict) else {}
    if "C" in entries and "state" in entries:
        return list(entries["state"].names())
    return _states(next(iter(entries.values()))) if entries else []


def _on_measured(Q: Node, states: list[str]) -> Node:
    """A cost for all the states, from one that may be for the measured ones alone. The added ones then cost nothing."""
    if Q.value is None:
        return Q
    if isinstance(Q.value, dict):  # by module, or as {std: ...}
        return Node.holding({key: _on_measured(each, states) for key, each in Q.value.items()}, Q.where)
    added = added_states(states)
    measured = states[: -len(added)]
    if isinstance(Q.value, np.ndarray):
        Q = Node.of(Q.value.tolist(), Q.where)
    rows = Q.value if isinstance(Q.value, list) else [Q] * len(measured)
    if len(rows) == len(states):
        return Q
    if len(rows) != len(measured):
        found = f"Q has {len(rows)} entries, but the model measures {', '.join(measured)} and adds {', '.join(added)}"
        raise Invalid(f"{found}. Give one number, or one for each measured state.", Q.where)
    zero = Node.of(0, Q.where)
    if all(isinstance(row.value, list) for row in rows):
        rows = [Node.holding(row.value + [zero] * len(added), row.where) for row in rows]
        zero = Node.of([0] * len(states), Q.where)
    return Node.holding(rows + [zero] * len(added), Q.where)


def _measurement(model: dict[str, Node]) -> dict[str, Node]:
    """A model's output matrix C, as the H of a block that measures y = H x."""
    if "D" in model and np.any(Param().read(model["D"]).data) and not REPLAYING.get():
        raise Invalid("the model's D is not zero, but the block measures y = H x. Take D u off y, and give H.")
    return {"H": model["C"]} if "C" in model else {}


def _check_time_base(model: dict[str, Node], spec: dict[str, Node]) -> None:
    """Refuse an entry that contradicts its module's time base: a discrete one would be discretised twice."""
    said = spec.get("continuous")
    if not said or _DYNAMICS.isdisjoint(model.keys() - spec.keys()) or model.keys().isdisjoint({"continuous", "dt"}):
        return
    own = "continuous" in model and model["continuous"].value
    if own is not None and said.value is (not own):
        found = f"the model is {'continuous' if own else 'discrete already'}, but `continuous` is {said.shown()}"
        raise Invalid(f"{found}. Remove `continuous`.", said.where)


def _without_systems(block: Instance, model: Node, dt: float | None) -> Node:
    """The model with a system from Python, or each of a mapping of them, converted to a module."""
    if model.is_system:
        return Node.of(block.declared.cls.read_system(LinearSystem(model.value), dt or 0.0), model.where)
    if isinstance(model.value, dict) and any(module.is_system for module in model.value.values()):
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
    if dt and "dt" in first and not math.isclose(step := read_measure(first["dt"], "s"), dt, rel_tol=1e-6):
        cure = f"Run it at {1 / step:g} Hz, or use a model made for this rate." if step > 0 else "Correct the model."
        raise Invalid(f"the model's dt is {step:g} s, but the block runs every {dt:g} s. {cure}")
    if takes_all:
        return _stacked(modules, block.declared.settings, model.where)
    if first.keys().isdisjoint(block.declared.settings):
        raise Invalid(f"the model has none of the parameters of {block.type_name}. Remove `model`.")
    return first


def _stacked(modules: dict[str, Node], settings: dict[str, Setting], where: Where) -> dict[str, Node]:
    """Parameters from all the modules: a row from each where the first axis is that of `modules`, else the first's."""
    stacked = {"modules": Node.of(list(modules), where)}
    for name, setting in settings.items():
        rows = [module.value[name] for module in modules.values() if name in module.value]
        if rows and name == "c":  # it is optional, and 0 where it is left out
            none = Node.of(np.zeros(np.shape(Param().read(rows[0]).data)), where)
            rows = [module.value.get(name, none) for module in modules.values()]
        by_name = isinstance(setting, ModuleSymmetric)
        if rows and not by_name and setting.shape[:1] != settings["modules"].shape:
            stacked[name] = rows[0]
        elif rows:
            if len(rows) < len(modules):
                raise Invalid(f"only some of the modules have {name}. Give it for all of them.")
            stacked[name] = Node.holding(dict(zip(modules, rows, strict=True)) if by_name else rows, where)
    return stacked
