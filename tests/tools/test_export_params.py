"""An export's setters do what `Simulation.set` does, or are left out."""

import re

import numpy as np
import pytest
from exports import STRICT, sanitised
from numpy.testing import assert_allclose

from blockrun import export
from blockrun.tools.export import HostController

BLOCKS = """
    from blockrun import Block, Input, Output, Param

    def is_resonant(block):
        return 5 < vars(block)["speed"] < 5.001

    class Notched(Block):
        u, y = Input(), Output()
        speed, k = Param(), Param()
        def setup(self):
            self.passed = 0.0 if 5 < self.speed < 5.001 else 1.0
        def output(self):
            self.y = self.passed * self.speed * self.k * self.u

    class Helped(Notched):
        def setup(self):
            self.passed = 0.0 if is_resonant(self) else 1.0
"""


def setters(graph, block, params="{a: 0, b: 0}", tunable="{a: [0, 9], b: [0, 9]}"):
    """The params with a setter, where `block` is beside two that take `a` and `b` as they are."""
    text = f"""
        rate: 100 Hz
        params: {params}
        tunable: {tunable}
        blocks:
          u:      {{type: input}}
          first:  {{type: gain, in: u, k: $a}}
          second: {{type: gain, in: u, k: -$b}}
          it:     {block}
        log: [first, second, it]
    """
    code = export(graph(text))
    found = [param.name for param in code.params]
    assert sorted([*found, *code.fixed_params]) == ["a", "b"]
    return found


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("{type: gain, in: u, k: $a * $b}", []),
        ("{type: gain, in: u, k: 1 if 5 < $a < 5.001 else 2}", ["b"]),
        ("{type: formula, in: [u], y: $a * $b * u}", []),
        ("{type: formula, in: [u], y: -$a * ($b * u)}", ["a", "b"]),
    ],
)
def test_a_param_that_a_formula_computes_with_is_fixed(graph, block, expected):
    assert setters(graph, block) == expected


@pytest.mark.parametrize(("name", "expected"), [("Notched", ["b"]), ("Helped", [])])
def test_a_param_that_a_users_setup_reads_is_fixed(graph, write, name, expected):
    write("mine.py", BLOCKS)
    assert setters(graph, f"{{type: mine.py:{name}, in: u, speed: $a, k: $b}}") == expected


def test_setters_cannot_make_two_limits_cross(graph):
    block = "{type: saturation, in: u, min: $a, max: $b}"
    assert setters(graph, block, "{a: 1, b: 8}", "{a: [0, 5], b: [2, 9]}") == ["a"]
    assert setters(graph, block, "{a: 1, b: 8}", "{a: [0, 4], b: [5, 9]}") == ["a", "b"]


SERVO = """
    rate: 100 Hz
    params: {kp: 2, ki: 5, goal: [10 deg, 20 deg]}
    tunable: {kp: [0, 9], ki: [0, 9], goal: [-90 deg, 90 deg]}
    blocks:
      goal: {type: constant, value: $goal}
      pid:  {type: pid, in: {reference: goal, measured: plant, applied: drive}, kp: $kp, ki: $ki}
    rigs: {sim: {blocks: {drive: {type: actuator, in: pid, min: -1, max: 1}, plant: {type: integrator, in: drive}}}}
    metrics: {settling: {settling_time: plant.y.0, target: $goal.0, within: 2 %}}  # which refuses a goal of 0
"""


def test_a_new_value_does_not_reach_back_into_the_step_that_waits_for_the_rig(graph):
    servo = graph(SERVO)
    controller = HostController(export(servo), STRICT)
    assert [port.previous for port in controller.code.inputs] == [True, False]
    random = np.random.default_rng(0)
    applied = [0, 0]
    with servo.start() as simulation:
        for tick in range(40):
            if tick % 3 == 0:
                param = controller.code.params[random.integers(3)]
                values = random.uniform(param.low, param.high, len(param.values))
                controller.set(param.name, values)
                simulation.set(**{param.name: values.squeeze().tolist()})
            simulation.step()
            assert_allclose(controller.step([*applied, *simulation["plant"]]), simulation["pid"], atol=1e-12)
            applied = simulation["drive"].tolist()


@pytest.mark.verify
def test_the_size_of_the_state_counts_the_values_that_wait(graph):
    [outputs] = sanitised(export(graph(SERVO)), np.zeros((2, 4)))  # its player checks the size
    assert len(outputs) == 2


def test_a_setter_takes_the_ends_that_the_header_prints(graph):
    code = export(graph(SERVO))
    low, high = re.search(r"Change goal.* from (\S+) to (\S+) rad", code.header.replace("\n *", "")).groups()
    controller = HostController(code, STRICT)
    controller.set("goal", [float(low), float(high)])
    assert_allclose(controller.step([0, 0, 0, 0]), [-np.pi, np.pi])
