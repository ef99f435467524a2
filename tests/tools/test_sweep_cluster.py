"""The scheduler and its workers are made here, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask.config
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from blockrun.runtime import Fault, Invalid, load
from blockrun.tools.cli.dispatch import main
from blockrun.tools.sweep import SweepInterrupted, cluster, lane_costs, sweep

FILES = {
    "graph.yaml": """
        rate: 10 Hz
        duration: 1 s
        params: {k: 1, most: 100, data: ../data/a.csv}
        blocks:
          noise: {type: noise, std: 1}
          table: {type: csv_source, file: $data, columns: [a]}
          total: {type: sum, signs: "++", in: [noise, table]}
          part: {type: parts/part.yaml, in: total, k: $k, most: $most}
        log: [part]
        metrics: {last: {final: part}}
    """,
    "parts/part.yaml": """
        inputs: [u]
        outputs: {y: own}
        params: {k: 1, most: 1}
        blocks:
          plant: {type: state_space, in: u, model: ../model.yaml}
          own: {type: "own.py:Own", in: plant, k: $k}
          guard: {type: trip, in: own, min: -100, max: $most}
    """,
    "parts/own.py": """
        import os, time
        from blockrun.runtime import Block, Input, Output, Param
        from kit.numbers import OFFSET

        class Own(Block):
            u, y, k = Input(), Output(), Param()

            def reset(self):
                if self.k == -1 and "MARKS" in os.environ:
                    os._exit(7)
                if self.k == -2 and "MARKS" in os.environ and not os.listdir(os.environ["MARKS"]):
                    open(f"{os.environ['MARKS']}/{os.getppid()}", "w").close()
                    time.sleep(600)

            def output(self):
                self.y = self.k * self.u + OFFSET
    """,
    "parts/kit/__init__.py": "",
    "parts/kit/numbers.py": "OFFSET = 0.25",
    "model.yaml": "{dt: 0.1, state: [x], input: [u], modules: {only: {A: 0.5, B: 1}}}",
    "cluster_analysis.py": "def measure(run):\n    return {'top': run['part'].max()}",
    "../data/a.csv": "a\n1\n2\n",
    "../data/b.csv": "a\n3\n4\n",
}


@contextmanager
def scheduler():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **settings) as made:
        yield made


@contextmanager
def worker(address, folder, threads=1, **environment):
    folder.mkdir(exist_ok=True)
    options = f"--no-nanny --no-dashboard --host 127.0.0.1 --dashboard-address 127.0.0.1:0 --nthreads {threads}".split()
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, *options, "--local-directory", folder]
    with subprocess.Popen(command, cwd=folder, env=os.environ | environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 120  # only so that a failure ends
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Site:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.marks = stack, folder, folder / "marks"
        self.marks.mkdir()
        self.cluster = stack.enter_context(scheduler())
        self.address = self.cluster.scheduler_address
        self.client = stack.enter_context(Client(self.address, set_as_default=False))
        self.workers = []

    def add(self, threads=1):
        folder = self.folder / str(len(self.workers))
        self.workers.append(self.stack.enter_context(worker(self.address, folder, threads, MARKS=str(self.marks))))

    def is_clean(self):
        alive = [psutil.Process(each.pid) for each in self.workers if each.poll() is None]
        files = [path for each in alive for path in Path(each.cwd()).glob("*/*/blockrun-*")]
        return not (self.cluster.scheduler.tasks or files or any(each.children() for each in alive))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(stack, tmp_path_factory.mktemp("cluster"))
        site.add(threads=2)
        site.client.wait_for_workers(1)
        yield site


@pytest.fixture
def site(shared):
    for mark in shared.marks.iterdir():
        mark.unlink()
    yield shared
    until(shared.is_clean)


@pytest.fixture(autouse=True)
def home(write, tmp_path, monkeypatch):
    for name, text in FILES.items():
        write(f"home/work/{name}", text)
    monkeypatch.chdir(tmp_path / "home/work")
    return tmp_path / "home"


def test_results_equal_a_local_sweeps_with_the_files_out_of_reach(site, home, monkeypatch):
    monkeypatch.syspath_prepend(home / "work")
    over = {"k": [1, 2], "most": [100, 9], "data": ["../data/a.csv", "../data/b.csv"]}
    arguments = {"over": over, "seeds": 3, "measure": __import__("cluster_analysis").measure}
    graph, submit = load("graph.yaml"), cluster.Cluster._submit
    local = sweep(graph, **arguments, workers=1)

    def without_files(*arguments):
        shutil.rmtree(home, ignore_errors=True)
        return submit(*arguments)

    monkeypatch.setattr(cluster.Cluster, "_submit", without_files)
    remote = sweep(graph, **arguments, cluster=site.client)
    np.testing.assert_equal(dict(remote), dict(local))
    assert (remote.faults, remote.workers, site.client.status) == (local.faults, 2, "running")
    assert 0 < len(local.faults) < 24


def test_lanes_on_a_cluster_give_the_runs_that_are_made_alone(site, graph, monkeypatch):
    noisy = graph("""
        rate: 10 Hz
        duration: 1 s
        params: {std: 1}
        blocks: {noise: {type: noise, std: $std}, guard: {type: trip, in: noise, min: -100, max: 3}}
        metrics: {last: {final: noise}}
    """)
    arguments = {"over": {"std": [1.0, 2.0]}, "seeds": 20}
    alone = sweep(noisy, **arguments, workers=1, measure=lambda run: {})
    tasks, submit = [], cluster.Cluster._submit
    monkeypatch.setattr(cluster.Cluster, "_submit", lambda *given: tasks.append(given[1].task) or submit(*given))
    monkeypatch.setattr(lane_costs, "TO_START_A_RUN", 100)
    remote = sweep(noisy, **arguments, cluster=site.client)
    np.testing.assert_equal((dict(remote), remote.faults), (dict(alone), alone.faults))
    assert [task.__name__ for task in dict.fromkeys(tasks)] == ["run_in_lanes", "run_alone"]


def test_a_run_that_kills_its_process_is_named_and_spares_the_worker(site, capfd):
    assert main(["sweep", "graph.yaml", "--over", "k=1,-1", "--cluster", site.address]) == 3
    assert "the run at k=-1, repeat 1 ended its worker process twice, with status 7" in capfd.readouterr().err
    assert site.workers[0].poll() is None


def test_ctrl_c_ends_the_runs_on_the_cluster_and_the_rest_can_be_made_here(site):
    def report(what, done, total):
        if what == "Running" and done:
            until(lambda: any(site.marks.iterdir()))
            raise KeyboardInterrupt

    with pytest.raises(SweepInterrupted):
        sweep(load("graph.yaml"), {"k": [1, -2]}, cluster=site.client, report=report)
    until(site.is_clean)
    result = sweep(load("graph.yaml"), {"k": [1, -2]}, workers=1)
    assert (result.resumed, result.passed) == (1, True)


def test_a_worker_is_killed_midway_and_another_joins_late(site, capfd):
    def replace_the_worker():
        until(lambda: any(site.marks.iterdir()))
        site.workers[0].kill()
        site.add()

    (thread := threading.Thread(target=replace_the_worker)).start()
    line = ["sweep", "graph.yaml", "--over", "k=1,2,-2,3", "--seeds", "5", "--json", "-o"]
    status = main([*line, "remote.csv", "--cluster", site.address])
    thread.join()
    assert (status, json.loads(capfd.readouterr().out)["runs"], site.workers[0].wait()) == (0, 20, -9)
    main([*line, "local.csv"])
    assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()


def test_another_version_is_refused(site, monkeypatch):
    monkeypatch.setattr(cluster, "RELEASE", "blockrun 99")
    with pytest.raises(Invalid, match=r"the worker tcp://127.* has blockrun .* but this is blockrun 99"):
        sweep(load("graph.yaml"), cluster=site.address)


def test_a_late_worker_without_blockrun_is_named(write, tmp_path):
    write("bare/blockrun.py", "raise ModuleNotFoundError(\"No module named 'blockrun'\")")
    with scheduler() as made, ExitStack() as stack:

        def report(what, done, total):
            if what == "Running":
                stack.enter_context(worker(made.scheduler_address, tmp_path / "bare"))

        with pytest.raises(Fault, match=r"the worker tcp://127.* has no blockrun"):
            sweep(load("graph.yaml"), cluster=made.scheduler_address, report=report)


def test_a_scheduler_with_no_workers(capfd):
    with scheduler() as made, Client(made, set_as_default=False) as client:
        brief = dask.config.set({"distributed.comm.timeouts.connect": "0.2s"})
        with brief, pytest.raises(Fault, match=r"no workers for 0\.2 s. Start some with `dask worker tcp"):
            sweep(load("graph.yaml"), cluster=client)


def test_a_lost_scheduler():
    with scheduler() as made, dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
        close = lambda what, *_: what == "Running" and made.close()  # noqa: E731
        with pytest.raises(Fault, match=r"the cluster at tcp://127.* A sweep goes on"):
            sweep(load("graph.yaml"), cluster=made.scheduler_address, report=close)


def test_an_unreachable_scheduler(capfd):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        assert main(["sweep", "graph.yaml", "--cluster", f"tcp://127.0.0.1:{deaf.getsockname()[1]}"]) == 2
    assert "cannot reach a Dask scheduler at tcp://127.0.0.1" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"cluster": ""}, "expected an address"),
        ({"cluster": 8786}, "found 8786"),
        ({"cluster": "", "workers": 2}, "both"),
    ],
)
def test_bad_arguments(arguments, expected):
    with pytest.raises(Invalid, match=expected):
        sweep(load("graph.yaml"), **arguments)


def test_without_dask_the_error_names_the_install_command(monkeypatch, capfd):
    monkeypatch.delitem(sys.modules, cluster.__name__)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["sweep", "graph.yaml", "--cluster", ""]) == 2
    assert 'pip install "dask[distributed]"' in capfd.readouterr().err
