"""`blockrun check` reports every mistake in a graph, for each of its rigs or the one that is named."""

from __future__ import annotations

import math
from argparse import Namespace

from ....runtime.document import read_file
from ....runtime.errors import GraphError, Problems, Where, count_of
from ....runtime.execute import hardware_of
from ....runtime.plan import DEFAULT_RIG, make_plan, rig_names
from ...printing import as_options, one_line
from .. import options
from ..exit_status import DONE
from ..holds import show_holds


def main(given: Namespace) -> int:
    problems = Problems()
    lines = list[str]()
    noted: dict[str, None] = {}  # under an earlier rig
    document = None
    with problems.at(Where(str(given.graph))):
        document = read_file(given.graph, problems)
    if document is None:
        raise GraphError(problems)
    rigs = [given.rig] if given.rig else rig_names(document) or [None]
    for rig in rigs:
        with problems.at(Where(str(given.graph))):
            try:
                plan = make_plan(document, options.params(given), rig, Problems())
            except GraphError as error:
                # A rig that nobody asked for is no mistake because it needs an optional package.
                asked_for = given.rig or rig in (None, DEFAULT_RIG)
                if asked_for or not all("pip install" in problem.message for problem in error.problems):
                    raise
                lines.append(f"{given.graph}, rig {rig}: not checked. {error.problems[0].message}")
                continue
            length = "" if plan.ticks in (None, math.inf) else f" for {plan.ticks / plan.rate:g} s"
            which = f", rig {rig}" if rig and (len(rigs) > 1 or rig != DEFAULT_RIG) else ""
            contents = f"{count_of(len(plan.blocks), 'block')} at {plan.rate:g} Hz{length}"
            lines.append(f"{given.graph}{which}: ok. {contents}, {count_of(len(plan.metrics), 'metric')}.")
            lines += [f"  {note}" for note in show_holds(plan)]
            lines += [f"  {one_line(note)}" for note in plan.files.notes if note not in noted]
            noted |= plan.files.notes
            if hardware := hardware_of(plan):
                lines += [f"  {note}" for note in hardware.notes(plan)]
    problems.raise_any()
    print(as_options("\n".join(lines)))
    return DONE
