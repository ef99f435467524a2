"""`blockrun sweep` runs a graph over a grid of params and seeds."""

from __future__ import annotations

import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from types import FrameType

from ....runtime import Fault, Graph
from ....runtime.document import Node
from ....runtime.errors import Problems, Where
from ....runtime.execute import STOPPING_SIGNALS, handling_signals
from ....runtime.graph import load_with_nodes
from ...page import report_sweep
from ...printing import as_options, print_json, print_written
from ...suffixes import HTML, PICTURES
from ...sweep import Grid, Sweep, SweepInterrupted, at_least_one, discard, sweep
from .. import options
from ..exit_status import BOUND_BROKEN, DONE, FAULT, SIGNALLED
from ..over import read_over
from ..progress import Bar
from ..reports.sweep import as_json, print_report, save_csv


def main(given: Namespace) -> int:
    signal_number = 0
    fault = None
    graph = None
    try:
        with options.stdout_kept_for_json(given), handling_signals(STOPPING_SIGNALS, _stop):
            graph, over = _checked(given)
            result = _sweep(given, graph, over)
    except SweepInterrupted as stop:
        result = stop.result
        signal_number = stop.signal
    except KeyboardInterrupt as stop:  # before the first run
        return SIGNALLED + (stop.args[0] if stop.args else signal.SIGINT)
    except Fault as error:
        if not isinstance(error.result, Sweep):
            raise
        result = error.result
        fault = error

    result.faults = {run: as_options(text) for run, text in result.faults.items()}
    result.in_python = {name: as_options(reason) for name, reason in result.in_python.items()}
    written = _save(given, graph, result) if graph and result.done.any() else []
    signal_name = signal.Signals(signal_number).name if signal_number else ""
    stopped_by = "a fault" if fault else signal_name
    if given.json:
        print_json(as_json(result, bool(stopped_by)))
    else:
        print_report(given.graph.stem, result, stopped_by)
        print_written(*written)
    if result.journal and result.done.all():  # only now, so that a failure to write the outputs loses no run
        discard(result.journal)
    if fault:
        raise fault
    if signal_number:
        return SIGNALLED + signal_number
    if result.faults:
        return FAULT
    return DONE if result.passed else BOUND_BROKEN


def _save(given: Namespace, graph: Graph, result: Sweep) -> list[Path | None]:
    if given.output:
        save_csv(given.output, result)
    if given.plot:
        from ..figures.sweep import save_plot

        save_plot(given.plot, result, given.graph.stem)
    if given.report:
        report_sweep(graph, result, given.report)
    return [given.output, given.plot, given.report]


def _checked(given: Namespace) -> tuple[Graph, Mapping[str, Sequence[Node]]]:
    at_least_one("--seeds", given.seeds)
    if given.workers is not None:
        at_least_one("--workers", given.workers)
    over = read_over(given.over)
    fixed = options.assignments("--set", given.set)
    problems = Problems()
    for name in over.keys() & fixed.keys():
        problems.add(Where("--over"), f"{name} is also given to --set. Remove one.")
    # The first point stands in for the file's own values, which need not make a valid graph.
    graph = load_with_nodes(given.graph, options.params(given) | Grid(over, given.seeds).params(0), given.rig)
    inputs = graph.plan.inputs
    inputs += [node.path() for nodes in over.values() for node in nodes if _names_a_file(node.value)]
    outputs = {"-o": (given.output, [".csv"]), "--plot": (given.plot, PICTURES)}
    problems += options.output_problems(outputs | {"--report": (given.report, HTML)}, inputs)
    if given.plot and not graph.plan.metrics:
        problems.add(Where("--plot"), "the graph has no metrics. Add some under `metrics`.")
    problems.raise_any()
    return graph, over


def _sweep(given: Namespace, graph: Graph, over: Mapping[str, Sequence[Node]]) -> Sweep:
    seed = options.value("--seed", given.seed)
    duration = options.value("--duration", given.duration)
    with closing(_Progress()) as progress:
        settings = {"seeds": given.seeds, "seed": seed, "workers": given.workers, "duration": duration}
        settings |= {"cluster": given.cluster, "afresh": given.afresh, "keep_journal": True}
        return sweep(graph, over, **settings, report=progress.report, signals=STOPPING_SIGNALS)


def _names_a_file(value: object) -> bool:
    return isinstance(value, str) and os.path.isfile(value)


def _stop(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt(number)


class _Progress(Bar):
    """The bar of a sweep. With no terminal it writes a line now and then, for whoever follows a batch job's log."""

    LINE_EVERY = 10.0

    def __init__(self) -> None:
        super().__init__()
        self._next_line = time.monotonic() + self.LINE_EVERY

    def report(self, what: str, done: int, total: int) -> None:
        text = f"{what}, {done:,} of {total:,}"
        self.show(f"{text} (Ctrl-C stops)", done, total)
        if not self.visible and time.monotonic() > self._next_line:
            print(text, file=sys.stderr)
            self._next_line = time.monotonic() + self.LINE_EVERY
