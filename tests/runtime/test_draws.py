"""Draws that nothing uses are skipped, and every seed still gives the numbers of its own NumPy stream."""

import hashlib

import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Gaussian, GraphError, Input, Output, Param, Uniform
from blockrun.runtime.engine import Simulation, tape

QUIET = """
    rate: 1000
    params: {std: [0, 0]}
    blocks:
      out: {type: noise, std: $std}
"""


def normals(seed, name, ticks):
    number = int.from_bytes(hashlib.sha256(f"{seed} {name}".encode()).digest())
    return np.random.Generator(np.random.SFC64([number])).standard_normal((ticks, 2))


def after(simulation, ticks):
    end = simulation.tick + ticks
    while simulation.tick < end:
        simulation.advance(end - simulation.tick)
    return simulation["out"].tolist()


@pytest.fixture
def generators(monkeypatch):
    made, make = [], tape.generator_for
    monkeypatch.setattr(tape, "generator_for", lambda seed, draw: made.append(draw.name) or make(seed, draw))
    return made


def test_a_run_makes_no_generator_for_draws_that_do_not_matter(graph, generators):
    graph(QUIET).run(1)
    assert not generators
    assert (graph(QUIET, std=[0, 1]).run(1, seed=4)["out"] == normals(4, "out.w", 1000) * [0, 1]).all()


@pytest.mark.parametrize("tick", [0, 5, 16384, 40001])
def test_noise_that_is_turned_on_later_is_the_noise_of_that_tick(graph, tick):
    changes = {tick / 1000: {"std": [1, 1]}, 45: {"std": [0, 0]}, 70: {"std": [1, 1]}}
    expected = normals(3, "out.w", 80000)
    expected[:tick] = expected[45000:70000] = 0
    assert (graph(QUIET).run(80, seed=3, changes=changes)["out"] == expected).all()


@pytest.mark.parametrize("defer", [True, False])
def test_a_snapshot_keeps_the_place_and_the_seed_of_draws_not_yet_made(graph, defer):
    expected = normals(1, "out.w", 50).tolist()
    with Simulation(graph(QUIET).plan, 1, True, defer=defer) as simulation:
        after(simulation, 20)
        quiet = simulation.snapshot()
        simulation.set(std=[1, 1])
        assert after(simulation, 10) == expected[29]
        noisy = simulation.snapshot()
        simulation.reset(seed=2)
        simulation.restore(quiet)
        assert after(simulation, 3) == [0, 0]
        simulation.set(std=[1, 1])
        assert after(simulation, 1) == expected[23]
        simulation.reset(seed=2)
        simulation.restore(noisy)
        assert after(simulation, 20) == expected[49]


def test_a_run_that_keeps_time_has_no_draws_to_catch_up_on(graph, generators):
    graph(QUIET).start().close()
    graph(QUIET).run("2 ms", realtime=True)
    assert generators == ["out.w", "out.w"]


class Telltale(Block):
    level = Input(default=0)
    other = Param(default=0)
    y = Output()
    chance = Uniform(only_if=["level", "other"])

    def output(self):
        self.y = self.chance


class Heir(Telltale):
    pass


@pytest.mark.parametrize(
    ("kind", "inputs", "params", "draws"),
    [
        (Telltale, (), {}, False),
        (Telltale, (), {"other": 2}, True),
        (Telltale, {"level": "zero"}, {}, True),
        (Heir, (), {}, True),
    ],
)
def test_a_users_field_holds_its_mean_only_while_its_params_are_known_to_be_zero(kind, inputs, params, draws):
    builder = Builder(rate=10, duration=1)
    builder.add("zero", "constant", value=0)
    builder.add("out", kind, inputs, **params)
    builder.log("out")
    assert ((builder.build().run(compiled=False)["out"] != 0.5) == draws).all()


def test_a_field_that_names_no_param_is_refused():
    class Mistaken(Telltale):
        w = Gaussian(only_if="othr")

    builder = Builder(rate=10, duration=1)
    builder.add("out", Mistaken)
    with pytest.raises(GraphError, match=r"Mistaken\.w refers to 'othr'.*other"):
        builder.build()
