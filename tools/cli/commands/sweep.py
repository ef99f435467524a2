"""`blockrun sweep` runs a graph over a grid of params and seeds."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from ....runtime import Fault, Graph
from ....runtime.document import Node
from ....runtime.errors import Where
from ....runtime.execute import STOPPING_SIGNALS, handling_signals
from ...page import report_sweep
from ...printing import as_options, print_json, print_written
from ...suffixes import HTML, PICTURES
from ...sweep import Sweep, SweepInterrupted, discard_journal, sweep
from .. import options
from ..exit_status import BOUND_BROKEN, DONE, FAULT, SIGNALLED
from ..over import graph_and_cases
from ..progress import BatchProgress, interrupt, show_stop, stopped_at_the_start
from ..reports.sweep import as_json, print_report, save_csv


def main(given: Namespace) -> int:
    signal_number = 0
    fault = None
    graph = None
    try:
        with options.stdout_kept_for_json(given), handling_signals(STOPPING_SIGNALS, interrupt):
            graph, over = _checked(given)
            result = _sweep(given, graph, over)
    except SweepInterrupted as stop:
        result = stop.result
        signal_number = stop.signal
    except KeyboardInterrupt as stop:
        return stopped_at_the_start(stop)
    except Fault as error:
        if not isinstance(error.result, Sweep):
            raise
        result = error.result
        fault = error

    result.faults = {run: as_options(text) for run, text in result.faults.items()}
    result.in_python = {name: as_options(reason) for name, reason in result.in_python.items()}
    written = _save(given, graph, result) if graph and result.done.any() else []
    stopped_by = show_stop(fault, signal_number)
    if given.json:
        print_json(as_json(result, bool(stopped_by)))
    else:
        print_report(given.graph.stem, result, stopped_by)
        print_written(*written)
    if result.journal and result.done.all():  # only now, so that a failure to write the outputs loses no run
        discard_journal(result.journal)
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
    graph, over, inputs = graph_and_cases(given)
    outputs = {"-o": (given.output, [".csv"]), "--plot": (given.plot, PICTURES)}
    problems = options.output_problems(outputs | {"--report": (given.report, HTML)}, inputs)
    if given.plot and not graph.plan.metrics:
        problems.add(Where("--plot"), "the graph has no metrics. Add some under `metrics`.")
    problems.raise_any()
    return graph, over


def _sweep(given: Namespace, graph: Graph, over: Mapping[str, Sequence[Node]]) -> Sweep:
    seed = options.value("--seed", given.seed)
    duration = options.value("--duration", given.duration)
    with closing(BatchProgress()) as progress:
        settings = {"seeds": given.seeds, "seed": seed, "workers": given.workers, "duration": duration}
        settings |= {"cluster": given.cluster, "afresh": given.afresh, "keep_journal": True}
        return sweep(graph, over, **settings, report=progress.report, signals=STOPPING_SIGNALS)
