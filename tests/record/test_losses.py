"""A run that loses a row or a file does not pass, and does not say that it wrote it."""

import errno
import os
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from blockrun.runtime import Fault, load, read_recording
from blockrun.runtime.execute import result
from blockrun.runtime.record import ring, writer_process
from blockrun.runtime.record.logs import open_logs
from blockrun.tools.cli import options

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits files as Linux does")

NOISE = "{rate: 1000, duration: 20, blocks: {y: {type: noise}}, metrics: {top: {peak: y, below: 10}}}"


@contextmanager
def files_limited_to(size):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def fail_to_sync(descriptor):
    raise OSError(errno.EIO, "Input/output error")


@pytest.fixture
def noise(graph):
    loaded = graph(NOISE)
    loaded.run(0.001)  # so that the cache is written before any limit
    return loaded


@pytest.mark.parametrize("name", ["run.npz", "run.csv", "run.mcap"])
def test_a_full_disk_is_a_fault(noise, command, name):
    with files_limited_to(100_000):
        status, text = command("graph.yaml", "--log", name)
        Path(name).unlink(missing_ok=True)
        report = command("graph.yaml", "--log", name, "--json")[1]
        Path(name).unlink(missing_ok=True)
        with pytest.raises(Fault, match=f"{name} .*File too large") as caught:
            noise.run(log=name)
    assert (status, "Wrote" in text, "File too large" in text) == (3, False, True)
    assert (report["passed"], report["logs"], name in report["fault"]) == (False, [], True)
    assert not caught.value.result.passed


def test_an_earlier_npz_stays_and_is_said_to_be_one(noise, command, write):
    write("run.npz", "earlier")
    with files_limited_to(100_000):
        assert "Any file of that name is an earlier one" in command("graph.yaml", "--log", "run.npz")[1]
    assert Path("run.npz").read_text() == "earlier"


@pytest.mark.parametrize("name", ["run.npz", "run.csv", "run.mcap"])
def test_a_write_that_fails_only_at_the_sync_is_a_fault(noise, command, monkeypatch, name):
    monkeypatch.setattr(os, "fsync", fail_to_sync)
    status, text = command("graph.yaml", "--duration", "1", "--log", name)
    assert (status, "Input/output error" in text, "Wrote" in text) == (3, True, False)


def test_the_writer_syncs_as_it_goes_and_remembers_a_failure(noise, monkeypatch):
    synced = threading.Event()

    def fail_once(descriptor):
        if not synced.is_set():
            synced.set()
            fail_to_sync(descriptor)

    monkeypatch.setattr(writer_process, "SYNC_PERIOD", 0.001)
    with open_logs([Path("run.mcap")], noise.plan, 0, paced=False) as logs:
        monkeypatch.setattr(os, "fsync", fail_once)
        with writer_process._syncing(logs._writer):
            assert synced.wait(60)
    assert logs.problems == ["run.mcap may be damaged, as the disk failed to store it: Input/output error."]


def test_a_real_time_run_that_drops_rows_is_a_fault_and_its_replay_no_pass(graph, command, monkeypatch):
    put = ring.Ring.put
    monkeypatch.setattr(ring.Ring, "put", lambda self, tick, *row: tick == 2 or put(self, tick, *row))
    graph("{rate: 20, duration: 0.25, blocks: {y: {type: noise}}}")
    status, text = command("graph.yaml", "--realtime", "--log", "run.mcap")
    assert (status, "run.mcap lacks 1 row" in text, "Wrote" in text) == (3, True, False)
    assert (read_recording("run.mcap").tick.tolist(), command("replay", "run.mcap")[0]) == ([0, 1, 3, 4], 3)


def test_a_long_result_that_outgrows_the_disk_keeps_its_first_rows(noise, monkeypatch):
    whole = noise.run()["y"]
    monkeypatch.setattr(result, "MOST_BYTES_IN_MEMORY", 0)
    with files_limited_to(100_000), pytest.raises(Fault, match="cut short") as caught:
        noise.run()
    kept = caught.value.result["y"]
    assert kept.tolist() == whole[: len(kept)].tolist()


def test_a_long_real_time_result_comes_back_whole(graph, monkeypatch):
    monkeypatch.setattr(result, "MOST_BYTES_IN_MEMORY", 0)
    slow = graph("{rate: 20, duration: 0.2, blocks: {y: {type: noise}}}")
    assert slow.run(realtime=True)["y"].tolist() == slow.run()["y"].tolist()


def test_a_full_standard_output_is_a_fault(loop, command, monkeypatch):
    load(loop()).run(0.1, log="run.mcap", compiled=False)
    with open("/dev/full", "w") as full:
        monkeypatch.setattr(sys, "stdout", full)
        assert command("replay", "run.mcap")[0] == 3


@pytest.mark.parametrize(("error", "told"), [(MemoryError, "out of memory"), (ZeroDivisionError, "Traceback")])
def test_no_failure_passes_for_a_broken_bound(command, monkeypatch, error, told):
    def fail(given):
        raise error

    monkeypatch.setattr(options, "graph", fail)
    status, text = command("graph.yaml")
    assert (status, told in text) == (3, True)
