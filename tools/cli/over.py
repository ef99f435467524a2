"""Reads the lists and ranges of `--over NAME=VALUES`."""

from __future__ import annotations

import json
import os
import re
from argparse import Namespace
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np
import yaml

from ...runtime import Graph
from ...runtime.document import Node
from ...runtime.errors import Invalid, Problems, Where
from ...runtime.graph import load_with_nodes
from ...runtime.units import parse_quantity, parse_unit
from ..sweep import MOST_POINTS, Grid, at_least_one
from . import options

_RANGE = re.compile(r"[-+]?\.?\d[^:]*:.*")
_RANGE_FORM = "Write FIRST:LAST:COUNT, like 0:1:11 or 1e-3:1:4:log, or quote it if it is text."
_DIGITS = 12  # of a range's values, which makes the fourth of 0:1:11 the 0.3 that one would type


def graph_and_cases(given: Namespace) -> tuple[Graph, dict[str, list[Node]], list[Path]]:
    """The graph at the first point of `--over`, the values of that option, and the files that are read."""
    at_least_one("--seeds", given.seeds)
    if given.workers is not None:
        at_least_one("--workers", given.workers)
    over = read_over(given.over)
    problems = Problems()
    for name in over.keys() & options.assignments("--set", given.set).keys():
        problems.add(Where("--over"), f"{name} is also given to --set. Remove one.")
    problems.raise_any()
    # The first point stands in for the file's own values, which need not make a valid graph.
    graph = load_with_nodes(given.graph, options.params(given) | Grid(over, given.seeds).params(0), given.rig)
    files = [node.path() for nodes in over.values() for node in nodes if _names_a_file(node.value)]
    return graph, over, [*graph.plan.inputs, *files]


def read_over(texts: list[str]) -> dict[str, list[Node]]:
    problems = Problems()
    over = dict[str, list[Node]]()
    for text in texts:
        name, _, written = (part.strip() for part in text.partition("="))
        with problems.at(Where("--over")):
            if not name or not written:
                raise Invalid(f"expected NAME=VALUES, found {text!r}. Write it like k=1,2,5 or k=0:1:11.")
            if name in over:
                raise Invalid(f"{name} is given twice. Put all its values in one list.")
            option = f"--over {name}"
            with problems.at(Where(option)):
                over[name] = [node for item in _items(written) for node in _expanded(item, option) if node]
    problems.raise_any()
    return over


def _names_a_file(value: object) -> bool:
    return isinstance(value, str) and os.path.isfile(value)


def _items(text: str) -> list[str]:
    """Split a list at the commas that are outside brackets and quotes."""
    wrapped = f"[{text}]"
    depth = 0
    cuts = [0]
    try:
        for token in yaml.scan(wrapped):
            depth += isinstance(token, yaml.FlowSequenceStartToken | yaml.FlowMappingStartToken)
            depth -= isinstance(token, yaml.FlowSequenceEndToken | yaml.FlowMappingEndToken)
            if depth == 1 and isinstance(token, yaml.FlowEntryToken):
                cuts.append(token.start_mark.index)
    except yaml.YAMLError:
        depth = 1
    if depth:
        raise Invalid(f"cannot read {text[:60]!r}. Check the brackets and quotes.")
    items = [wrapped[start + 1 : end].strip() for start, end in zip(cuts, [*cuts[1:], -1], strict=True)]
    if not all(items):
        raise Invalid(f"a value is missing in {text[:60]!r}. Remove the spare comma.")
    return items


def _expanded(item: str, option: str) -> Sequence[Node | None]:
    """The values of a range, or else the item by itself."""
    if not _RANGE.fullmatch(item):
        return [options.value(option, item)]
    parts = [part.strip() for part in item.split(":")]
    if len(parts) < 3 or parts[3:] not in ([], ["log"]):
        raise Invalid(f"cannot read the range {item[:60]!r}. {_RANGE_FORM}")
    count = int(parts[2]) if re.fullmatch("[0-9]{1,9}", parts[2]) else 0
    if not 2 <= count <= MOST_POINTS:
        raise Invalid(f"a range has 2 to {MOST_POINTS:,} values, not {parts[2][:60]!r}. {_RANGE_FORM}")
    ends, kinds, written = zip(*map(parse_quantity, parts[:2]), strict=True)
    if all(written) and kinds[0] != kinds[1]:
        raise Invalid(f"the range {item} goes from {written[0]} to {written[1]}. Give both ends one kind of unit.")
    if any(written) and any(end and not unit for end, unit in zip(ends, written, strict=True)):
        raise Invalid(f"the range {item} has a unit at only one end. Write it at both.")
    unit = written[0] or written[1]
    first, last = (end / parse_unit(unit)[0] for end in ends)
    if not np.isfinite([first, last]).all():
        raise Invalid(f"the ends of the range {item} are too large. Use finite numbers.")
    if parts[3:]:
        if np.sign(first) * np.sign(last) != 1:
            raise Invalid(f"the log range {item} reaches zero. Give both ends the same sign.")
        values = [first, *(float(f"{value:.6g}") for value in np.geomspace(first, last, count)[1:-1]), last]
    else:  # in fractions, so that a range through zero meets it exactly
        start, stop = (Fraction(f"{end:.{_DIGITS}g}") for end in (first, last))
        shared = start.denominator * stop.denominator
        low, high = int(start * shared), int(stop * shared)
        values = [(low * (count - 1) + (high - low) * step) / (shared * (count - 1)) for step in range(count)]
    texts = [f"{value:.{_DIGITS}g}" for value in values]
    read = [f"{text} {unit}" for text in texts] if unit else json.loads(f"[{','.join(texts)}]")  # far quicker than YAML
    where = Where(option)
    return [Node(value, where) for value in read]
