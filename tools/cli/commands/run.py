"""`blockrun GRAPH`"""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import orjson

from ....runtime.errors import readable
from ....runtime.execute import Outcome, Session
from ....runtime.graph import run_options
from ...printing import as_options, print_message
from .. import options
from ..exit_status import BOUND_BROKEN, DONE, FAULT, SIGNALLED
from ..progress import RunProgress
from ..release_prompt import offer_release
from ..summary import print_summary
from ..views import Views


def main(given: Namespace) -> int:
    with options.prints_aside(given):
        outcome, session, views = _run(given)
        costs = None
        if given.profile:
            from ...profile import after_run

            costs = after_run(session, outcome)
    if given.json:
        report = _report(outcome, session)
        if views.live:
            report["tuned"] = views.live.tuned
        if costs:
            report["profile"] = costs.as_json()
        print(as_options(orjson.dumps(report).decode()))
    elif costs:
        from ...profile import print_profile

        print_profile(costs)
    sys.stdout.flush()
    if outcome.fault:
        print_message(outcome.fault)
    if outcome.stopped:
        offer_release(outcome.stopped, given)
    if outcome.fault:
        return FAULT
    return SIGNALLED + outcome.signal if outcome.signal else DONE if outcome.passed else BOUND_BROKEN


def _run(given: Namespace) -> tuple[Outcome, Session, Views]:
    graph = options.graph(given)
    plan = graph.plan
    ticks = graph.ticks(options.value("--duration", given.duration))
    if given.profile:
        plan.refuse_devices("--profile runs the graph again and again, so leave out --rig to profile the simulation.")
    views = Views(given, plan)
    changes = [(options.value("--at", time), options.assignments("--at", [change])) for time, change in given.at]
    setup = run_options(plan, options.value("--seed", given.seed), not given.no_compile, changes)
    setup = setup._replace(
        realtime=views.realtime, device_options=options.device_options(given), log=given.log, save=given.save
    )

    with ExitStack() as stack:
        progress = stack.enter_context(RunProgress(ticks, plan.rate))
        started = time.perf_counter()
        session = stack.enter_context(Session(views.plan, setup, progress.compiling))
        compile_seconds = time.perf_counter() - started if progress.compiled else 0.0
        if session.paced:  # the bar is drawn by a thread, which would hold up the loop
            progress.close()
            for note in session.hardware.notes(plan, setup.device_options.read_only) if session.hardware else ():
                print_message(note)
        outcome = views.run(session, ticks, [] if session.paced else [progress])
    outcome = views.save(session, outcome)
    if not given.json:
        written = [*session.paths, *views.written]
        print_summary(given.graph.stem, session.simulation, outcome, views.trace, compile_seconds, written)
        if views.live:
            views.live.print_tuned()
    return outcome, session, views


def _report(outcome: Outcome, session: Session) -> dict[str, Any]:
    report = {"ticks": outcome.ticks, "metrics": outcome.metrics, "passed": outcome.passed and not outcome.signal}
    report |= {"seconds": outcome.seconds, "in_python": session.simulation.in_python}
    report |= {"fault": outcome.fault and readable(str(outcome.fault))}
    report |= {"logs": [readable(str(path)) for path in session.paths]}
    return report | ({"timing": outcome.timing.as_json()} if outcome.timing else {})
