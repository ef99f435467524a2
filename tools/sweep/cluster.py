"""Shares a sweep's runs among the workers of a Dask cluster. dask_task.py is the other end."""

from __future__ import annotations

import logging
import operator
import pickle
import sys
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, reduce
from pkgutil import resolve_name
from typing import Any

import cloudpickle
import dask.config
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker

from ...runtime.errors import Fault, Invalid, describe_exception
from ...runtime.plan import Plan
from .dask_task import ProcessDied, bundle_key
from .identity import identity_of
from .inputs import Inputs
from .job_bundle import JobBundle
from .loaded import Job, Origin
from .points import describe
from .release import RELEASE
from .runner import RunRequest
from .runs import Runs
from .work_sharing import LOOK_EVERY, Items, Work, share_out

_RESUME = "A sweep goes on from here when it is run again."


@contextmanager
def connect(cluster: str | Client) -> Iterator[Cluster]:
    """Connect to a cluster, and check its workers. A client that is given stays open afterwards."""
    with ExitStack() as stack:
        if isinstance(cluster, str) and cluster.strip():
            # Dask logs a lost connection with tracebacks, and it is reported here in a line.
            for log in map(logging.getLogger, ("distributed", "distributed.client")):
                stack.callback(log.setLevel, log.level)
                log.setLevel(logging.CRITICAL + 1)
            client = _client(cluster)
            stack.callback(_close, client)
        elif isinstance(cluster, Client) and cluster.status == "running" and not cluster.asynchronous:
            client = cluster
        else:
            expected = "an address like tcp://HOST:8786, or a Client that is open and not asynchronous"
            raise Invalid(f"cluster: expected {expected}, found {cluster!r:.60}.")
        remote = Cluster(client)
        stack.callback(remote.cancel)
        if mismatch := remote.release_mismatch():
            raise Invalid(mismatch)
        yield remote


