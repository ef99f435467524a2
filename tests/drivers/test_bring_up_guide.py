import math
import re
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from manual import blocks, commands, fenced, save
from one_joint import command, eventually, finished

from blockrun.runtime import Invalid, read_recording
from blockrun.tools.cli.dispatch import main

PAGE = "docs/bring-up.md"
GRAPH = Path("first.yaml")
OPEN_NO_PORT = ("examples", "check", "replay", "report")


def pan(path):
    """The angles recorded so far, in degrees."""
    with suppress(Invalid):  # the run has not started
        return [math.degrees(row[0]) for row in read_recording(path)["arm.position"]]
    return []


class Reader:
    """Types the page's commands, and makes its edits."""

    def __init__(self, stack):
        self.stack, self.port = stack, "PORT"

    def start(self, arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.stack.enter_context(subprocess.Popen(command(*arguments), text=True, **pipes))
        self.stack.callback(process.kill)
        return process

    def type(self, words, status):
        match [word.replace("PORT", self.port) for word in words]:
            case ["blockrun", "emulate", *arguments]:
                self.port = self.start(["emulate", *arguments]).stdout.readline().split()[0]
            case ["blockrun", *arguments, ">>", name]:
                self.pasted = self.run(arguments, status)
                # A slow rate and a long timeout, so that a busy machine changes nothing.
                Path(name).write_text(
                    Path(name).read_text().replace("100 Hz", "5 Hz") + self.pasted + "        timeout: 5 s\n"
                )
            case ["blockrun", *arguments, "&"]:
                self.background = self.start(arguments)
            case ["kill", "-9", "$!"]:
                eventually(lambda: self.background.poll() is not None or min(pan("killed.mcap"), default=9) < 5)
                self.seen = pan("killed.mcap")
                self.background.kill()
                _, said = self.background.communicate(timeout=60)  # the guardian and the writer keep its pipes open
                assert (self.background.returncode, "guardian took the stop" in said) == (-signal.SIGKILL, True), said
            case ["blockrun", *arguments] if arguments[0] in OPEN_NO_PORT:
                assert main(arguments) == status, arguments
            case ["blockrun", *arguments]:
                self.run(arguments, status)
            case _:
                pytest.fail(f"cannot type {words}")

    def run(self, arguments, status):
        done = finished(*arguments, typed="y\n" * 20)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def edit(self, diff):
        for hunk in re.findall(r"((?:^-.*\n)+)((?:^\+.*\n)+)", diff, re.M):
            old, new = (re.sub(r"(?m)^.", "", lines) for lines in hunk)
            assert old in GRAPH.read_text()
            GRAPH.write_text(GRAPH.read_text().replace(old, new))


@pytest.mark.verify
def test_the_guide_works_on_an_emulated_arm(capsys):
    with ExitStack() as stack:
        reader = Reader(stack)
        for language, text in blocks(PAGE):
            if language == "sh":
                for words, status in commands(text):
                    reader.type(words, status)
            elif language == "diff":
                reader.edit(text)
            else:
                save(text)
    assert reader.pasted == fenced(PAGE, "yaml")[1].replace("PORT", reader.port)
    assert pan("first.mcap")[-1] == pytest.approx(10, abs=4)  # gravity pulls it some way past
    assert pan("killed.mcap")[: len(reader.seen)] == reader.seen
    said = capsys.readouterr().out
    assert all(part in said for part in ("cut off", "all agree exactly", "arm.applied.pan at tick"))
