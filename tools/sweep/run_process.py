"""The job of the process that makes a sweep's runs for one thread of a Dask worker."""

from __future__ import annotations

import os
from pathlib import Path

from ...runtime.errors import Fault, GraphError, Invalid, describe_exception
from ...runtime.system import PickleChannel
from .job_bundle import JobBundle, with_client_paths
from .runner import Runner
from .work_sharing import become_worker, for_a_slice

SLICE = 0.5  # seconds; longer than a local worker's, as each batch passes through the scheduler


def make_runs(channel: PickleChannel, root: Path) -> None:
    """Take a bundle, and then lists of runs. Each is answered by the runs that fit in a slice, and None or an error."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # so that a block which asks for input takes no message
    become_worker()
    bundle, compiles = channel.receive()
    try:
        _serve(channel, root, bundle, compiles)
    except (Invalid, GraphError) as error:
        channel.send(Invalid(with_client_paths(str(error), root)))
    except Exception as error:  # as text, since the client may not be able to unpickle its class
        cure = "Check `measure`, and that the workers have the packages that it and the blocks import."
        channel.send(Fault(f"a worker failed with {with_client_paths(describe_exception(error, None), root)}. {cure}"))


def _serve(channel: PickleChannel, root: Path, bundle: JobBundle, compiles: bool) -> None:
    runner = Runner(bundle.activate(root))
    if compiles:
        for point in bundle.shapes:
            runner.job.compile(point)
    while True:
        channel.send(None)
        for run in for_a_slice(Runner.run, runner, channel.receive(), SLICE):
            channel.send(run._replace(fault=with_client_paths(run.fault, root), read=()))  # its files are copies
