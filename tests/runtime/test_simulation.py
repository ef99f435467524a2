import ctypes
import math
import signal
import sys

import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Fault, GraphError, Input, Output, Param, State

NOISY = """
    rate: 100
    duration: 3
    params: {k: 1, size: [1, 1], latency: 20 ms}
    blocks:
      noise: {type: noise, std: $size}
      late:  {type: actuator, in: noise, latency: $latency}
      total: {type: integrator, in: late}
      out:   {type: gain, k: $k, in: total}
"""
both_ways = pytest.mark.parametrize("compiled", [True, False])


def stepped(simulation, ticks, name="out"):
    return np.array([(simulation.step(), simulation[name])[1] for _ in range(ticks)])


@both_ways
def test_stepping_gives_what_a_run_gives_past_the_end_of_the_tape(graph, compiled):
    loaded = graph(NOISY, size=[1] * 60)
    with loaded.start(compiled=compiled) as simulation:
        ticks = 2 * simulation.tape.length + 7
        np.testing.assert_array_equal(stepped(simulation, ticks), loaded.run(ticks / 100)["out"])
        assert (simulation.tick, simulation.t) == (ticks, ticks / 100)


def test_a_seed_fixes_the_noise_and_no_other_block_or_log_changes_it(graph):
    alone = graph(NOISY).run(400)["noise"]
    crowded = graph(NOISY + "      another: {type: noise, std: [1, 1]}\n    log: [another, noise]").run(400)
    np.testing.assert_array_equal(crowded["noise"], alone)
    assert abs(np.corrcoef(crowded["another"][:, 0], alone[:, 0])[0, 1]) < 0.02
    assert len(np.unique(alone)) == alone.size
    assert not np.isin(graph(NOISY).run(seed=1)["noise"], alone).any()


@both_ways
def test_the_callers_loop_closes_through_an_input_block(compiled):
    builder = Builder(rate=10)
    builder.add("u", "gain", builder.add("x", "input", initial=[1, 2]), k=-0.5)
    with builder.build().start(compiled=compiled) as simulation:
        for _ in range(3):
            simulation.step()
            simulation["x"] += simulation["u"]
        assert simulation["x"].tolist() == [0.125, 0.25]
        with pytest.raises(KeyError, match="Only an `input` block"):
            simulation["u"] = 0
        with pytest.raises(KeyError, match="no block 'nothing'"):
            simulation["nothing"]


@both_ways
def test_a_param_changes_between_ticks_and_a_bad_value_changes_nothing(graph, compiled):
    expected = graph(NOISY).run()["out"]
    with graph(NOISY).start(compiled=compiled) as simulation:
        np.testing.assert_array_equal(stepped(simulation, 100), expected[:100])
        simulation.set(k=2)
        for bad in ({"k": math.nan}, {"size": [1, 1, 1]}, {"latency": "30 ms"}, {"kk": 1}):
            with pytest.raises(GraphError):
                simulation.set(**{"k": 5} | bad)
        np.testing.assert_array_equal(stepped(simulation, 200), 2 * expected[100:])


def test_a_change_recomputes_what_setup_derives(graph):
    text = """
        rate: 1
        params: {R: 1}
        blocks:
          x: {type: constant, value: 1}
          lqr: {type: lqr, in: x, A: 1, B: 1, Q: 1, R: $R}
    """
    with graph(text).start() as simulation:
        for R in (1, 7):
            simulation.set(R=R)
            P = (1 + math.sqrt(1 + 4 * R)) / 2
            assert stepped(simulation, 1, "lqr").item() == pytest.approx(-P / (R + P))


def test_reset_and_restore_repeat_exactly(graph):
    with graph(NOISY, size=[1] * 60).start() as simulation:
        first = stepped(simulation, 100)
        snapshot, later = simulation.snapshot(), stepped(simulation, 2 * simulation.tape.length)
        simulation.set(k=3)
        simulation.restore(snapshot)
        np.testing.assert_array_equal(stepped(simulation, len(later)), later)
        simulation.reset()
        np.testing.assert_array_equal(stepped(simulation, 100), first)


@both_ways
def test_state_held_elsewhere_goes_through_its_hooks(compiled):
    events = []

    class Outside(Block):
        y = Output()

        def reset(self):
            self.items = []

        def snapshot(self):
            return list(self.items)

        def restore(self, snapshot):
            self.items = list(snapshot)

        def close(self):
            events.append(len(self.items))

        def output(self):
            self.y = len(self.items)

        def update(self):
            self.items.append(None)

    builder = Builder(rate=1)
    builder.add("out", Outside)
    with builder.build().start(compiled=compiled) as simulation:
        simulation.step()
        snapshot = simulation.snapshot()
        assert stepped(simulation, 2).tolist() == [1, 2]
        simulation.restore(snapshot)
        assert stepped(simulation, 1).tolist() == [1]
        simulation.reset()
        assert stepped(simulation, 1).tolist() == [0]
    assert events == [2, 1]


class Breaks(Block):
    y = Output(2)
    value = Param(infinite=True)

    def output(self):
        self.y[0] = 1.0
        self.y[1] = self.value * (self.value if self.value < 0 else 0) if self.tick == 100 else 0.0


