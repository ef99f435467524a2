"""The G1's lift and squat, and their guide."""

import numpy as np
import pytest
from manual import ROOT, commands, fenced

from blockrun import Builder, GraphError, load
from blockrun.tools.cli import main

pytestmark = pytest.mark.verify
LIFT = ROOT / "graphs/g1_lift.yaml"
SQUAT = ROOT / "graphs/g1_squat.yaml"


def peak_degrees(result, metric="peak_pitch"):
    return np.degrees(result.metrics[metric])


def test_the_guides_commands_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["examples", "graphs"]) == 0
    for text in fenced("docs/g1.md", "sh"):
        for (_, *arguments), status in commands(text):
            assert main(arguments) == status, arguments


def test_it_takes_any_payload_within_one_degree():
    graph = load(LIFT)
    for seed, payload in enumerate(np.linspace(0, 5, 20)):
        result = graph.with_params(payload=payload).run(5, seed=seed)
        assert peak_degrees(result) < 1, payload
        assert peak_degrees(result, "peak_torso_pitch") < 1, payload


def test_it_names_the_load_and_recovers_when_that_is_taken_away():
    result = load(LIFT, payload=3, payload_until=4).run(6)
    loaded = result["balance.weights.loaded"]
    assert np.interp([1.9, 2.3, 3.9, 4.3], result.t, loaded) == pytest.approx([0, 1, 1, 0], abs=0.1)
    assert peak_degrees(result) < 1


def test_it_does_not_take_the_settling_of_its_feet_for_a_load():
    graph = load(LIFT, payload=0)
    for seed in range(10):
        assert graph.run(1, seed=seed)["balance.weights.loaded"][250:].max() < 0.1


def test_the_servos_alone_stand_empty_and_topple_under_four_kilograms():
    assert peak_degrees(load(LIFT, reach=0, payload=0).run()) < 0.5
    assert peak_degrees(load(LIFT, reach=0, payload=4).run(3.5)) > 15


def test_one_module_stays_up_but_leans_further():
    one = load(LIFT, payload=5, modules="empty").run(5)
    two = load(LIFT, payload=5).run(5)
    assert 1.5 * peak_degrees(two) < peak_degrees(one) < 2


@pytest.mark.parametrize("frequency", [0.5, 1.5])
def test_it_squats_within_one_degree_without_chatter(frequency):
    graph = load(SQUAT, frequency=frequency)
    for seed in range(20):
        result = graph.run(4, seed=seed)
        assert peak_degrees(result) < 1
        assert np.ptp(result["robot.body.position.pelvis_z"]) > 0.08
        assert np.degrees(np.diff(result["balance.add"], axis=0).std()) < 0.1


def test_costs_of_1_are_refused_as_they_would_shake_it():
    def graph(**settings):
        builder = Builder(rate=500, duration=4)
        emosaic, models = str(ROOT / "graphs/subgraphs/emosaic.yaml"), str(ROOT / "graphs/models/g1_lift.yaml")
        builder.add("control", emosaic, ["robot.y", "add"], models=models, **settings)
        builder.add("add", "saturation", "control", min=-0.2, max=0.2)
        builder.add("payload", "step", at=1, after=3)
        builder.add("robot", str(ROOT / "graphs/subgraphs/g1_body.yaml"), ["add", "payload"])
        builder.log("robot.pitch")
        return builder.build()

    with pytest.raises(GraphError, match="is unstable on"):
        graph(Q=1, R=1)
    assert np.degrees(abs(graph(Q=1, R=1, against="none").run()["robot.pitch"]).max()) > 4
    assert np.degrees(abs(graph().run()["robot.pitch"]).max()) < 2
