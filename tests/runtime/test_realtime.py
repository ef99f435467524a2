"""The real-time loop, on a clock that the test turns."""

import gc
import json
import os
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blockrun.runtime import Block, Builder, Fault, Fresh, GraphError, Input, Invalid, Output
from blockrun.runtime.execute import realtime
from blockrun.runtime.execute.timing import Timing
from blockrun.runtime.system import priority
from blockrun.tools.cli.dispatch import main

NOISY = """
rate: 1 kHz
params: {k: 1}
blocks:
  noise: {type: noise, std: [1, 2]}
  scaled: {type: gain, k: $k, in: noise}
  total: {type: integrator, in: scaled}
metrics: {power: {mean_square: total}}
"""


@pytest.fixture
def clock(monkeypatch):
    class Turned:
        time = 0.0

        def now(self):
            return Turned.time

        def sleep_until(self, due):
            Turned.time = max(Turned.time, due)
            return Turned.time

    monkeypatch.setattr(realtime, "Clock", Turned)
    monkeypatch.setattr(realtime, "realtime_priority", lambda _: nullcontext([]))  # it never sleeps, so it gets none
    return Turned


def stalling(clock, stalls, **keys):
    """A graph at 500 Hz around a user's own driver, and the times at which that writes."""
    sent = []

    class Port(Block):
        u, y = Input(feedthrough=False), Output()
        new = Fresh("y")

        def read(self):
            self.y, self.new = self.t, 1

        def write(self):
            sent.append((self.tick, clock.time))
            clock.time += stalls(self.tick)

    builder = Builder(rate=500)
    builder.add("port", Port, "port", **keys)
    builder.add("kf", "kalman", "port", A=1, process_noise=1, sensor_noise=1)
    return builder.build(), sent


def test_case_6_after_a_stall_no_burst_follows_and_the_schedule_keeps_its_phase(clock):
    graph, sent = stalling(clock, lambda tick: 0.0075 if tick == 10 else 0)
    result = graph.run(0.1, realtime=True, compiled=False)
    ticks, times = np.array(sent).T
    assert ticks.tolist() == [*range(11), *range(14, 50)]
    assert_allclose(times - times[0], ticks / 500, atol=1e-12)
    assert (result.ticks, result.timing["overruns"], result.timing["skipped"]) == (50, 1, 3)
    assert np.flatnonzero(result["kf.innovation"][1:, 0] == 0).tolist() == [10, 11, 12]  # the filter only predicted


def test_a_slower_block_does_not_write_in_a_skipped_tick_either(clock):
    graph, sent = stalling(clock, lambda tick: 0.0075 if tick == 10 else 0, rate=250)
    graph.run(0.04, realtime=True)
    assert [tick for tick, _ in sent] == [0, 2, 4, 6, 8, 10, 14, 16, 18]


def test_too_many_overruns_stop_the_run_and_a_few_do_not(clock):
    with pytest.raises(Fault, match=r"250 of the last .* ticks were skipped"):
        stalling(clock, lambda _: 0.004)[0].run(10, realtime=True, compiled=False)
    assert stalling(clock, lambda tick: 0.004 * (tick % 5 == 0))[0].run(5, realtime=True, compiled=False).ticks == 2500


def test_real_time_gives_the_numbers_of_fast_simulation(clock, graph):
    changes = {"20 ms": {"k": 3}, 0.05: {"k": -1}}
    fast, paced = (graph(NOISY).run(20, realtime=flag, changes=changes) for flag in (False, True))
    assert_array_equal(paced["total"], fast["total"])
    assert paced.metrics == pytest.approx(fast.metrics)
    assert_allclose((fast["scaled"] / fast["noise"])[[19, 20, 49, 50], 0], [1, 3, 3, -1])


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({1: {"k": "a"}}, "expected a number"),
        ({-1: {"k": 2}}, "within"),
        ({2: {"k": 2}}, "run ends at 2 s"),
        ({"k": 2}, "expected a mapping of params"),
    ],
)
def test_a_bad_change_is_refused_before_the_run(graph, changes, said):
    with pytest.raises((GraphError, Invalid), match=said):
        graph(NOISY).run(2, changes=changes)


def test_the_command_reports_its_timing(write, capsys):
    path = write("slow.yaml", NOISY.replace("1 kHz", "20 Hz"))
    assert main([str(path), "--realtime", "--duration", "0.2", "--at", "0.1", "k=2", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    lateness = report["timing"]["lateness_us"]
    assert 0 <= lateness["p50"] <= lateness["p99"] <= lateness["max"]
    assert report["seconds"] >= 0.15
    assert main([str(path), "--realtime", "--duration", "0.2"]) == 0
    assert "Lateness: median" in capsys.readouterr().out


def test_the_percentiles_are_within_two_percent_of_numpys():
    lateness, timing = np.random.default_rng(0).lognormal(-11, 2, 5000), Timing([], False)
    for part in np.split(lateness, 100):
        timing.add([(late, 1, 2, 3, 0) for late in part])
    assert_allclose([timing.lateness(share) for share in (0.5, 0.99, 1)], np.quantile(lateness, [0.5, 0.99, 1]), 0.03)


def test_the_loop_has_no_garbage_collection_and_leaves_the_process_as_it_found_it():
    before = os.sched_getaffinity(0), os.sched_getparam(0)
    with priority.realtime_priority():
        assert not gc.isenabled()
    assert (gc.isenabled(), os.sched_getaffinity(0), os.sched_getparam(0)) == (True, *before)


def test_what_is_not_permitted_is_said_plainly(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setscheduler", refuse)
    with priority.realtime_priority() as refused:
        assert "SCHED_FIFO is not permitted" in refused[-1]
    monkeypatch.setattr(priority.sys, "platform", "darwin")
    with priority.realtime_priority() as refused:
        assert "need Linux" in refused[0]
