"""Times a step of `blockrun.env` beside Gymnasium's own pendulum, on the same equations."""

import timeit
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from report import row

import blockrun

STEPS = 200


def measure(_: Path) -> None:
    theirs = gymnasium.make("Pendulum-v1").unwrapped
    theirs.reset(seed=0)
    ours = blockrun.env(_pendulum(*theirs.state), "u", "seen", "reward", low=-2, high=2)
    ours.reset(seed=0)
    action = np.array([0.5], np.float32)
    for _step in range(20):
        np.testing.assert_allclose(ours.step(action)[0], theirs.step(action)[0], atol=1e-5)
    own, rival = (min(timeit.repeat(partial(env.step, action), number=STEPS, repeat=50)) for env in (ours, theirs))
    row("env.step, a pendulum", 1e6 * own / STEPS, "µs", 1e6 * rival / STEPS, "the target is Gymnasium's Pendulum-v1")
    row("env.reset, a pendulum", 1e6 * min(timeit.repeat(ours.reset, number=STEPS, repeat=10)) / STEPS, "µs")


def _pendulum(angle: float, speed: float) -> blockrun.Graph:
    builder = blockrun.Builder(rate=20)
    builder.add("u", "input")
    builder.add("q", "delay", "q_next", initial=angle)
    builder.add("v", "delay", "v_next", initial=speed)
    state = {"q": "q", "v": "v", "u": "u"}
    builder.add("v_next", "formula", state, y="min(max(v + (15*sin(q) + 3*u)*0.05, -8), 8)")
    builder.add("q_next", "formula", {"q": "q", "v": "v_next"}, y="q + 0.05*v")
    builder.add("seen", "formula", {"q": "q", "v": "v"}, y="[cos(q), sin(q), v]")
    builder.add("reward", "formula", state, y="-atan2(sin(q), cos(q))^2 - v^2/10 - u^2/1000")
    return builder.build()
