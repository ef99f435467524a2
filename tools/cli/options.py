"""Turns command-line options into values and graphs."""

from __future__ import annotations

import os
import re
import sys
from argparse import Namespace
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path

from ...runtime import Graph
from ...runtime.document import Node, read_file, read_measure, read_text, top_level
from ...runtime.errors import Invalid, Problems, Where, located
from ...runtime.execute import DeviceOptions
from ...runtime.files import check_output
from ...runtime.graph import load_with_nodes
from ..printing import as_options
from ..suffixes import PICTURES, YAML
from ..terminal import TerminalOperator


def value(option: str, text: str | None) -> Node | None:
    """An option's text, read as it would be in a graph file."""
    if text is None:
        return None
    problems = Problems()
    node = read_text(os.fsencode(text), Where(option), problems)
    problems.raise_any()
    return node


def quantity(option: str, text: str | None, unit: str) -> float | None:
    """An option's number, in SI. It may be written in any unit of the same kind as `unit`."""
    node = value(option, text)
    if node is None:
        return None
    with located(node.where):
        return read_measure(node, unit)


def entries(option: str, text: str) -> list[str]:
    """The names that an option was given, with commas between them."""
    names = [name.strip() for name in text.split(",")]
    if not all(names):
        raise Invalid(f"expected names with commas between them, found {text!r}.", Where(option))
    return names


def assignments(option: str, texts: list[str]) -> dict[str, Node]:
    """Each NAME=VALUE that an option was given."""
    problems = Problems()
    values = dict[str, Node]()
    for text in texts:
        name, _, written = (part.strip() for part in text.partition("="))
        with problems.at(Where(option)):
            if node := value(f"{option} {name}", written or None):
                values[name] = node
            else:
                problems.add(Where(option), f"expected NAME=VALUE, found {text!r}. Write it like alpha=0.2.")
    problems.raise_any()
    return values


def params(given: Namespace) -> dict[str, Node]:
    """The params of the --params file, overridden by those of --set."""
    problems = Problems()
    saved = dict[str, Node]()
    if given.params:
        with problems.at(Where("--params")):
            top = top_level(read_file(given.params, problems), "a params file", problems)
            saved = top["params"].mapping() if "params" in top else {}
    problems.raise_any()
    return saved | assignments("--set", given.set)


def output_problems(outputs: Mapping[str, tuple[Path | None, Collection[str]]], inputs: Collection[Path]) -> Problems:
    """Check the files that a command will write. `outputs` has each option's file, if any, and its suffixes."""
    problems = Problems()
    taken: dict[str, str] = {}
    for option, (path, suffixes) in outputs.items():
        if path:
            with problems.at(Where(option)):
                check_output(path, suffixes, inputs)
                first = taken.setdefault(os.path.realpath(path), option)
                if first != option:
                    raise Invalid(f"{path} is the file that {first} writes. Choose another name.")
    return problems


def check_model_and_plot(given: Namespace, inputs: Collection[Path]) -> None:
    """Check the files of -o and --plot, for a command that writes a model file."""
    model = given.model
    output_problems({"-o": (model, YAML), "--plot": (given.plot, PICTURES)}, inputs).raise_any()
    # The file is not parsed: a graph with a typo is still someone's work.
    if model and model.is_file() and re.search(rb"^(blocks|rigs) *:", model.read_bytes(), re.MULTILINE):
        raise Invalid(f"{model} holds a graph, which would be lost. Choose another name.", Where("-o"))


def stdout_kept_for_json(given: Namespace) -> AbstractContextManager[object]:
    """With --json, send whatever is printed inside, by a block for example, to standard error."""
    return redirect_stdout(sys.stderr if given.json else sys.stdout)


def device_options(given: Namespace) -> DeviceOptions:
    flags = {name: getattr(given, name) for name in DeviceOptions._fields if name in given}
    return DeviceOptions(**flags, operator=TerminalOperator(as_options))


def graph_with_devices(given: Namespace) -> Graph:
    found = graph(given)
    if not found.plan.devices:
        raise Invalid(f"the rig {given.rig} has no devices. Name one that has.", Where("--rig"))
    return found


def graph(given: Namespace) -> Graph:
    return load_with_nodes(given.graph, params(given), given.rig)
