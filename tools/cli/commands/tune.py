"""`blockrun tune` searches a graph's tunable params for the best value of a metric."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from ....runtime import Fault, Graph
from ....runtime.document import Node
from ....runtime.errors import Where
from ....runtime.execute import STOPPING_SIGNALS, handling_signals
from ...params_file import check_params_output
from ...printing import print_json, print_written
from ...suffixes import HTML
from ...sweep import at_least_one
from ...tune import TuneInterrupted, Tuning, tune
from .. import options
from ..exit_status import BOUND_BROKEN, DONE, SIGNALLED
from ..over import graph_and_cases
from ..progress import BatchProgress, interrupt, show_stop, stopped_at_the_start
from ..reports.tune import as_json, print_report


def main(given: Namespace) -> int:
    signal_number = 0
    fault = None
    try:
        with options.stdout_kept_for_json(given), handling_signals(STOPPING_SIGNALS, interrupt):
            result = _tune(given, *_checked(given))
    except TuneInterrupted as stop:
        result = stop.result
        signal_number = stop.signal
    except KeyboardInterrupt as stop:
        return stopped_at_the_start(stop)
    except Fault as error:
        if not isinstance(error.result, Tuning):
            raise
        result = error.result
        fault = error

    stopped_by = show_stop(fault, signal_number)
    # The values are shown first, so that a full disk does not lose them.
    if given.json:
        print_json(as_json(result, bool(stopped_by)))
    else:
        print_report(given.graph.stem, result, stopped_by)
    with options.stdout_kept_for_json(given):
        print_written(*_save(given, result, bool(stopped_by)))
    if fault:
        raise fault
    if signal_number:
        return SIGNALLED + signal_number
    return DONE if result.passed else BOUND_BROKEN


def _checked(given: Namespace) -> tuple[Graph, Mapping[str, Sequence[Node]]]:
    if given.candidates is not None:
        at_least_one("--candidates", given.candidates)
    graph, over, inputs = graph_and_cases(given)
    inputs += [given.params] if given.params else []
    problems = options.output_problems({"--report": (given.report, HTML)}, inputs)
    if given.output:
        with problems.at(Where("-o")):
            check_params_output(given.output, inputs)
    problems.raise_any()
    return graph, over


def _tune(given: Namespace, graph: Graph, over: Mapping[str, Sequence[Node]]) -> Tuning:
    settings = {name: getattr(given, name) for name in ("maximise", "seeds", "candidates", "workers", "cluster")}
    settings |= {name: options.value(f"--{name}", getattr(given, name)) for name in ("seed", "duration")}
    vary = [name for text in given.vary for name in options.entries("--vary", text)]
    settings |= {"vary": vary or None, "fixed": options.assignments("--set", given.set), "over": over}
    with closing(BatchProgress()) as progress:
        return tune(graph, given.minimise, **settings, report=progress.report, signals=STOPPING_SIGNALS)


def _save(given: Namespace, result: Tuning, stopped: bool) -> list[Path | None]:
    output = given.output if given.output and _is_worth_writing(result, given.output, stopped) else None
    if output:
        result.save(output)
    elif given.output:
        print(f"{given.output} was not written, as these values do not pass.")
    if given.report:
        from ...page import report_tuning

        report_tuning(result, given.report)
    return [output, given.report]


def _is_worth_writing(result: Tuning, path: Path, stopped: bool) -> bool:
    """Whether to write the params file.

    Values that fail might be loaded by mistake. Only a stopped search keeps them, and never in place of others.
    """
    return (result.after.passed or not path.exists()) if stopped else result.passed
