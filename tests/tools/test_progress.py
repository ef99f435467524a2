import re
import sys
from contextlib import closing

import pytest

from blockrun.tools.cli.progress import Bar


@pytest.fixture
def last_line(capsys, monkeypatch):
    """What a terminal of 60 columns shows after some stages."""

    def last_line(*stages):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", "60")
        monkeypatch.setenv("TERM", "xterm")
        with closing(Bar()) as bar:
            for stage in stages:
                bar.show(*stage)
        return re.findall(r"[^\r\n]*\d:\d\d:\d\d", re.sub(r"\x1b\[[0-9;?]*\w", "", capsys.readouterr().err))[-1]

    return last_line


def test_the_line_leaves_room_for_the_echo_of_ctrl_c(last_line):
    assert len(last_line(("Running (Ctrl-C stops)", 1, 2)) + "^C") < 60


def test_the_spinner_goes_on_after_a_finished_stage(last_line):
    assert re.match(r"\S Running", last_line(("Checking", 2, 2), ("Running", 1, 2)))
