"""Trains self-organising maps on recorded movements, with the same blocks that learn during a run."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import graphs
from ..blocks.primitives import CycleRecogniser, SomPrimitive
from ..runtime import Graph, GraphError, Invalid, Simulation
from ..runtime.document import Node, check_name, param_nodes
from ..runtime.errors import Where
from ..runtime.graph import load_with_nodes
from ..runtime.learned import check_new_file, learned_text, write_new

WATCH = Path(graphs.__file__).parent / "learn" / "watch.yaml"
LONGEST_RECORDING = 86_400  # seconds

File = str | os.PathLike[str]


class Lesson(NamedTuple):
    """What was learned from one file. `movements` is how many, by the map that learned most."""

    file: Path
    label: str
    seconds: float
    movements: int


def train(recordings: Iterable[File | tuple[str, File]], save: File, /, **params: Any) -> list[Lesson]:
    """Learn from BVH, AMC, CSV or MAT files, each alone or as (label, file), and save the maps in a new file.

    A file's name is its label if it has no other. `params` are those of graphs/learn/watch.yaml.
    """
    check_new_file(Path(save))
    given = param_nodes(params)
    lessons = list[Lesson]()
    taken = sorted(given.keys() & {"file", "reader", "labels", "shown"})
    if taken:
        raise Invalid(f"{taken[0]} is set for each recording. Leave it out, and name them like wave=wave.bvh.")
    pairs = [each if isinstance(each, tuple) else (re.sub(r"\W+", "_", Path(each).stem), each) for each in recordings]
    named = [(label, os.fspath(file)) for label, file in pairs]
    # All are given at once, since each new number of labels is compiled anew.
    labels = [*dict.fromkeys(check_name(label, Where(file)) for label, file in named)]
    with tempfile.TemporaryDirectory() as folder:
        so_far = Path(folder, "maps.yaml")
        for label, file in named:
            graph = _load(file, label, labels, given)
            seconds = _length(graph, file)
            with graph.start() as simulation:
                movements = _learn_from_recording(graph, simulation, seconds)
                lessons.append(Lesson(Path(file), label, seconds, movements))
                so_far.write_text(learned_text(simulation), encoding="utf-8")
            given |= param_nodes({"maps": so_far})
        if not any(lesson.movements for lesson in lessons):
            cure = "Record more cycles, or check fps and the choice of joints."
            raise Invalid(f"no recording keeps up a steady rhythm for about two cycles, so nothing was saved. {cure}")
        write_new(so_far.read_text(encoding="utf-8"), Path(save))
    return lessons


def _load(file: str, label: str, labels: list[str], given: dict[str, Node]) -> Graph:
    """The graph that learns from one file. Its errors are reworded, as the user did not write that graph."""
    reader = "csv_source" if file.lower().endswith((".csv", ".tsv", ".txt", ".lvm", ".mat")) else "mocap"
    own = {"file": file, "reader": reader, "labels": labels, "shown": [int(each == label) for each in labels]}
    if reader == "csv_source":
        own["from_first_row"] = True
    try:
        return load_with_nodes(WATCH, given | Node.of(own, Where(file)).value, None)
    except GraphError as error:
        problem = error.problems[0]
        reason = problem.message.partition(": ")[2]
        message, reworded = re.subn(r"`time: (.*?)`", r'`time="\1"`', reason)
        if reworded:  # there is no graph of the user's to write it in
            raise Invalid(message, problem.where) from None
        # The default groups are the only thing in that subgraph that a recording can fail to suit.
        if Path(problem.where.file).name != "adaptive_primitives.yaml":
            raise
        cure = 'Name the joints of each map, like `groups={"arm": ["pan", "lift"]}`.'
        raise Invalid(f"{reason} {cure}", Where(file)) from None


def _length(graph: Graph, file: str) -> float:
    """The recording's length in seconds."""
    recording: Any = next(block.objects[0] for block in graph.plan.blocks if block.name == "recording")
    seconds = float(recording.times[-1]) / (1 if getattr(recording, "timed", True) else graph.plan.rate)
    if seconds > LONGEST_RECORDING:
        cure = "Give the times their unit, like `t (us)`, or split it."
        raise Invalid(
            f"the recording lasts {seconds:,.0f} s, and the limit is {LONGEST_RECORDING:,} s. {cure}", Where(file)
        )
    return seconds


def _learn_from_recording(graph: Graph, simulation: Simulation, seconds: float) -> int:
    """Play the recording, let the maps finish rehearsing, and count the movements that were learned."""
    maps = [block.name for block in graph.plan.blocks if isinstance(block.objects[0], SomPrimitive)]
    shapes = [f"{block.name}.shapes" for block in graph.plan.blocks if isinstance(block.objects[0], CycleRecogniser)]
    simulation.step()
    before = {name: simulation[name] for name in [*shapes, *(f"{name}.movements" for name in maps)]}
    end = round(seconds * graph.plan.rate)
    while simulation.tick < end:
        simulation.advance(end - simulation.tick)
    simulation["playing"] = 0
    simulation.step()
    while any(simulation[f"{name}.rehearsing"] for name in maps):
        simulation.advance(1000)
    new = {name: _new_movements(rows, simulation[name]) for name, rows in before.items()}
    # One movement may leave several shapes.
    return max(min(count, 1) if name in shapes else count for name, count in new.items())


def _new_movements(before: np.ndarray, after: np.ndarray) -> int:
    """How many rows of a map's `movements` changed, but for rows of zeros, which stand for joints that rested."""
    return int(np.sum((before != after).any(axis=1) & after[:, :-1].any(axis=1)))
