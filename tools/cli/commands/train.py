"""`blockrun train` learns arm movements from recordings."""

from __future__ import annotations

import os
import re
from argparse import Namespace

from ....runtime.errors import Invalid, count_of
from ...printing import print_written
from ...train import train
from .. import options
from ..exit_status import DONE


def main(given: Namespace) -> int:
    recordings = [_labelled(text) for text in given.recordings]
    try:
        lessons = train(recordings, given.output, **options.assignments("--set", given.set))
    except Invalid as error:  # on the command line, these params go in --set
        raise Invalid(re.sub(r"`((?:time|groups)=.+?)`", r"--set '\1'", str(error)), error.where) from None
    for lesson in lessons:
        found = count_of(lesson.movements, "movement") if lesson.movements else "NOTHING: no steady rhythm lasts"
        print(f"{lesson.label}: from {lesson.seconds:.1f} s of {lesson.file}, learned {found}")
    print_written(given.output)
    return DONE


def _labelled(text: str) -> str | tuple[str, str]:
    """Split LABEL=FILE, unless the whole text names a file."""
    label, _, file = text.partition("=")
    return (label, os.path.expanduser(file)) if file and not os.path.exists(text) else text
