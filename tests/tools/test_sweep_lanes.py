import os
import signal

import numpy as np
import pytest

from blockrun.runtime import GraphError
from blockrun.runtime.plan import PlanRecipe
from blockrun.tools.sweep import Evaluator, SweepInterrupted, checked, lane_costs, lanes, runner, sweep, workers

LOOP = """
    rate: 100 Hz
    duration: $length
    seed: 5
    params: {k: 0.2, std: 0.1, limit: 1, length: 0.5 s, twice: 2 * $k}
    tunable: {twice: [-10, 10]}
    blocks:
      noise: {type: noise, std: $std, mean: 1}
      error: {type: sum, signs: "+-", in: [noise, x]}
      push:  {type: gain, k: $k, in: error}
      next:  {type: sum, signs: "++", in: [push, x]}
      x:     {type: delay, in: next}
      guard: {type: trip, in: x, min: -1000, max: 1000}
    metrics:
      peak: {peak: x, below: $limit}
      rise: {rise_time: x, target: 1}
"""
GAINS = np.linspace(-0.3, 2.6, 14)  # the loop is stable from 0 to 2


@pytest.fixture
def made_alone(monkeypatch):
    """Makes lanes look free to compile, and gives the index of each run that is made alone all the same."""
    indices, run = [], runner.Runner._run
    monkeypatch.setattr(lane_costs, "TO_LOAD", 0)
    monkeypatch.setattr(lane_costs, "TO_COMPILE_A_CHARACTER", 0)
    monkeypatch.setattr(runner.Runner, "_run", lambda *given: indices.append(given[1]) or run(*given))
    return indices


def alone(graph, over, **arguments):
    return sweep(graph, over, **arguments | {"workers": 1, "measure": lambda run: {}})


def assert_same(result, expected):
    for each in (dict, lambda it: [it.done, it.failed, it.broke, it.faults, it.reasons]):
        np.testing.assert_equal(each(result), each(expected))


@pytest.mark.parametrize(("seed", "keeps_words"), [(None, True), (2**70, False)])
def test_lanes_give_what_runs_alone_give_and_leave_them_only_the_faults(
    graph, made_alone, monkeypatch, seed, keeps_words
):
    monkeypatch.setattr(checked, "MOST_BYTES", 10**6 * keeps_words)
    loop = graph(LOOP)
    over = {"k": GAINS, "length": [0.3, 0.5], "limit": [0.9, 1.3], "std": [0, 0.1]}
    result = sweep(loop, over, seeds=2, seed=seed, workers=1)
    assert sorted(made_alone) == np.flatnonzero(result.failed).tolist()
    assert_same(result, alone(loop, over, seeds=2, seed=seed))
    assert np.array_equal(result.broken, result["peak"] >= np.reshape(over["limit"], (2, 1, 1)))
    assert all([result.failed.any(), result.broken.any(), result.reasons["rise"]])
    closed_form = 1 - (1 - GAINS[2]) ** 49
    assert result["peak"][2, 1, 0, 0] == pytest.approx([closed_form] * 2, rel=1e-12)


def test_threads_share_the_lanes_and_batches_may_follow_one_another(graph, made_alone):
    loop = graph(LOOP)
    with Evaluator(loop, workers=3) as evaluator:
        for gains in (GAINS[2:9], GAINS[3:10]):
            made_alone.clear()
            results = evaluator.evaluate({"k": gains}, seeds=7)
            assert (made_alone, evaluator.used) == ([], 3)
            assert_same(results, alone(loop, {"k": gains}, seeds=7))


def test_each_point_has_its_own_margin(graph, made_alone):
    loop = graph(LOOP + "      margin: {gain_margin: push, above: 6 dB}\n")
    gains = GAINS[2:12]
    result = sweep(loop, {"k": gains}, seeds=2, workers=1)
    assert sorted(made_alone) == np.flatnonzero(result.failed).tolist()
    assert result.mean("margin") == pytest.approx(np.where(gains < 2, 20 * np.log10(2 / gains), np.nan), nan_ok=True)
    assert_same(result, alone(loop, {"k": gains}, seeds=2))


def test_a_sweep_in_lanes_resumes(graph, made_alone, monkeypatch):
    monkeypatch.setattr(workers, "SLICE", 0)

    def report(what, done, total):
        if what == "Running" and done:
            raise KeyboardInterrupt

    arguments = {"graph": graph(LOOP), "over": {"k": GAINS[2:9]}, "seeds": 7}
    with pytest.raises(SweepInterrupted) as stop:
        sweep(**arguments, workers=1, report=report)
    result = sweep(**arguments, workers=2)
    assert (made_alone, result.resumed) == ([], stop.value.result.done.sum())
    assert 0 < result.resumed < 49
    assert_same(result, alone(**arguments))


@pytest.mark.parametrize("count", [1, 2])
def test_ctrl_c_ends_lanes_that_would_run_for_days(graph, made_alone, monkeypatch, count):
    once, run = [signal.SIGINT], lanes.Lanes.run
    monkeypatch.setattr(lanes.Lanes, "run", lambda *given: (once and os.kill(os.getpid(), once.pop())) or run(*given))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    try:
        with pytest.raises(SweepInterrupted, match="after 0 of 14 runs"):
            sweep(graph(LOOP), {"k": GAINS[2:9]}, seeds=2, duration="1e11 s", workers=count)
    finally:
        signal.signal(signal.SIGINT, handler)


def test_lanes_are_not_compiled_for_runs_that_take_less_time(graph, monkeypatch):
    monkeypatch.setattr(lane_costs, "TO_COMPILE_A_CHARACTER", 1)
    stages = []
    unseen = graph(LOOP + "      lowest: {min: error}\n")
    result = sweep(unseen, seeds=200, workers=1, report=lambda what, *_: stages.append(what))
    assert (result.done.all(), "Compiling the lanes" in stages) == (True, False)


def test_points_that_each_need_a_plan_are_not_tried_on_the_others(graph, monkeypatch):
    loop, made, make = graph(LOOP), [], PlanRecipe.make
    monkeypatch.setattr(PlanRecipe, "make", lambda *given: made.append(given) or make(*given))
    ticks = np.arange(2, 22)
    result = sweep(loop, {"length": ticks / 100, "std": [0]}, workers=1)
    assert result["peak"].ravel() == pytest.approx(1 - 0.8 ** (ticks - 1))
    assert len(made) < 4 * len(ticks)


def test_a_tunable_that_follows_a_swept_param_keeps_to_its_range(graph):
    with pytest.raises(GraphError, match=r"tunable\.twice: expected -10 to 10, found 12\..*at k=6\.0"):
        sweep(graph(LOOP), {"k": [1.0, 2.0, 6.0]})