@both_ways
@pytest.mark.parametrize(("value", "word"), [(math.inf, "NaN"), (-math.inf, "inf")])
def test_a_value_that_is_not_finite_stops_the_run_before_any_write(compiled, value, word):
    sent = []

    class Device(Block):
        u = Input(2)

        def write(self):
            sent.append(self.u.copy())

    builder = Builder(rate=50, duration=10)
    builder.add("device", Device, "limit")
    builder.add("limit", "saturation", "twice", min=-1, max=1)
    builder.add("twice", "gain", "source", k=2)
    builder.add("source", Breaks, value=value, names=["fine", "bad"])
    with pytest.raises(Fault, match=rf"source.y.bad became {word} at tick 100 \(t = 2 s\)") as caught:
        builder.build().run(compiled=compiled)
    assert len(sent) == len(caught.value.result["source"]) == 100
    assert not caught.value.result.passed


def test_after_a_fault_nothing_moves_until_a_reset():
    builder = Builder(rate=50)
    builder.add("out", Breaks, value=math.inf)
    with builder.build().start() as simulation:
        stepped(simulation, 100)
        for _ in range(2):
            with pytest.raises(Fault, match="tick 100"):
                simulation.step()
        simulation.reset()
        assert len(stepped(simulation, 100)) == 100


@both_ways
def test_the_phases_of_a_tick_come_in_order_across_blocks(compiled):
    calls = []

    class Spy(Block):
        u, y = Input(default=0), Output()
        n = State()

        def read(self):
            calls.append("read")

        def output(self):
            self.y = self.u
            calls.append("output")

        def check(self):
            calls.append("check")

        def write(self):
            calls.append("write")

        def update(self):
            calls.append("update")

    builder = Builder(rate=1, duration=1)
    builder.add("second", Spy, builder.add("first", Spy))
    builder.build().run(compiled=compiled)
    assert calls == [phase for phase in ("read", "output", "check", "write", "update") for _ in range(2)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs the C library's raise")
def test_ctrl_c_in_compiled_code_does_not_drop_a_python_blocks_turn():
    send = ctypes.CDLL(None)["raise"]
    send.argtypes, send.restype = [ctypes.c_int], ctypes.c_int
    number = int(signal.SIGINT)

    class Presses(Block):
        y = Output()

        def output(self):
            self.y = send(number) if self.tick == 2 else 0

    class Slow(Block):
        u, y = Input(), Output()

        def output(self):
            self.y = len(f"{self.u:.1f}")

    builder = Builder(rate=1)
    builder.add("out", Slow, builder.add("key", Presses))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with builder.build().start() as simulation:
            assert list(simulation.in_python) == ["out"]
            with pytest.raises(KeyboardInterrupt):
                stepped(simulation, 5)
            for action in (simulation.step, simulation.snapshot):
                with pytest.raises(Fault, match="tick 2 was interrupted"):
                    action()
            simulation.reset()
            assert stepped(simulation, 2).tolist() == [3, 3]
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_closed_simulation_stands_still_until_a_reset(graph):
    with graph(NOISY).start() as simulation:
        simulation.step()
        snapshot = simulation.snapshot()
    for action in (simulation.step, lambda: simulation.restore(snapshot)):
        with pytest.raises(Fault, match="closed"):
            action()
    simulation.reset()
    simulation.step()


def test_a_change_keeps_what_reset_put_in_place_of_setups_placeholder():
    class Link(Block):
        y, k = Output(), Param()

        def setup(self):
            self.port = None

        def reset(self):
            self.port = "open"

        def output(self):
            self.y = self.k * len(self.port)

    builder = Builder(rate=1, params={"k": 1})
    builder.add("out", Link, k="$k")
    with builder.build().start(compiled=False) as simulation:
        simulation.set(k=2)
        assert stepped(simulation, 1).tolist() == [8]


def test_a_number_that_reset_cannot_change_is_not_silently_dropped():
    class Late(Block):
        y, held = Output(), State()

        def reset(self):
            self.held = 5.0

        def read(self):
            self.y = self.held

    builder = Builder(rate=1)
    builder.add("out", Late)
    with pytest.raises(Fault, match=r"reset\(\) may not write held.*setup"):
        builder.build().start(compiled=False)


def test_an_array_that_is_edited_after_it_was_given_changes_nothing(graph):
    text = "rate: 1\nparams: {k: [0, 0], other: 0}\nblocks: {out: {type: constant, value: $k}}"
    k = np.array([1.0, 2.0])
    loaded = graph(text, k=k)
    with loaded.start(compiled=False) as simulation:
        k *= 10
        simulation.set(other=1)
        assert stepped(simulation, 1).tolist() == [[1, 2]]
    assert loaded.with_params(other=1).run(1, compiled=False)["out"].tolist() == [[1, 2]]


def test_a_param_may_be_called_self(graph):
    loaded = graph("rate: 1\nparams: {self: 1}\nblocks: {out: {type: constant, value: $self}}").with_params(self=2)
    assert loaded.run(2, compiled=False, changes={1: {"self": 3}})["out"].tolist() == [2, 3]
