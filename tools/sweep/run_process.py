"""The process that makes a sweep's runs for one thread of a Dask worker. The two talk in pickles, over pipes."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ...runtime.errors import Fault, GraphError, Invalid, raised
from .job_bundle import JobBundle, as_at_home
from .runner import Run, Runner
from .spreading import become_worker, for_a_slice

SLICE = 0.5  # seconds; longer than a local worker's, as each report passes through the scheduler


def serve() -> None:
    """Answers each list of runs with as many as fit in a slice, one at a time, and then None or an error."""
    with open(os.dup(0), "rb") as asked, open(os.dup(1), "wb") as answers, suppress(EOFError, BrokenPipeError):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        become_worker()
        root, parcel, first = pickle.load(asked)
        try:
            for answer in _answers(asked, root, parcel, first):
                tell(answers, answer)
        except (EOFError, BrokenPipeError):
            raise
        except (Invalid, GraphError) as error:
            tell(answers, Invalid(as_at_home(str(error), root)))
        except Exception as error:  # as text, since the client may not be able to unpickle its class
            cure = "Check `measure`, and that the workers have the packages that it and the blocks import."
            tell(answers, Fault(f"a worker failed with {as_at_home(raised(error, None), root)}. {cure}"))


def _answers(asked: BinaryIO, root: Path, parcel: JobBundle, first: bool) -> Iterator[Run | None]:
    runner = Runner(parcel.activate(root))
    for point in parcel.shapes if first else ():
        runner.job.compile(point)
    while True:
        yield None
        for run in for_a_slice(Runner.run, runner, pickle.load(asked), SLICE):
            yield run._replace(fault=as_at_home(run.fault, root), read=())  # its files are copies


def tell(pipe: BinaryIO, message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


COMMAND = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
