"""Does what a page of the manual shows, in the working folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from blockrun.tools.cli.dispatch import main

ROOT = Path(__file__).parent.parent


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def fenced(page, language):
    return [text for kind, text in blocks(page) if kind == language]


def commands(text):
    """The words of each command, and the exit status that its comment gives."""
    lines = text.replace("\\\n", "").splitlines()
    return [(shlex.split(line, comments=True), int("exit status 1" in line)) for line in lines]


def save(text):
    """Saves a file whose first line is a comment with its name."""
    if text.startswith("# "):
        Path(text.splitlines()[0][2:]).write_text(text, encoding="utf-8")


def follow(page):
    programs = {"blockrun": main, "python": lambda arguments: subprocess.call([sys.executable, *arguments])}
    for language, text in blocks(page):
        if language != "sh":
            save(text)
            continue
        for (program, *arguments), status in commands(text):
            assert programs[program](arguments) == status, arguments
