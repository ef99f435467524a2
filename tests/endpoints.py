"""Helpers for runs that talk to the outside."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby


@contextmanager
def beside(talk, interrupt=True):
    """Call `talk` in a thread during a run, and then end the run as Ctrl-C would."""

    def talk_and_interrupt():
        try:
            talk()
        finally:
            if interrupt:
                os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, lambda *_: None)  # in case the run has ended already
    try:
        with ThreadPoolExecutor(1) as pool:
            talking = pool.submit(talk_and_interrupt)
            yield
        talking.result()
    finally:
        signal.signal(signal.SIGINT, previous)


def changes_of(rows):
    """Each row that differs from the one before."""
    return [row for row, _ in groupby(rows.tolist())]
