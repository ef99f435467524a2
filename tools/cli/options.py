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
from ...runtime.document import Node, read_file, read_text, top_level
from ...runtime.errors import Invalid, Problems, Where
from ...runtime.execute import DeviceOptions
from ...runtime.files import check_output
from ...runtime.graph import load_with
from ..printing import as_options
from ..terminal import TerminalOperator


def value(option: str, text: str | None) -> Node | None:
    """An option's text, read as it would be in a graph file."""
    if text is None:
        return None
    problems = Problems()
    node = read_text(os.fsencode(text), Where(option), problems)
    problems.raise_any()
    return node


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


def params(options: Namespace) -> dict[str, Node]:
    """Those of the --params file, and over them those of --set."""
    problems = Problems()
    saved = dict[str, Node]()
    if options.params:
        with problems.at(Where("--params")):
            top = top_level(read_file(options.params, problems), "a params file", problems)
            saved = top["params"].mapping() if "params" in top else {}
    problems.raise_any()
    return saved | assignments("--set", options.set)


def check_outputs(
    outputs: Mapping[str, tuple[Path | None, Collection[str]]], inputs: Collection[Path], problems: Problems
) -> None:
    """`outputs` gives, for each option, the file it names if any, and the suffixes it takes."""
    taken: dict[str, str] = {}
    for option, (path, suffixes) in outputs.items():
        if path:
            with problems.at(Where(option)):
                check_output(path, suffixes, inputs)
                if (first := taken.setdefault(os.path.realpath(path), option)) != option:
                    raise Invalid(f"{path} is the file that {first} writes. Choose another name.")


def check_not_a_graph(option: str, model: Path | None) -> None:
    """Graphs and models share an extension. The file is not parsed, as a graph with a typo is still someone's work."""
    if model and model.is_file() and re.search(rb"^(blocks|rigs) *:", model.read_bytes(), re.MULTILINE):
        raise Invalid(f"{model} holds a graph, which would be lost. Choose another name.", Where(option))


def prints_aside(options: Namespace) -> AbstractContextManager[object]:
    """With --json nothing else may reach standard output, not even a block's print."""
    return redirect_stdout(sys.stderr if options.json else sys.stdout)


def device_options(options: Namespace) -> DeviceOptions:
    given = {name: getattr(options, name) for name in DeviceOptions._fields if name in options}
    return DeviceOptions(**given, operator=TerminalOperator(as_options))


def graph_with_devices(options: Namespace) -> Graph:
    found = graph(options)
    if not found.plan.devices:
        raise Invalid(f"the rig {options.rig} has no devices. Name one that has.", Where("--rig"))
    return found


def graph(options: Namespace, rig: str | None = None) -> Graph:
    return load_with(options.graph, params(options), rig or options.rig)
