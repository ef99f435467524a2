"""What blocks learn in a run, saved as plain data. Saving never replaces a file, so no training is ever lost."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from .authoring import Block
from .document import VERSION, Node, check_argument, path_argument, read_argument, read_file
from .engine import Simulation
from .errors import Invalid, Problems, suggest
from .files import atomic_write, check_output, refuse_unwritable, unused_path
from .netlist import Instance
from .plan import Plan


class Learns(Block):
    """A block that shows what it has learned in its outputs, from where a run with `save=` takes it."""

    subject: str
    """Set by `setup`: the name of its entry in the file."""

    is_required = True
    """Whether a file to start from must have that entry."""

    def learned(self, outputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """The block's entry in the file, as plain lists, mappings, texts and numbers."""
        raise NotImplementedError


def read_learned(path: Path, subject: str, required: bool = True) -> Node:
    """One entry of a saved file. If it has none, and none is required, an empty mapping."""
    problems = Problems()
    document = read_file(path, problems)
    if problems:
        raise Invalid(problems[0].message, problems[0].where)
    if set(document.value) != {"version", "learned"}:
        found = f"expected the keys version and learned, found {', '.join([*document.value][:6])}"
        raise Invalid(f"{found}. Name a file that `save=` or `blockrun train` wrote.", document.where)
    learned = document.value["learned"]
    entries = learned.mapping()
    if subject not in entries:
        if not required:
            return Node.of({})
        raise Invalid(f"nothing was learned for {subject}. {suggest(subject, entries)}", learned.start)
    return entries[subject]


def check_new_file(path: Path) -> None:
    """Refuse a path that is taken, or cannot be written as YAML."""
    check_output(path, (".yaml", ".yml"))
    if os.path.lexists(path):
        raise Invalid(f"{path} exists, and what it holds would be lost. Save under a new name.")


def check_saving(plan: Plan, path: Path) -> None:
    """Refuse now what `save_learned` could not do after the run."""
    _check_learns(plan)
    check_new_file(path)


def _check_learns(plan: Plan) -> None:
    if not _learners(plan):
        raise Invalid("no block of this graph has anything to save. Leave it out, or record signals with `log=`.")


def learned_text(simulation: Simulation) -> str:
    """What the blocks have learned, as YAML."""
    # An entry that a file need not have comes first, so that a file which was cut short is refused.
    learners = sorted(_learners(simulation.plan).items(), key=lambda each: each[1][1].is_required)
    entries = {
        subject: learner.learned({port: simulation[f"{block.name}.{port}"] for port in block.signals})
        for subject, (block, learner) in learners
    }
    document = {"version": VERSION, "learned": entries}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=999)


def save_learned(simulation: Simulation, path: str | os.PathLike[str]) -> Path | None:
    """Save what a simulation's blocks have learned, and return the file. Before the first tick, nothing is saved."""
    check_argument("simulation", simulation, Simulation, "what `Graph.start` returns")
    path = path_argument("path", path)
    read_argument("save_learned", path, lambda _: _check_learns(simulation.plan))
    with refuse_unwritable(path):
        return write_learned(simulation, path)


def write_learned(simulation: Simulation, path: Path) -> Path | None:
    """`save_learned`, for a run that has made the checks already. Raises `OSError`."""
    return write_new(learned_text(simulation), path) if simulation.tick else None


def write_new(text: str, path: Path) -> Path:
    """Write to `maps.yaml`, say, or to `maps-2.yaml` if that is taken. Returns the file written."""
    free = unused_path(path)
    with atomic_write(free) as file:
        file.write(text.encode())
    if free != path:
        warnings.warn(f"{path} exists, so what was learned is in {free}.", stacklevel=3)
    return free


def _learners(plan: Plan) -> dict[str, tuple[Instance, Learns]]:
    found: dict[str, tuple[Instance, Learns]] = {}
    for block in plan.blocks:
        if isinstance(learner := block.objects[0], Learns):
            if learner.subject in found:
                both = f"{found[learner.subject][0].name} and {block.name} both learn {learner.subject}"
                raise Invalid(f"{both}, and a file holds one of each. Remove one.")
            found[learner.subject] = block, learner
    return found


class _Dumper(yaml.SafeDumper):
    """Quotes any text that starts with a digit: `1e3` is text to PyYAML, but a number in YAML 1.2."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "'" if text.lstrip("-")[:1].isdigit() else None)


_Dumper.add_representer(str, _Dumper.represent_text)
