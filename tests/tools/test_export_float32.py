"""Controllers that float32 spoils are refused by the name of the right block, and others are not."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import blockrun
from blockrun import GraphError, Invalid, export, load
from blockrun.tools.cli import main
from blockrun.tools.export import HostController, record

GRAPHS = Path(blockrun.__file__).parent / "graphs"
slow = pytest.mark.verify

# The block under test is `it`. Others come before and after it, and must not be blamed.
CHAIN = """
rate: 1 kHz
duration: {duration}
blocks:
  before:  {{type: gain, in: sensed, k: 1.1}}
  it:      {it}
  after:   {{type: formula, in: [it], y: {after}}}
  command: {{type: low_pass, in: after, cutoff: 100 Hz}}
rigs:
  sim:
    blocks:
      sensed: {sensed}
      drive:  {{type: gain, in: command, k: 1}}
"""
SERVO = """
rate: 1 kHz
duration: 2 s
blocks:
  error:   {{type: formula, in: [sensed], y: {offset} + 1 - sensed}}
  command: {command}
rigs:
  sim:
    blocks:
      plant:  {{type: integrator, in: command}}
      sensed: {{type: formula, in: [plant], y: {sensor} + {offset}}}
metrics: {metrics}
"""
GAIN = "{type: gain, in: error, k: 5}"
UNSTABLE = "{type: transfer_function, in: error, num: [400, 1000], den: [1, -10], continuous: true}"


@pytest.fixture
def chain(graph):
    def make(it, after="it", sensed="{type: sine, frequency: 1}", duration="2 s"):
        return graph(CHAIN.format(it=it, after=after, sensed=sensed, duration=duration))

    return make


@pytest.fixture
def servo(graph):
    def make(command=GAIN, offset=0, sensor="plant", metrics="{}"):
        return graph(SERVO.format(command=command, offset=offset, sensor=sensor, metrics=metrics))

    return make


def butterworth(order, cutoff):
    num, den = signal.butter(order, cutoff, fs=1000)
    return f"{{type: transfer_function, in: before, num: {num.tolist()}, den: {den.tolist()}, continuous: false}}"


def refusal(graph):
    with pytest.raises(GraphError, match="float32 would spoil") as raised:
        export(graph, float32=True)
    return str(raised.value)


def test_the_difference_is_that_of_the_loop(servo):
    graph = servo(metrics="{arrived: {final: plant, above: 0.99}, error: {peak: error, below: 2}}")
    code = export(graph, float32=True)
    looped = record(graph, code, 2000, HostController(code).step).outputs
    difference = np.abs(looped - record(graph, code, 2000).outputs).max()
    comparison = code.comparison
    assert 0 < comparison.differences["command"].largest == pytest.approx(difference, rel=0.5)
    assert (comparison.seconds, comparison.bounds) == (2, ("arrived", "error"))
    assert not comparison.unexcited + comparison.lifetimes
    assert "command differs by at most" in repr(code)
    assert export(graph).comparison is None


@pytest.mark.parametrize("output", ["firmware", "unit.fmu"])
def test_a_large_offset_is_refused_and_nothing_is_written(servo, tmp_path, capsys, output):
    servo(offset=6.4e6)
    assert main(["export", str(tmp_path / "graph.yaml"), "--float32", "-o", str(tmp_path / output)]) == 2
    assert re.search("spoil sensed: .* offset", " ".join(capsys.readouterr().err.split()))
    assert not (tmp_path / output).exists()


def test_a_bound_that_only_float32_breaks_is_refused(servo):
    assert export(servo(offset=1000), float32=True).comparison.differences["command"].share < 0.01
    assert "left is then" in refusal(servo(offset=1000, metrics="{left: {peak: error, from: 1.999 s, below: 4.5e-5}}"))


def test_it_needs_a_compiler(servo, monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(Invalid, match="no C compiler"):
        export(servo(), tmp_path / "firmware", float32=True)
    assert not (tmp_path / "firmware").exists()
    export(servo(), tmp_path / "firmware")


KALMAN = """{type: kalman, in: before, A: [[1, 0.001], [0, 1]], H: [[1, 0]], sensor_noise: 1e-9, process_noise: 1e-14,
            P0: 10}"""
SPOILT = {
    "high order": (butterworth(6, 8), "it"),
    "slow poles": (butterworth(2, 0.05), "it"),
    "slow lag": ("{type: low_pass, in: before, cutoff: 1e-6 Hz, initial: 5}", "it - 5"),
    "integrator": ("{type: integrator, in: before, initial: 1e5}", "it - 1e5"),
    "integrator with its offset": ("{type: integrator, in: before, initial: 1e5}", "it"),
    "overflow": ("{type: gain, in: before, k: 1e45}", "it * 1e-30"),
    "underflow": ("{type: gain, in: before, k: 1e-50}", "it * 1e25 * 1e25"),
    "cancellation": ("{type: formula, in: [before], y: sqrt(1e12 + before) - 1e6}", "it * 1e6"),
    "kalman": (KALMAN, "'it[1]'"),
}


@slow
@pytest.mark.parametrize("case", SPOILT)
def test_the_block_in_which_the_error_arises_is_named(chain, case):
    assert "spoil it:" in refusal(chain(*SPOILT[case]))


@slow
def test_a_counter_that_stops_is_refused(chain):
    assert "spoil it:" in refusal(
        chain("{type: integrator, in: before, initial: 32767}", sensed="{type: step, at: 0.01 s, after: 1}")
    )


@slow
def test_a_large_difference_that_passes_is_explained(servo):
    hunting = "{type: pid, in: [error, sensed], kp: 20, ki: 300, kd: 0.3}"
    comparison = export(servo(hunting, sensor="round(plant * 1000) / 1000"), float32=True).comparison
    assert comparison.excused == ("command",)
    assert "The large difference in command passes" in str(comparison)
    assert not export(servo(), float32=True).comparison.excused


@slow
def test_a_multi_turn_encoder_is_named_and_not_its_derivative(chain):
    turning = "{type: ramp, offset: 1e5, slope: 100}"
    assert "spoil sensed:" in refusal(chain("{type: derivative, in: sensed, cutoff: .inf}", sensed=turning))


@slow
@pytest.mark.parametrize("sensor", ["plant", "round(plant * 1000) / 1000"])
def test_a_controller_that_is_unstable_by_itself_passes(graph, sensor):
    text = SERVO.format(command=UNSTABLE, offset=0, sensor=sensor, metrics="{}").replace("2 s", "5 s")
    graph = graph(
        text.replace("type: integrator,", "type: transfer_function, num: 0.2, den: [1, 50], continuous: true,")
    )
    code = export(graph, float32=True)
    rows = record(graph, code, 5000)
    assert np.abs(HostController(code).run(rows.inputs) - rows.outputs).max() > 100 * np.abs(rows.outputs).max()


@slow
@pytest.mark.parametrize("rate", [1000, 20])
def test_a_switch_that_is_taken_a_step_apart_passes(chain, rate):
    graph = chain(
        f"{{type: formula, rate: {rate}, in: [sensed], y: 1 if sensed > 1.999999999 else 0}}",
        sensed="{type: ramp, slope: 1}",
        duration="3 s",
    )
    assert export(graph, float32=True).comparison.differences["command"].largest > 0.3


@slow
def test_a_block_that_reads_the_time_is_good_for_as_long_as_is_said(chain):
    it = "{type: sine, frequency: 20}"
    code = export(chain(it), float32=True)
    [(seconds, block, _)] = code.comparison.lifetimes
    assert block == "it"
    assert re.search("good for about .* it reads the time", code.header)

    def error(start):
        t = start + np.arange(1000) / 1000
        return np.std(np.sin(np.float32(40 * math.pi) * t.astype(np.float32)) - np.sin(40 * math.pi * t)) / math.sqrt(
            0.5
        )

    assert error(seconds) < 0.01 < error(4 * seconds)
    assert "spoil it: it reads the time" in refusal(chain(it, duration="3600 s"))
    assert not export(chain("{type: step, at: 1 s, after: 1}"), float32=True).comparison.lifetimes


@slow
def test_a_number_that_keeps_growing_has_a_lifetime(chain):
    def counter(duration):
        return chain("{type: integrator, in: before}", sensed="{type: step, at: 0.01 s, after: 1}", duration=duration)

    [seconds] = [
        each.seconds for each in export(counter("2 s"), float32=True).comparison.lifetimes if each.block == "it"
    ]
    assert 0.005 < np.spacing(np.float32(1.1 * seconds)) / 2 / 1.1e-3 <= 0.01
    assert "spoil it: it keeps growing" in refusal(counter("forever"))


def test_a_run_that_moves_nothing_says_that_it_proves_nothing(graph):
    code = export(
        graph("{rate: 100, blocks: {u: {type: input}, y: {type: gain, in: u, k: 2}}, log: [y]}"), float32=True
    )
    assert set(code.comparison.unexcited) == {"u", "y"}
    assert "UNTESTED for" in code.header
    assert "UNTESTED for" in repr(code)
    assert "20,000 ticks" in repr(code)


@slow
@pytest.mark.parametrize("name", ["pendulum_lift", "cbi_lift", "cbi_squat", "furuta", "quadrotor", "motor_pid"])
def test_the_examples_pass(name):
    graph = load(GRAPHS / f"{name}.yaml")
    comparison = export(graph, float32=True).comparison
    assert comparison.seconds == pytest.approx(graph.ticks() / graph.plan.rate)
    assert not comparison.unexcited


@slow
def test_a_rig_with_devices_is_tried_on_the_one_that_simulates_them(tmp_path):
    code = export(load(GRAPHS / "cbi_lift.yaml", rig="can"), tmp_path, float32=True)
    assert code.comparison.bounds == ("peak_pitch",)
