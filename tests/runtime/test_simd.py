"""A case in a vector lane ends with the very bits that it has alone, and one that faults stops only itself."""

import random
import threading
from pathlib import Path

import numpy as np
import pytest
from block_bodies import Trial, body, inputs
from lanes import compare, real_constants

from blockrun.runtime import load
from blockrun.runtime.engine.simd import SimdRunner, memory

pytestmark = pytest.mark.filterwarnings("ignore:.*runs? as Python")

GRAPHS = Path(__file__).parents[2] / "graphs"
CASES = 21  # so that the last group has lanes to spare


def verified(*values):
    return [pytest.param(value, marks=pytest.mark.verify) for value in values]


@pytest.fixture
def ticks_apart(monkeypatch):
    """The length of each detour."""
    lengths, run = [], memory.Detour.run

    def counted(self, words, alive, until):
        lengths.append(until - words.view(np.int64)[memory.TICK])
        run(self, words, alive, until)

    monkeypatch.setattr(memory.Detour, "run", counted)
    return lengths


def address_of(simulation, block, field):
    return next(
        at for (each, name), at in simulation.structure.layout.addresses.items() if (each.name, name) == (block, field)
    )


SLOWER = "arm", "cbi_lift", "cbi_squat", "dc_motor", "furuta", "quadrotor", "spring", "twolink_squat"


@pytest.mark.parametrize("name", ["motor_pid", "pendulum_lift", *verified("aircraft_pitch", "motor_fit", *SLOWER)])
@pytest.mark.parametrize("share", [0.3, *verified(0, 0.03, 1)])
def test_an_example_with_other_constants_and_seeds(name, share):
    simulation = load(GRAPHS / f"{name}.yaml").start()
    chance = np.random.default_rng(1)
    constants = real_constants(simulation)
    addresses = constants[chance.random(len(constants)) < share]
    words = simulation.memory[addresses] * chance.uniform(0.999, 1, (CASES, len(addresses)))
    assert compare(simulation, addresses, words, 1500, np.arange(CASES)).any()


GROWTH = """
    rate: 100
    blocks:
      shake: {type: noise, std: 0.1}
      more:  {type: gain, k: 2, in: held}
      sum:   {type: sum, signs: "++", in: [more, shake]}
      held:  {type: delay, in: sum, time: 30 ms}
"""


def test_cases_that_overflow_at_different_ticks_stop_only_themselves(graph):
    simulation = graph(GROWTH).start()
    gains = np.array([0.5, 1e200, 0.9, 1e3, -1, 30, 1e20] * 3)
    finished = compare(simulation, [address_of(simulation, "more", "k")], gains[:, None], 5000, np.arange(CASES))
    assert finished.tolist() == (abs(gains) <= 1).tolist()


def test_a_group_in_which_every_case_faults_does_not_spoil_the_next(graph):
    simulation = graph(GROWTH).start()
    gains = np.array([1e200] * 16 + [0.5] * 5)
    assert compare(simulation, [address_of(simulation, "more", "k")], gains[:, None], 40).sum() == 5


def test_a_stop_finishes_no_case(graph):
    runner = SimdRunner.of(graph(GROWTH).start().structure, [], seeds_differ=True)
    stop = threading.Event()
    stop.set()
    assert not runner.run(np.empty((CASES, 0)), np.arange(CASES), 10**12, [], stop).finished.any()


SWITCHED = """
    rate: 100
    blocks:
      wave:  {type: sine, frequency: 1}
      push:  {type: gain, k: 1, in: wave}
      high:  {type: formula, in: {x: push}, y: x > 0.5}
      count: {type: integrator, in: push, while: high, rate: 50}
      lag:   {type: transfer_function, in: count, num: 1, den: [0.1, 1], continuous: true}
      swing: {type: ode, in: {u: lag}, state: {q: 0, w: 0}, d: {q: w, w: u - w - sin(q) + 9 * (t > 20.003)}}
"""


def test_cases_pass_conditions_and_error_control_and_join_again(graph, ticks_apart):
    simulation = graph(SWITCHED).start()
    gains = np.linspace(0.4, 3, CASES)[:, None]
    assert compare(simulation, [address_of(simulation, "push", "k")], gains, 4000).all()
    assert 0 < sum(ticks_apart) < 4000


def test_a_graph_with_a_block_in_python_has_no_lanes():
    assert SimdRunner.of(Trial(["self.x = np.random.normal()"])._compiled.structure, [], seeds_differ=True) is None


def branching(chance, depth, in_loop=False):
    """Lines in which cases part ways: in conditions, in the turns of loops, and in the elements that they touch."""
    number = lambda: chance.choice(["self.a", "self.b", "f", "self.x", "self.u[i % 3]", "self.v[self.n % 3]", "1.5"])  # noqa: E731
    test = lambda: chance.choice([f"{number()} > {number()}", "i % 2", "self.tick", f"self.k < 2 * {number()}"])  # noqa: E731
    indented = lambda looping: [f"    {line}" for line in branching(chance, depth - 1, looping)]  # noqa: E731
    lines = []
    for _ in range(chance.randint(1, 3)):
        match chance.randrange(8 if depth else 3):
            case 0:
                lines += [
                    f"{chance.choice(['f', 'self.x', 'self.v[i % 3]', 'self.M[1, 2]'])} = {number()} / 2 - {number()}"
                ]
            case 1:
                lines += [chance.choice(["i += 1", "self.n += i", "i = self.n % 7", "self.out[0] += 1"])]
            case 2:
                lines += [
                    f"if {test()}:",
                    f"    {chance.choice(['break', 'continue', 'return'] if in_loop else ['return'])}",
                ]
            case 3 | 4:
                lines += [f"if {test()} {chance.choice(['and', 'or'])} {test()}:", *indented(in_loop)]
                lines += ["else:", *indented(in_loop)] * chance.randrange(2)
            case 5 | 6:
                lines += [
                    f"for _ in range({chance.choice(['3', 'self.k', 'i % 4', 'int(self.a) % 4'])}):",
                    *indented(True),
                ]
            case 7:
                turn = f"turn{depth}"
                lines += [f"{turn} = 0", f"while {turn} < 4 and {test()}:", f"    {turn} += 1", *indented(True)]
    return lines


def compare_body(text, given):
    trial = Trial([text])
    if trial.bodies and not trial.in_python():
        simulation = trial._compiled
        addresses = np.hstack([simulation.locate(name)[0] for name in "abu"])
        return compare(simulation, addresses, [[a, b, *u] for a, b, u in given], 3)


@pytest.mark.parametrize("seed", [*range(3), *verified(*range(3, 100))])
def test_cases_that_part_ways_stay_in_their_lanes(seed, ticks_apart):
    chance = random.Random(seed)
    text = "\n".join(["f, i = 0.5, 0", *branching(chance, 3), "self.last_f, self.last_i = f, i"])
    given = [(a, b, u) for a, b, *u in np.random.default_rng(seed).normal(0, 2, (CASES, 5))]
    assert compare_body(text, given).all()
    assert not ticks_apart


@pytest.mark.verify
def test_generated_bodies_with_extreme_inputs():
    outcomes = [compare_body(body(seed, arrays=seed % 4 == 0), inputs(seed, CASES)) for seed in range(100)]
    finished = np.concatenate([each for each in outcomes if each is not None])
    assert 0.5 < finished.mean() < 0.95
