"""The process that writes a real-time run's files, when the disk stalls or fills and when processes are killed."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from blockrun.runtime import Invalid, load, read_recording
from blockrun.runtime.document.node import param_nodes
from blockrun.runtime.record import logs as logs_module
from blockrun.runtime.record import ring
from blockrun.runtime.record.logs import open_logs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stops, kills and limits processes as Linux does")

TIMING = (1e-6, 2e-6, 3e-6, 4e-6, 0)
ALL = [Path("run.mcap"), Path("run.csv"), Path("run.npz")]
LOOP = """
import sys, time
from pathlib import Path
import numpy as np
from blockrun.runtime import load
from blockrun.runtime.record.logs import open_logs

logs = open_logs([Path("run.mcap"), Path("run.npz")], load("graph.yaml").plan, 0, paced=True)
logs.ready()
print(logs.child.process.pid, flush=True)
for tick in range(int(sys.argv[1])):
    logs.put(tick, np.full(2, tick), (0, 0, 0, 0, 0))
    print(tick + 1, time.monotonic(), flush=True)
    time.sleep(0.001)
sys.stdin.read()
"""


@pytest.fixture
def plan(graph):
    return graph("{rate: 1000, params: {k: 1}, blocks: {y: {type: noise, std: [1, $k]}}}").plan


def row(ticks):
    return np.stack([np.sin(ticks), np.cos(ticks)], axis=-1)


def put(logs, ticks):
    for tick, values in zip(ticks, row(np.array(ticks)), strict=True):
        logs.put(tick, values, TIMING)


def wait_for(condition):
    for _ in range(3000):
        with suppress(Invalid):
            if condition():
                return
        time.sleep(0.02)
    pytest.fail("it never happened")


def recorded():
    return read_recording("run.mcap")


def test_a_stalled_disk_costs_rows_that_are_counted_and_marked(plan):
    slots = ring.RingShape.of(plan.width, plan.rate).slots
    with open_logs(ALL, plan, 0, paced=True, keep=Path("kept")) as logs:
        logs.ready()
        logs.child.process.send_signal(signal.SIGSTOP)
        put(logs, range(slots + 500))
        logs.event(7, "change", params=param_nodes({"k": np.float64(2)}))
        logs.child.process.send_signal(signal.SIGCONT)
        wait_for(lambda: recorded().ticks == slots)
        put(logs, range(slots + 500, slots + 600))
    names = ["the result", *ALL]
    assert logs.problems == [f"{name} lacks 500 rows: the disk did not keep up." for name in names]

    recording, ticks = recorded(), np.r_[:slots, slots + 500 : slots + 600]
    assert [(event.tick, event.kind) for event in recording.events] == [
        (7, "change"),
        (slots, "dropped"),
        (slots + 600, "end"),
    ]
    assert recording.problems == [f"It lacks 500 rows, the first at tick {slots:,}."]
    assert [values[-1] for values in recording.timing.values()] == list(TIMING)
    csv, kept = np.loadtxt("run.csv", delimiter=",", skiprows=1), np.fromfile("kept").reshape(-1, 2)
    with np.load("run.npz") as npz:
        for times, values in ((recording.t, recording["y"]), (npz["t"], npz["y"]), (csv[:, 0], csv[:, 1:])):
            np.testing.assert_array_equal(np.column_stack([times, values]), np.column_stack([ticks / 1000, row(ticks)]))
    np.testing.assert_array_equal(kept[ticks], row(ticks))
    assert np.isnan(kept[slots : slots + 500]).all()


@pytest.mark.parametrize("freed", [True, False])
def test_a_full_disk_costs_rows_and_leaves_the_files_sound(plan, freed):
    import resource

    def limit(size):
        resource.prlimit(logs.child.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with open_logs(ALL[:2], plan, 0, paced=True) as logs:
        logs.ready()
        put(logs, range(10))
        wait_for(lambda: recorded().ticks == 10)
        limit(ALL[0].stat().st_size + 4000)
        logs.child.process.send_signal(signal.SIGSTOP)
        put(logs, range(10, 1010))
        logs.child.process.send_signal(signal.SIGCONT)
        for mark in "ab":  # the second is written in a later round than the rows
            logs.event(1010, "note", text=mark)
            wait_for(lambda mark=mark: mark in [event.text for event in recorded().events])
        if freed:
            limit(resource.RLIM_INFINITY)
            put(logs, range(1010, 1020))
    assert logs.problems == [f"{name} lacks 1,000 rows: File too large." for name in ALL[:2]]
    ticks = [*range(10), *(range(1010, 1020) if freed else ())]
    assert recorded().tick.tolist() == np.rint(np.loadtxt("run.csv", delimiter=",", skiprows=1)[:, 0] * 1000).tolist()
    assert (recorded().tick.tolist(), recorded().problems) == (ticks, ["It lacks 1,000 rows, the first at tick 10."])
    assert [event.text for event in recorded().events if event.kind == "dropped"] == [
        "1,000 rows dropped: File too large"
    ]


def test_closing_does_not_wait_for_ever_and_the_file_is_finished_later(plan, monkeypatch):
    monkeypatch.setattr(logs_module, "CLOSE_TIMEOUT", 0.05)
    with open_logs(ALL[:1], plan, 0, paced=True) as logs:
        logs.ready()
        logs.child.process.send_signal(signal.SIGSTOP)
        put(logs, range(100))
    logs.child.process.send_signal(signal.SIGCONT)
    assert "run.mcap is not finished" in logs.problems[0]
    assert (logs.child.process.wait(), recorded().whole, recorded().ticks) == (0, True, 100)


def test_the_loop_outlives_the_writer_and_is_told(plan):
    with open_logs(ALL[:1], plan, 0, paced=True) as logs:
        logs.ready()
        put(logs, range(10))
        wait_for(lambda: recorded().ticks == 10)
        logs.child.process.kill()
        put(logs, range(10, 20_000))
        logs.event(20_000, "stop", text="held")
    assert logs.problems == ["run.mcap lacks at least 19,990 rows: the recorder process has ended unexpectedly."]
    assert recorded().problems == ["The recording is cut off at tick 10 (t = 0.01 s)."]


def test_events_go_round_their_ring_and_one_that_does_not_fit_is_counted(plan):
    text = "é" * (ring.EVENT_BYTES // 5)
    with open_logs(ALL[:1], plan, 0, paced=True) as logs:
        for number in range(3):
            logs.event(0, "note", text=f"{number}{text}")
            wait_for(lambda number=number: Path("run.mcap").exists() and len(recorded().events) > number)
        logs.event(0, "note", text=text * 3)
    assert [event.text for event in recorded().events[:-1]] == [f"{number}{text}" for number in range(3)]
    assert (logs.problems, recorded().whole) == (["run.mcap lacks 1 event: the disk did not keep up."], False)


def start_loop(ticks):
    process = subprocess.Popen([sys.executable, "-c", LOOP, str(ticks)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    return process, int(process.stdout.readline())


def test_a_killed_run_loses_no_row(plan):
    process, _ = start_loop(50)
    with process:
        for _ in range(50):
            process.stdout.readline()
        process.kill()
    wait_for(Path("run.npz").exists)
    assert recorded().problems == ["The run was cut off at tick 50 (t = 0.05 s): its process was killed."]
    assert not recorded().partial
    with np.load("run.npz") as npz:
        assert recorded()["y"][:, 0].tolist() == npz["y"][:, 0].tolist() == list(range(50))
    assert Path("run.mcap").read_bytes().endswith(b"\x89MCAP0\r\n")


@pytest.mark.verify
@pytest.mark.parametrize("after", [0.6, 0.63, 0.66, 0.69])
def test_killing_both_processes_loses_at_most_a_quarter_second(plan, after):
    process, companion = start_loop(10**6)
    with process:
        time.sleep(after)
        os.kill(companion, signal.SIGKILL)
        killed = time.monotonic()
        process.kill()
        put_at = [float(line.split()[1]) for line in process.stdout]
    assert recorded().ticks >= np.searchsorted(put_at, killed - 0.25) > 0
    assert not recorded().whole


def test_a_real_time_run_is_recorded_with_its_timing_and_replays(loop):
    ran = load(loop("100 Hz", "20 Hz")).run(0.5, realtime=True, log="run.mcap", changes={0.2: {"k": -1}})
    np.testing.assert_array_equal(recorded()["kf.x"], ran["kf.x"])
    assert (recorded().timing["compute"] > 0).all()
    assert (recorded().whole, recorded().replay().same) == (True, True)
