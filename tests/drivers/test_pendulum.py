import math
from pathlib import Path

import numpy as np
import pytest

from blockrun.runtime import Fault, load

GRAPH = Path(__file__).parents[2] / "graphs/pendulum_lift_bench.yaml"
RIGS = ["mit", "odrive", "moteus"]


@pytest.mark.parametrize("rig", RIGS)
def test_it_balances_through_the_wire_as_in_simulation(rig):
    real = load(GRAPH, rig=rig, payload_at=0.3).run(1.5, emulate=True, lock_step=True)
    simulated = load(GRAPH, payload_at=0.3, late_feedback=rig != "odrive").run(1.5)
    assert real.passed
    assert real["target.weights.loaded"][-200:].mean() > 0.9
    np.testing.assert_allclose(real["state.y.angle"], simulated["state.y.angle"], atol=math.radians(0.3))


@pytest.mark.verify
@pytest.mark.parametrize("rig", RIGS)
def test_it_balances_on_the_wall_clock(rig):
    result = load(GRAPH, rig=rig).run(emulate=True)
    assert (result.ticks, result.passed) == (3000, True)


def test_one_module_with_no_disturbance_state_breaks_the_bound():
    assert not load(GRAPH, modules="empty", drift=0).run().passed


def test_the_pd_loop_alone_lets_it_fall(write):
    text = GRAPH.read_text().replace("pd_servo, in: [target,", "pd_servo, in: [upright,")
    text = text.replace("\nblocks:\n", "\nblocks:\n  upright: {type: constant, value: 0}\n")
    for folder in ("subgraphs", "models"):
        text = text.replace(f" {folder}/", f" {GRAPH.parent}/{folder}/")
    with pytest.raises(Fault, match="outside its range"):
        load(write("alone.yaml", text), payload_at=0).run(compiled=False)
