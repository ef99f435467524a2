"""Writes systems as the modules of a model file."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml

from ...runtime.document import VERSION, caller_location, check_argument, check_name, path_argument
from ...runtime.errors import Invalid
from ...runtime.files import atomic_write, refuse_unwritable
from .system import Quantity, System, as_identifier, values


def save_models(path: str | os.PathLike[str], modules: Mapping[str, System]) -> list[str]:
    """Write a model file with these modules. Returns a note for each thing that the file cannot hold."""
    path = path_argument("path", path)
    check_argument("modules", modules, Mapping, 'a mapping of names to systems, like {"empty": plant}')
    for name, system in modules.items():
        check_argument(f"modules[{name!r}]", system, System, "what `linearize` returns")
    text, notes = model_text(modules)
    with refuse_unwritable(path), atomic_write(path) as file:
        file.write(text.encode())
    return notes


def model_text(modules: Mapping[str, System]) -> tuple[str, list[str]]:
    """The text of a model file with these modules, and a note for each thing that it cannot hold."""
    first = next(iter(modules.values()), None)
    if not first or not first.state:
        raise Invalid("there is no state between the inputs and the outputs, so no model to write. Name others.")
    for name, system in modules.items():
        check_name(name, caller_location())
        if _form(system) != _form(first):
            found = f"the module {name} has other states, inputs or dt than {next(iter(modules))}"
            raise Invalid(f"{found}. Name the whole state with `state=`, or write a file for each.")
    named = first.state + first.input
    names = _short_names(named)
    n = len(first.state)
    notes = list[str]()
    document: dict[str, Any] = {"version": VERSION, "dt": first.dt, "state": names[:n], "input": names[n:]}
    document["units"] = {name: each.unit for name, each in zip(names, named, strict=True) if each.unit}
    document["modules"] = {name: _module(name, system, notes) for name, system in modules.items()}
    written = {key: value for key, value in document.items() if value}
    text = yaml.safe_dump(written, default_flow_style=None, sort_keys=False, allow_unicode=True, width=1000)
    return f"# Made by `blockrun linearize`.\n{text}", notes


def _form(system: System) -> object:
    return system.dt, [each.name for each in system.state], [each.name for each in system.input]


def _module(name: str, system: System, notes: list[str]) -> dict[str, Any]:
    entries = {"A": system.A, "B": system.B, "c": system.c}
    if system.output and not (np.array_equal(system.C, np.eye(len(system.A))) and not system.D.any()):
        if (abs(system.offset) > 1e-7 * np.maximum(abs(values(system.output)), 1)).any():
            notes.append(f"The outputs of {name} have an offset, which a model cannot hold, so it has no C or H.")
        elif system.D.any():
            notes.append(f"The outputs of {name} follow an input within a tick, so it has no H for `kalman`.")
            entries |= {"C": system.C, "D": system.D}
        else:
            entries |= {"C": system.C, "H": system.C}
    entries |= {"state_at": values(system.state), "input_at": values(system.input)}
    return {key: (matrix + 0.0).tolist() for key, matrix in entries.items() if matrix.size}


def _short_names(named: list[Quantity]) -> list[str]:
    """Names such as `angle` for `robot.x.angle`, so that a block's elements are named like those of its signal."""
    parts = [each.name.partition("@")[0].split(".") for each in named]
    short = [part[-1] if len(part) > 1 and not part[-1].isdecimal() else "_".join(part) for part in parts]
    uses = Counter(short)
    return [name if uses[name] == 1 else as_identifier(each.name) for name, each in zip(short, named, strict=True)]
