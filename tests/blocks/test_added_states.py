"""Costs and set points for a model to which `identify` has added hidden states and past inputs."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from blockrun.runtime import Builder, GraphError

EMOSAIC = str(Path(__file__).parents[2] / "graphs/subgraphs/emosaic.yaml")
# The hidden state is not 0 where q rests at a set point, and nor is the past input.
PLANT = {"A": [[0.9, 0.1, 0], [0, 0.8, 0.2], [0, 0, 0]], "B": [[0], [0], [1]], "C": [[1, 0, 0]]}
NOISES = {"process_noise": [1e-6, 1e-6, 1e-8], "sensor_noise": 1e-6}


@pytest.fixture
def loop(tmp_path):
    path = tmp_path / "models.yaml"
    head = {"dt": 0.01, "state": ["q", "hidden_1", "u_past_1"], "input": ["u"]}
    path.write_text(yaml.safe_dump(head | {"modules": {"only": PLANT | NOISES}}))

    def build(Q, reference=(0.1, 0, 0), push=0.5, **settings):
        builder = Builder(rate=100, duration=3)
        builder.add("goal", "constant", value=list(reference))
        builder.add("control", EMOSAIC, ["plant.y", "control", "goal"], models=str(path), Q=Q, R=1, **settings)
        builder.add("plant", "state_space", "control", c=[0, 0.2 * push, 0], **PLANT)
        builder.log("plant.y")
        return builder.build()

    return build


def end(graph):
    return graph.run(compiled=False)["plant.y"][-1].item()


@pytest.mark.parametrize("Q", [1, [1], [[1]], {"std": 1}, np.ones(1), [1, 0, 0], [1, 1, 1]], ids=str)
def test_a_cost_of_the_measured_states_reaches_the_set_point_against_a_push(loop, Q):
    assert end(loop(Q)) == pytest.approx(0.1, abs=1e-4)


def test_the_set_point_is_reached_however_gentle_the_costs(loop):
    assert end(loop(1e-3)) == pytest.approx(0.1, abs=1e-4)


def test_the_set_point_is_reached_with_no_disturbance_state(loop):
    assert end(loop(1, push=0, drift=0)) == pytest.approx(0.1, abs=1e-4)


def test_a_wrong_size_is_refused_with_the_names_of_the_added_states(loop):
    with pytest.raises(GraphError, match="Q has 2 entries, but the model measures q and adds hidden_1, u_past_1"):
        loop([1, 1])
    with pytest.raises(GraphError, match="a 0 for each state that the model adds: hidden_1, u_past_1"):
        loop(1, reference=[0.1])