def _client(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except Exception as error:  # there are many kinds, by what is wrong with the address
        found = f"cannot reach a Dask scheduler at {address} ({describe_exception(error, None)})"
        cure = "Check that `dask scheduler` runs there, and write its address like tcp://HOST:8786."
        raise Invalid(f"{found}. {cure}") from None


def _close(client: Client) -> None:
    with suppress(Exception):
        client.close(timeout=2)


class Cluster:
    """A Dask cluster as a pool of workers. `used` is the most threads that the workers have had between them."""

    def __init__(self, client: Client) -> None:
        self.client: Any = client
        self.address = self.client.scheduler.address
        self.name = uuid.uuid4().hex
        self.used = 0
        self._timeout = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._bundle: Any = None
        self._sent = Inputs.joined([])
        self._tasks: dict[Future[Any], tuple[Any, str]] = {}  # Dask's own future, and the worker it is meant for
        self._threads: dict[str, int] = {}
        self._last_look = 0.0
        self._last_had_workers = 0.0
        self._said_waiting = False

    @property
    def count(self) -> int:
        """How many threads the workers have now."""
        with self._connected():
            return sum(self.client.nthreads().values())

    def release_mismatch(self) -> str:
        """What is wrong with the workers' copies of blockrun, if anything."""
        with self._connected():
            found = self.client.run(resolve_name, f"{__package__}.release:RELEASE", on_error="return")
        wrong = {worker: has for worker, has in found.items() if has != RELEASE and not isinstance(has, OSError)}
        if not wrong:
            return ""
        worker, has = min(wrong.items())
        if not isinstance(has, str):
            has = f"no blockrun that can take a sweep ({has})"
        others = f" (as do {len(wrong) - 1} more)" if len(wrong) > 1 else ""
        cure = "Install the same on every worker, and start it again."
        return f"the worker {worker} has {has}{others}, but this is {RELEASE}. {cure}"

    def send(self, job: Job, plan: Plan, inputs: Inputs, origins: list[Origin]) -> None:
        """Send the job with its files, unless the workers have them all.

        It goes as a task's result, which can be made again. Scattered data would be lost with its workers.
        """
        inputs = Inputs.joined([self._sent, inputs])
        if inputs == self._sent:
            return
        self.cancel()
        self.name = uuid.uuid4().hex
        self._sent = inputs
        pickled = pickle.dumps(JobBundle.pack(job, inputs, identity_of(job, inputs, plan).modules, origins))
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._bundle = self.client.submit(bytes, pickled, key=bundle_key(self.name))

    def map(self, work: Work[Runs], items: Items) -> Iterator[list[Runs]]:
        """Make runs on the cluster, as `Workers.map` does on this machine."""
        self._last_had_workers = time.monotonic()
        try:
            with self._connected():
                yield from share_out(items, partial(self._submit, work), self._capacity)
        except ImportError as error:  # from a worker that joined late
            cure = f"Install {RELEASE} on every worker."
            raise Fault(self.release_mismatch() or f"a worker could not load blockrun ({error}). {cure}") from None
        except KilledWorker as error:
            last = error.last_worker.address
            cause = f"{error.allowed_failures + 1} workers in turn died on the same runs, last {last}"
            raise Fault(f"{cause}. Look in their logs; they may have run out of memory. {_RESUME}") from None

    def cancel(self) -> None:
        """Cancel the sweep's tasks. The workers then stop their runs and remove its files."""
        if self._bundle is not None and self.client.status == "running":
            with suppress(Exception):
                self.client.cancel([self._bundle, *(task for task, _ in self._tasks.values())])

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (Fault, Invalid, ImportError, KilledWorker):
            raise
        except Exception as error:
            lost = isinstance(error, CancelledError) or self.client.status != "running"
            what = "was lost, or cancelled the runs" if lost else f"failed ({describe_exception(error, None)})"
            raise Fault(f"the cluster at {self.address} {what}. Check its scheduler and workers. {_RESUME}") from None

    def _capacity(self) -> int:
        """How many tasks to keep going. It is at least one, as a cluster that grows on demand needs to see a task."""
        now = time.monotonic()
        if now > self._last_look + LOOK_EVERY:
            self._threads = self.client.nthreads()
            self._last_look = now
            if self._threads:
                self._last_had_workers = now
                self._said_waiting = False
            elif now > self._last_had_workers + self._timeout:
                cure = f"Start some with `dask worker {self.address}`."
                raise Fault(f"the scheduler at {self.address} has had no workers for {self._timeout:g} s. {cure}")
            elif not self._said_waiting:
                print(f"Waiting up to {self._timeout:g} s for a worker to join {self.address}.", file=sys.stderr)
                self._said_waiting = True
        threads = sum(self._threads.values())
        self.used = max(self.used, threads)
        return max(threads, 1)

    def _submit(self, work: Work[Runs], items: Items) -> Future[list[Runs]]:
        packed = work.packed(items)
        # Left to itself, the scheduler would crowd the tasks onto the workers that have the bundle already.
        self._tasks = {future: task for future, task in self._tasks.items() if not future.done()}
        busy = Counter(worker for _, worker in self._tasks.values())
        worker = max(self._threads, key=lambda worker: self._threads[worker] - busy[worker], default="")
        # This is resolve_name(work)(arguments), all from Python's own library, so a worker without blockrun says so.
        steps = [
            f"{__package__}.dask_task:work",
            [RELEASE, self.name, self._bundle, cloudpickle.dumps((work.task, packed))],
        ]
        preference = {"workers": [worker], "allow_other_workers": True} if worker else {}
        key = f"blockrun-runs-{uuid.uuid4().hex}"
        task = self.client.submit(reduce, operator.call, steps, resolve_name, key=key, **preference)
        future = Future[Any]()
        self._tasks[future] = task, worker
        task.add_done_callback(lambda task: self._deliver(task, packed, future))
        return future

    def _deliver(self, task: Any, packed: RunRequest, future: Future[list[Runs]]) -> None:
        try:
            runs, error = pickle.loads(task.result())
            if isinstance(error, ProcessDied) and not runs:
                point = describe(packed.points.params(int(packed.rows[0])))
                which = ", ".join(filter(None, [point, f"repeat {packed.repeats[0] + 1}"]))
                cause = "a block crashed it, or it ran out of memory. Try that run by itself"
                raise Fault(f"the run at {which} ended its worker process twice, with status {error}: {cause}.")
            if error and not runs:  # after some runs, it comes again when the rest are asked for
                raise error
            future.set_result(runs)
        except BaseException as error:
            future.set_exception(error)
