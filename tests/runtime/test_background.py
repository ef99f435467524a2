"""`background`: a block's result comes a fixed time later, whether it is computed in the tick or beside it."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from blockrun import Fault, GraphError, linearize, read_recording

pytestmark = pytest.mark.filterwarnings("ignore:slow runs as Python")

BLOCKS = '''
    import os, time
    from blockrun import Block, Fault, Fresh, Gaussian, Input, Output, Param, State

    class Slow(Block):
        """It keeps state in a field and in Python, reads its clock, and draws."""

        u, y, total, noise, process = Input(), Output(), State(), Gaussian(), Output()
        k, nap, fails = Param(default=1), Param(default=0), Param(default=9)

        def reset(self):
            self.seen = []

        def output(self):
            time.sleep(self.nap if self.t > 0.1 else 0)
            if self.t >= self.fails:
                raise Fault("it has no plan")
            self.y = self.k * self.u + self.total + len(self.seen) + self.t + self.noise
            self.process = os.getpid()

        def update(self):
            self.total += self.u
            self.seen.append(self.u)

    class IsNew(Block):
        u, y, new = Input(), Output(), Fresh("u")

        def output(self):
            self.y = self.new
    '''


@pytest.fixture(autouse=True)
def _blocks(write):
    write("slow.py", BLOCKS)


def slow(keys, more=""):
    return f"""
        rate: 100 Hz
        params: {{k: 1}}
        blocks:
          u: {{type: ramp, slope: [100, 200], at: -10 ms}}
          slow: {{in: u, rate: 25 Hz, {keys}}}
          new: {{type: slow.py:IsNew, in: slow}}
          {more}
        """


@pytest.mark.parametrize(("lag", "compiled"), [(1, False), (3, True), (4, False)])
def test_a_result_comes_its_latency_after_its_inputs_and_is_fresh_then(graph, lag, compiled):
    result = graph(slow(f"type: gain, k: 1, background: {{latency: {10 * lag} ms, initial: 0}}")).run(
        "0.2 s", compiled=compiled
    )
    k = np.arange(20)
    assert_array_equal(result["slow"], (k >= lag)[:, None] * result["u"][(k - lag) // 4 * 4])
    assert_array_equal(result["new"][:, 0], (k >= lag) & (k % 4 == lag % 4))


def test_a_pause_drops_the_result_on_its_way_and_a_resume_counts_anew(graph):
    on = "on: {type: formula, y: t < 45 ms or t > 85 ms}"
    result = graph(slow("type: gain, k: 1, background: {latency: 20 ms, initial: 0}, while: on", on)).run(
        "0.16 s", compiled=False
    )
    assert result["slow"][:, 0].round().tolist() == [0, 0, *[1] * 7, 0, 0, 10, 10, 10, 10, 14]
    assert np.flatnonzero(result["new"][:, 0]).tolist() == [2, 11, 15]


def test_a_loop_through_it_is_not_algebraic(graph):
    text = """
        rate: 100 Hz
        blocks:
          one: {type: constant, value: 1}
          count: {type: sum, in: [count, one], background: {latency: 10 ms, initial: 0}}
        """
    assert graph(text).run("50 ms", compiled=False)["count"].tolist() == [0, 1, 2, 3, 4]


def test_another_process_gives_what_simulation_and_replay_give(graph, tmp_path):
    on = "on: {type: formula, y: abs(t - 130 ms) > 5 ms and abs(t - 300 ms) > 45 ms}"
    made = graph(
        slow("type: slow.py:Slow, k: $k, background: {latency: 30 ms, initial: u}, while: on", on)
        + "log: [slow, new, slow.ready]"
    )
    options = {"changes": {"0.21 s": {"k": 3}}, "compiled": False}
    beside = made.run("0.5 s", realtime=True, log=tmp_path / "run.mcap", **options)
    inline = made.run("0.5 s", **options)
    assert_array_equal(beside["slow"], inline["slow"])
    assert_array_equal(beside["new"], inline["new"])
    assert read_recording(tmp_path / "run.mcap").replay().same


def test_its_process_does_not_run_code_that_was_edited_after_the_load(graph, write):
    loaded = graph(slow("type: slow.py:Slow, background: {latency: 20 ms, initial: 0}"))
    write("slow.py", BLOCKS + "\n")
    with pytest.raises(ValueError, match=r"slow\.py has changed since the graph was loaded"):
        loaded.run("0.1 s", realtime=True, compiled=False)


def test_a_failure_in_its_process_stops_the_run(graph):
    with pytest.raises(Fault, match=r"stopped at tick 10 .* slow .*at tick 8 .*it has no plan"):
        graph(slow("type: slow.py:Slow, fails: 0.08, background: {latency: 20 ms, initial: 0}")).run(
            "1 s", realtime=True, compiled=False
        )


@pytest.mark.verify
def test_the_loop_does_not_wait_for_it(graph, tmp_path):
    text = slow("type: slow.py:Slow, nap: 0.008, background: {latency: 40 ms, initial: 0}") + "log: [slow.process]"
    result = graph(text).run("2 s", realtime=True, log=tmp_path / "run.mcap")
    timing = read_recording(tmp_path / "run.mcap").timing
    assert result["slow.process"][-1, 0] not in (0, os.getpid())
    assert np.quantile(timing["lateness"] + timing["compute"], 0.9) < 0.002


ON_A_SERVO = """
    rate: 100 Hz
    blocks:
      u: {type: constant, value: 0}
      slow: {type: slow.py:Slow, in: u, nap: 1, rate: 10 Hz, background: {latency: 100 ms, initial: 0}}
      goal: {type: formula, in: [u, slow], y: u + 0.001 * slow}
    rigs:
      sim:
        blocks:
          arm: &arm {type: mit, in: goal, joints: [j], ids: [1], min: -1, max: 1, max_speed: 5, max_effort: 2,
            kp: 5, kd: 0.5}
          body: {type: planar_chain, in: arm, mass: 0.1, length: 0.1, armature: 0.1}
      real:
        blocks:
          arm: {<<: *arm, port: socketcan:can0}
    """


@pytest.mark.verify
def test_a_result_that_stays_away_stops_the_joints(graph, tmp_path):
    with pytest.raises(Fault, match=r"tick 30 .*slow gave no result within its latency of 100 ms and 20 ms more"):
        graph(ON_A_SERVO, rig="real").run("2 s", emulate=True, log=tmp_path / "run.mcap")
    stops = [event.text for event in read_recording(tmp_path / "run.mcap").events if event.kind == "stop"]
    assert stops
    assert not any("NOT" in text for text in stops)


@pytest.mark.parametrize(("initial", "compiled"), [("[$k, -7]", False), ("u", True), ("{y: u}", False)])
def test_it_gives_its_initial_until_a_result_at_the_start_and_at_each_resume(graph, initial, compiled):
    on = "on: {type: formula, y: 5 ms < t < 55 ms or t > 85 ms}"
    text = slow(f"type: gain, k: -1, background: {{latency: 20 ms, initial: {initial}}}, while: on", on)
    made = graph(text + "log: [u, slow, slow.ready]")
    result = made.run("0.13 s", compiled=compiled, changes={"70 ms": {"k": 3}})
    waiting = [0, 1, 2, 9, 10]
    assert np.flatnonzero(result["slow.ready"] == 0).tolist() == waiting
    chosen = result["u"][waiting] if "u" in initial else [[1, -7]] * 3 + [[3, -7]] * 2
    assert_array_equal(result["slow"][waiting], chosen)
    assert_array_equal(result["slow"][[3, 8, 11]], -result["u"][[1, 1, 9]])


def test_with_no_latency_it_runs_in_the_tick_and_is_ready(graph):
    text = slow("type: gain, k: 1, background: {latency: unset, initial: 5}") + "log: [u, slow, slow.ready]"
    result = graph(text).run("10 ms", compiled=False)
    assert_array_equal(result["slow"], result["u"])
    assert result["slow.ready"].all()


@pytest.mark.parametrize(
    ("background", "said"),
    [
        ("20 ms", "must say what it gives until its first result"),
        ("{latency: 20 ms}", "must say what it gives until its first result"),
        ("{latency: 20 ms, intial: 0}", "has the keys latency, intial"),
        ("{latency: 20 ms, initial: [1, 2, 3]}", "`initial` gives 3 values"),
        ("{latency: 20 ms, initial: 1 m}", "`initial` is in m, but y is in rad"),
        ("{latency: 20 ms, initial: swapped}", "has the elements b, a"),
        ("{latency: 20 ms, initial: {z: 0}}", "z, which is no output"),
        ("{latency: 20 ms, initial: {}}", "does not say what y is"),
        ("{latency: 20 ms, initial: slow}", "algebraic loop"),
    ],
)
def test_an_initial_that_is_missing_or_does_not_fit_is_refused(refused, background, said):
    swapped = "swapped: {type: constant, value: [1, 2], names: [b, a]}"
    [problem] = refused(slow(f"type: gain, k: 1, unit: rad, names: [a, b], background: {background}", swapped))
    assert said in problem.message


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("50 ms", "longer than its period of 0.04 s"),
        ("15 ms", "not a whole number of ticks, from 1 up. Use 0.02 s"),
        ("0", "Use 0.01 s"),
        ("2 m", "expected a value in s"),
    ],
)
def test_a_latency_that_cannot_be_kept_is_refused(refused, keys, said):
    [problem] = refused(slow(f"type: gain, k: 1, background: {{latency: {keys}, initial: 0}}"))
    assert said in problem.message


def test_a_run_keeps_its_latency_and_linearize_does_not_ignore_it(graph):
    made = graph(slow("type: low_pass, cutoff: 1 Hz, background: {latency: $k * 10 ms, initial: 0}"))
    with made.start(compiled=False) as simulation, pytest.raises(GraphError, match="Start a new run"):
        simulation.set(k=2)
    with pytest.raises(GraphError, match="slow runs in the background"):
        linearize(made, input="u", output="slow")
