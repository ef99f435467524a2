"""`blockrun.env`, and the preview of the coming tick that it rests on."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

import blockrun

CART = """
rate: 10 Hz
duration: 1 s
params: {x0: 1, std: 0}
blocks:
  u: {type: input}
  jolt: {type: noise, std: $std}
  total: {type: sum, in: [u, jolt]}
  x: {type: integrator, in: total, initial: $x0}
  far: {type: formula, in: {x: x}, y: x > 1.55}
  reward: {type: formula, in: {x: x, u: u}, y: -x^2 - u^2}
  away: {type: integrator, in: x, while: far}
log: [x, jolt, away]
"""


def cart(graph, **arguments):
    return blockrun.env(graph, **{"action": "u", "observation": ["x", "jolt"], "reward": "reward"} | arguments)


@pytest.mark.filterwarnings("error", "ignore:.*infinity")
def test_it_passes_gymnasiums_checker(graph):
    check_env(cart(graph(CART, std=1), terminated="far"), skip_render_check=True)


def test_a_step_gives_the_state_that_its_clipped_action_led_to(graph):
    env = cart(graph(CART), terminated="far", ticks=2)
    assert env.reset()[0].tolist() == [1, 0]
    steps = [env.step([5.0]) for _ in range(5)]
    x = np.array([1.2, 1.4, 1.6, 1.7, 1.8])  # once it is terminated, a step is one tick
    assert_allclose([step[0][0] for step in steps], x)
    assert_allclose([step[1] for step in steps], -(x**2) - 1)
    assert [step[2:4] for step in steps] == [(False, False)] * 2 + [(True, False)] * 3
    assert [env.step([0])[3] for _ in range(2)] == [False, True]
    assert env.reset(options={"x0": -2})[0].tolist() == [-2, 0]


def test_a_step_ends_at_the_tick_that_is_terminated(graph):
    env = cart(graph(CART.replace("x > 1.55", "1.15 < x < 1.25")), terminated="far", ticks=5)
    env.reset()
    observation, _, terminated, *_ = env.step([1])
    assert (observation[0], terminated) == (pytest.approx(1.2), True)


def test_a_trip_is_a_fault_of_the_step_that_breaks_it(graph):
    env = cart(graph(CART.replace("log:", "  guard: {type: trip, in: x, max: 1.35}\nlog:")), ticks=2)
    for _ in range(2):
        env.reset()
        env.step([1])
        with pytest.raises(blockrun.Fault, match=r"guard.* tick 4"):
            env.step([1])


def test_an_episode_is_the_run_of_its_seed_and_the_next_is_another(graph):
    loaded = graph(CART, std=3, x0=1.5)
    run = loaded.run(seed=2)
    assert run["away"].any()
    env = cart(loaded, observation=["x", "jolt", "away"])
    seen = [env.reset(seed=2)[0], *(env.step([0])[0] for _ in range(9))]
    assert_array_equal(seen, np.column_stack([run["x"], run["jolt"], run["away"]]))
    assert env.reset()[0][1] != seen[0][1]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"action": "x"}, "x is computed by the graph"),
        ({"observation": "jolts"}, "observation: .*jolt"),
        ({"observation": []}, "a list of them"),
        ({"low": [0, 0]}, "as 1, like the action"),
        ({"low": 2}, "Put low below high"),
        ({"ticks": 0}, "at least one tick"),
    ],
)
def test_bad_arguments_are_refused(graph, arguments, said):
    with pytest.raises(blockrun.BlockrunError, match=said):
        cart(graph(CART), **arguments)


def test_a_bad_action_is_refused_or_is_a_fault(graph):
    env = cart(graph(CART))
    env.reset()
    with pytest.raises(blockrun.Invalid, match=r"shape \(2,\)"):
        env.step([0, 0])
    for action in (None, "up", [0, [1]]):
        with pytest.raises(blockrun.Invalid, match="Give numbers"):
            env.step(action)
    with pytest.raises(blockrun.Fault, match=r"u\.y became NaN"):
        env.step([np.nan])


@pytest.mark.parametrize("compiled", [True, False])
def test_the_first_state_can_be_read_after_start_and_reset(graph, compiled):
    with graph(CART, x0=3).start(compiled=compiled) as simulation:
        for _ in range(2):
            assert (simulation["x"], simulation["reward"], simulation.tick) == (3, -9, 0)
            simulation["u"] = 1
            assert simulation["reward"] == -10
            simulation.step()
            simulation.step()
            assert simulation["x"] == pytest.approx(3.1)
            simulation.reset()


class Tally(blockrun.Block):
    y = blockrun.Output()

    def reset(self):
        self.seen = []

    def output(self):
        self.seen.append(np.random.random())
        self.y = sum(self.seen)


@pytest.mark.filterwarnings("ignore:.*runs as Python")
def test_reading_the_first_state_changes_nothing_in_a_python_block():
    builder = blockrun.Builder(rate=10, duration=1)
    builder.add("tally", Tally)
    loaded = builder.build()
    with loaded.start() as simulation:
        first = simulation["tally"]
        simulation.step()
        simulation.step()
        assert [first, simulation["tally"]] == loaded.run()["tally"][:2].tolist()


def test_a_mujoco_plant_starts_at_its_first_state_and_falls_freely(graph, write):
    write("ball.xml", '<mujoco><worldbody><body><joint type="slide"/><geom size="0.1"/></body></worldbody></mujoco>')
    loaded = graph("""
    rate: 100 Hz
    blocks:
      u: {type: input, initial: [0]}
      body: {type: mujoco, in: u, file: ball.xml, q0: [2], v0: [1]}
    """)
    env = blockrun.env(loaded, "u", ["body.position", "body.velocity"], "body.position", ticks=10)
    for _ in range(2):
        assert env.reset()[0].tolist() == [2, 1]
        assert env.step([0])[0][1] == pytest.approx(1 - 0.981)
