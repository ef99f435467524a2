"""`blockrun report` turns a recording into an HTML report."""

from __future__ import annotations

from argparse import Namespace

from ....runtime.replay import read_recording
from ...page import report_recording
from ...printing import print_message, print_written
from ...suffixes import HTML
from .. import options
from ..exit_status import DONE


def main(given: Namespace) -> int:
    recording = read_recording(given.recording)
    output = given.output or given.recording.with_suffix(".html")
    options.output_problems({"-o": (output, HTML)}, [given.recording]).raise_any()
    for problem in recording.problems:
        print_message(problem)
    report_recording(recording, output)
    print_written(output)
    return DONE
