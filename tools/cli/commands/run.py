"""`blockrun run` runs a graph, and prints its summary."""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from contextlib import ExitStack, closing

from ....runtime.execute import Outcome, Session
from ....runtime.graph import run_options
from ...printing import print_json, print_message, print_written
from .. import options
from ..exit_status import BOUND_BROKEN, DONE, FAULT, SIGNALLED
from ..progress import RunProgress
from ..release_prompt import offer_release
from ..reports.run import as_json, print_report
from ..views import Views


def main(given: Namespace) -> int:
    with options.stdout_kept_for_json(given):
        outcome, session, views = _run(given)
        profile = None
        if given.profile and outcome.ticks and not outcome.fault:
            from ...profile import measure

            profile = measure(session.plan, session.options, outcome.ticks)
    if given.json:
        report = as_json(outcome, session)
        if views.live:
            report["tuned"] = views.live.tuned
        if profile:
            report["profile"] = profile.as_json()
        print_json(report)
    elif profile:
        profile.print()
    sys.stdout.flush()
    if outcome.fault:
        print_message(outcome.fault)
    if outcome.stopped:
        offer_release(outcome.stopped, given)
    if outcome.fault:
        return FAULT
    if outcome.signal:
        return SIGNALLED + outcome.signal
    return DONE if outcome.passed else BOUND_BROKEN


def _run(given: Namespace) -> tuple[Outcome, Session, Views]:
    graph = options.graph(given)
    plan = graph.plan
    ticks = graph.ticks(options.value("--duration", given.duration))
    if given.profile:
        plan.refuse_devices("--profile runs the graph again and again, so leave out --rig to profile the simulation.")
    views = Views(given, plan)
    changes = [(options.value("--at", time), options.assignments("--at", [change])) for time, change in given.at]
    settings = run_options(plan, options.value("--seed", given.seed), not given.no_compile, changes)
    settings = settings._replace(
        realtime=views.realtime,
        device_options=options.device_options(given),
        log=given.log,
        save=given.save,
        view=given.view,
    )

    with ExitStack() as stack:
        progress = stack.enter_context(closing(RunProgress(ticks, plan.rate)))
        started = time.perf_counter()
        session = stack.enter_context(Session(views.plan, settings, progress.compiling))
        compile_seconds = time.perf_counter() - started if progress.compiled else 0.0
        if session.paced:  # the bar is drawn by a thread, which would hold up the loop
            progress.close()
            if session.hardware:
                for note in session.hardware.notes(plan, settings.device_options.read_only):
                    print_message(note)
        outcome = views.run(session, ticks, [] if session.paced else [progress])
    outcome = views.save(session, outcome)
    if not given.json:
        compile_seconds += outcome.compile_seconds
        print_report(given.graph.stem, session.simulation, outcome, views.trace, compile_seconds)
        print_written(*session.paths, *views.written)
        if views.live:
            views.live.print_tuned()
    return outcome, session, views
