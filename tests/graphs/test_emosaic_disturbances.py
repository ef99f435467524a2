"""eMOSAIC under loads and pushes that it has no module for, on a plant whose truth is known."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from numpy.testing import assert_array_equal

from blockrun.runtime import Builder, load

GRAPHS = Path(__file__).parents[2] / "graphs"
DT = 0.002


def arm(kg):
    """A one-joint arm, held out level, about the torque that holds it empty."""
    inertia = 0.05 + 0.09 * kg
    return {"A": [[1, DT], [0, 1 - DT]], "B": [[0], [DT / inertia]], "c": [0, -3 * kg * DT / inertia]}


@pytest.fixture
def errors(tmp_path):
    """The angle in degrees and the torque, for a load that comes at 1 s."""
    noises = {"process_noise": [1e-10, 2e-6], "sensor_noise": [1e-6, 4e-4]}
    named = {"dt": DT, "state": ["q", "w"], "input": ["u"]}
    models, plants = tmp_path / "models.yaml", tmp_path / "plants.yaml"
    models.write_text(yaml.safe_dump(named | {"modules": {"empty": arm(0) | noises, "loaded": arm(1.5) | noises}}))

    def run(kg, push=0, **settings):
        plants.write_text(yaml.safe_dump(named | {"modules": {"before": arm(0), "later": arm(kg)}}))
        builder = Builder(rate=1 / DT, duration=4)
        emosaic = str(GRAPHS / "subgraphs/emosaic.yaml")
        builder.add("control", emosaic, ["sensors", "control"], models=str(models), Q=[1e4, 5], R=1, **settings)
        builder.add("mode", "step", at=1)
        builder.add("push", "step", at=1, after=push)
        builder.add("torque", "sum", ["control", "push"])
        builder.add("arm", "switching_plant", ["torque", "mode"], model=str(plants))
        builder.add("sensors", "sensor", "arm", noise=[0.001, 0.02])
        builder.log("arm.x.q")
        builder.log("control")
        result = builder.build().run()
        return np.degrees(result["arm.x.q"]), result["control"].ravel()

    return run


@pytest.mark.parametrize("settings", [{}, {"mixing": False}], ids=["default", "unmixed"])
@pytest.mark.parametrize(("kg", "push"), [(0.75, 0), (2.5, 0), (0, -1)])
def test_a_load_or_a_push_leaves_no_error_and_no_chatter(errors, kg, push, settings):
    angle, torque = errors(kg, push, **settings)
    assert abs(angle[-500:].mean()) < 0.05
    assert torque[-500:].mean() == pytest.approx(3 * kg - push, abs=0.02)
    assert abs(np.diff(torque[-500:])).max() < 0.2


@pytest.mark.parametrize("kg", [0.75, 2.5])
def test_two_modules_halve_the_error_of_either_alone_under_a_load_that_has_no_module(errors, kg):
    both = abs(errors(kg)[0][500:1000]).mean()
    for module in ("empty", "loaded"):
        assert both < abs(errors(kg, modules=module)[0][500:1000]).mean() / 2


def test_one_module_is_a_fixed_filter(errors):
    assert_array_equal(errors(1, modules="loaded"), errors(1, modules="loaded", mixing=False))


@pytest.mark.verify
def test_the_papers_subgraph_is_the_method_of_its_experiments(tmp_path):
    graph = yaml.safe_load((GRAPHS / "pendulum_lift.yaml").read_text().replace("subgraphs/", f"{GRAPHS}/subgraphs/"))
    entry = graph["blocks"]["emosaic"]
    for key in ("estimator", "rule", "mixing", "drift", "hold_bias"):
        del entry[key]
    entry["type"] = str(GRAPHS / "subgraphs/emosaic_paper.yaml")
    (tmp_path / "graph.yaml").write_text(yaml.safe_dump(graph, sort_keys=False))
    by_name = load(tmp_path / "graph.yaml", models=GRAPHS / "models/pendulum.yaml").run()
    assert_array_equal(by_name["target"], load(GRAPHS / "pendulum_lift.yaml", rule="paper").run()["target"])
