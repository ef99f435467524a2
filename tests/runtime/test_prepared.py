"""A graph keeps its schedule and its compiled tick between runs, and still notices what a program alters."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Input, Output
from blockrun.runtime.engine import native, prepared, structure

NOISY = """
    rate: 1000
    duration: 20
    params: {k: 1}
    blocks:
      noise: {type: noise}
      out:   {type: gain, k: $k, in: noise}
"""
LOOP = """
    rate: 100
    duration: 0.01
    params: {k: 0.25}
    blocks:
      late: {type: delay, in: back}
      back: {type: gain, k: -$k, in: late}
    metrics: {margin: {gain_margin: back@late}}
"""
OFFSET = 1.0
TABLE = np.array([100.0])


class Altered(Block):
    y = Output()
    scale = 10.0

    def setup(self):
        self.table = TABLE

    def output(self):
        self.y = OFFSET + self.scale + self.table[0]


class Feedback(Block):
    u = Input()
    y = Output()

    def output(self):
        self.y = -0.25 * OFFSET * self.u


def decibels(ratio):
    return pytest.approx(20 * np.log10(ratio))


def test_later_runs_neither_schedule_nor_fingerprint(graph, monkeypatch):
    loaded = graph(NOISY)
    first = loaded.run()["out"]
    monkeypatch.delattr(structure, "Schedule")
    monkeypatch.delattr(native, "fingerprint")
    with loaded.start() as simulation:
        simulation.step()
        assert simulation["out"] == first[0]
    assert (loaded.run()["out"] == first).all()


def test_a_copy_with_other_params_shares_the_code_and_not_the_numbers(graph, monkeypatch):
    loaded = graph(NOISY)
    first = loaded.run()["out"]
    monkeypatch.delattr(native, "fingerprint")
    assert (loaded.with_params(k=2).run()["out"] == 2 * first).all()


def test_margins_are_found_once_for_each_set_of_params(graph, monkeypatch):
    loaded = graph(LOOP)
    assert loaded.run().metrics["margin"] == decibels(4)
    assert loaded.with_params(k=0.5).run().metrics["margin"] == decibels(2)
    monkeypatch.delattr(prepared, "with_margins")
    assert loaded.run().metrics["margin"] == decibels(4)


def test_margins_follow_a_users_block(monkeypatch):
    builder = Builder(rate=100, duration=0.01)
    builder.add("late", "delay", "back")
    builder.add("back", Feedback, "late")
    builder.metric("margin", gain_margin="back@late")
    built = builder.build()
    assert built.run().metrics["margin"] == decibels(4)
    monkeypatch.setitem(globals(), "OFFSET", 2.0)
    assert built.run().metrics["margin"] == decibels(2)


def test_a_change_in_one_run_does_not_reach_the_next(graph):
    loaded = graph(NOISY)
    first = loaded.run()["out"]
    assert (loaded.run(changes={0: {"k": 2}})["out"] == 2 * first).all()
    assert (loaded.run()["out"] == first).all()


def test_threads_may_run_one_graph_at_once(graph):
    alone = [graph(NOISY).run(seed=seed)["out"] for seed in range(8)]
    shared = graph(NOISY)
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda seed: shared.run(seed=seed)["out"], range(8)))
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize("compiled", [True, False])
def test_what_a_program_alters_between_runs_is_noticed(monkeypatch, compiled):
    def other_output(self):
        self.y = -self.scale

    monkeypatch.setitem(globals(), "TABLE", np.array([100.0]))
    builder = Builder(rate=1, duration=1)
    builder.log(builder.add("out", Altered))
    built = builder.build()

    def value():
        return built.run(compiled=compiled)["out"].item()

    assert value() == 111
    monkeypatch.setitem(globals(), "OFFSET", 2.0)
    assert value() == 112
    monkeypatch.setattr(Altered, "scale", 20.0)
    assert value() == 122
    TABLE[0] = 200
    assert value() == 222
    monkeypatch.setattr(Altered, "output", other_output)
    assert value() == -20
