"""`blockrun replay` feeds a recording's sensors to a controller, and compares its commands."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from ....runtime.errors import count_of
from ....runtime.replay import Difference, Recording, Replay, read_recording, replay
from ...printing import as_options, print_json
from .. import options
from ..exit_status import BOUND_BROKEN, DONE, FAULT


def main(given: Namespace) -> int:
    params = options.params(given)
    tolerance = options.quantity("--tolerance", given.tolerance, "")
    recording = read_recording(given.recording)
    with options.stdout_kept_for_json(given):
        report = replay(recording, given.graph, params, tolerance)
    if given.json:
        print_json(_as_json(report))
    else:
        print(as_options("\n".join(_lines(recording, report))))
    if report.departs:
        return BOUND_BROKEN
    return FAULT if report.partial else DONE


def _as_json(report: Replay) -> dict[str, Any]:
    found = {name: getattr(report, name) for name in ("difference", "command", "signal")}
    differences = {name: difference and difference._asdict() for name, difference in found.items()}
    return {"same": report.same} | vars(report) | differences


def _lines(recording: Recording, report: Replay) -> Iterator[str]:
    compared = f"{count_of(report.commands, 'command')} and {count_of(report.signals, 'other value')}"
    yield f"Replayed {count_of(report.ticks, 'tick')} ({report.ticks / recording.rate:g} s), comparing {compared}."
    changes = sum(event.kind == "change" and event.tick < report.ticks for event in recording.events)
    if changes:
        yield f"Applied {count_of(changes, 'recorded change')} of params."
    if report.edited:
        yield f"Edited since the recording: {', '.join(report.edited)}."
    yield from report.notes
    how = f"within {report.tolerance:g}" if report.tolerance else "exactly"
    if report.command:
        yield f"\nThe commands differ, by up to {report.largest:.3g}. The first difference:"
        yield _shown(report.command)
        if report.signal and report.signal.tick <= report.command.tick:
            yield f"The first in another signal, which may be the cause:\n{_shown(report.signal)}"
    elif report.signal:
        yield f"\nThe commands agree {how}, but another signal differs:" if report.commands else "\nA signal differs:"
        yield _shown(report.signal)
    elif report.same:
        yield f"\nNo difference: all agree {how}."
    elif not report.fault:
        yield f"\nOnly a part of the run could be compared, so the replay does not pass. That part agrees {how}."
    if report.fault:
        yield f"\nThe replay stopped where the recorded run went on: {report.fault}"


def _shown(difference: Difference) -> str:
    signal, element, tick, t, recorded, replayed = difference
    name = f"{signal}.{element}" if element else signal
    return f"  {name} at tick {tick} (t = {t:g} s): recorded {recorded!r}, replayed {replayed!r}"
