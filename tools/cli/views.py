"""What watches a run from the command line: the summary's trace, --plot, --report and --live."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ...runtime.errors import Where
from ...runtime.execute import STOPPING_SIGNALS, Outcome, Session, Sink
from ...runtime.learned import check_saving
from ...runtime.plan import Plan
from ...runtime.record import SUFFIXES
from ..printing import cannot_write
from ..suffixes import HTML, PICTURES
from ..trace import Trace
from . import options

if TYPE_CHECKING:
    from ..live import Live
    from ..page import RunReport
    from ..plot import Poses


class Views:
    """The sinks that the options ask for. The run must use their `plan`, which watches the signals that they need.

    Each is imported only if it is asked for, so that a plain run starts fast.
    """

    def __init__(self, given: Namespace, plan: Plan) -> None:
        self._given = given
        self.plan = plan = plan.adapted(Plan.watching_metrics)
        self.trace = Trace(plan)
        self.realtime: bool = given.realtime or given.live or given.view
        self.written: list[Path] = []
        self._poses: Poses | None = None
        self._report: RunReport | None = None
        self.live: Live | None = None
        if given.plot:
            from ..plot import watch_poses

            self.plan, self._poses = watch_poses(plan)
        _check_outputs(given, plan, bool(self._poses))
        if given.report or given.live:
            from ..page import RunReport

            report = RunReport(self.plan, self.realtime)
            self.plan = report.plan
            self._report = report if given.report else None
            if given.live:
                from ..live import Live

                self.live = Live(report)

    def run(self, session: Session, ticks: float, others: list[Sink]) -> Outcome:
        trace = self.trace if self._given.plot or not self._given.json else None
        sinks = [*others, *filter(None, [trace, self._poses, self._report])]
        if self.live:
            return self.live.run(session, ticks, sinks, STOPPING_SIGNALS)
        return session.run(ticks, sinks, STOPPING_SIGNALS)

    def save(self, session: Session, outcome: Outcome) -> Outcome:
        """Write the plot and the report. A failure to write is added to the outcome's faults."""
        given = self._given
        if given.plot and outcome.ticks:
            from ..plot import save_plot

            try:
                save_plot(given.plot, self.trace, self._poses, given.graph.stem, outcome)
                self.written.append(given.plot)
            except OSError as error:  # the summary, the report and any hold must still reach the user
                outcome = outcome.with_faults(cannot_write(given.plot, error))
        if self._report:
            outcome = self._report.save(given.report, session, outcome)
            self.written += filter(None, [self._report.written])
        return outcome


def _check_outputs(given: Namespace, plan: Plan, has_poses: bool) -> None:
    outputs = {"--log": (given.log, SUFFIXES), "--plot": (given.plot, (*PICTURES, ".gif"))}
    problems = options.output_problems(outputs | {"--report": (given.report, HTML)}, plan.inputs)
    if given.save:
        with problems.at(Where("--save")):
            check_saving(plan, given.save)
    if given.plot and given.plot.suffix.lower() == ".gif":
        if not has_poses:
            problems.add(Where("--plot"), "a GIF shows the robot, but no block has an output `pose`. Use a .png.")
    elif given.plot and not plan.probes:
        problems.add(Where("--plot"), "the graph logs nothing and has no metrics. Name some signals under `log`.")
    if given.live and given.at:
        problems.add(Where("--at"), "a planned change would undo those made on the live page. Leave out one of them.")
    problems.raise_any()
