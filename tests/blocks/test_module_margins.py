"""The check of an eMOSAIC design, against runs of the loops that it judges, and the default costs."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from blockrun import identify, tune
from blockrun.runtime import Builder, GraphError, load

EMOSAIC = str(Path(__file__).parents[2] / "graphs/subgraphs/emosaic.yaml")
A = [[1, 0.01], [-0.05, 0.99]]
NOISES = {"process_noise": [1e-10, 1e-6], "sensor_noise": [1e-6, 1e-4]}
STIFF = {"Q": [1e4, 10], "R": 0.01}


def module(gain, **entries):
    return {"A": A, "B": [[0], [0.01 * gain]]} | NOISES | entries


@pytest.fixture
def loop(tmp_path):
    def build(modules, /, gain=1, delay=0, u="control", file=(), **settings):
        path = tmp_path / "models.yaml"
        head = {"dt": 0.01, "state": ["q", "w"], "input": ["u"]} | dict(file)
        path.write_text(yaml.safe_dump(head | {"modules": modules}))
        settings.setdefault("u_from", "command" if u == "control" else "either")
        builder = Builder(rate=100, duration=20)
        builder.add("control", EMOSAIC, ["plant", u], models=str(path), **settings)
        builder.add("drive", "actuator", "control", latency=delay)
        builder.add("plant", "state_space", "drive", A=A, B=[[0], [0.01 * gain]], c=[0, 0.01])
        for signal in ("plant", "control.margin", "control"):
            builder.log(signal)
        return builder.build()

    return build


def settles(graph):
    return abs(graph.run(compiled=False, duration=4)["plant"][-20:]).max() < 0.01


def refusal(loop, *args, **settings):
    with pytest.raises(GraphError) as error:
        loop(*args, **settings)
    return str(error.value)


def test_it_refuses_another_modules_plant_just_where_a_run_on_it_grows(loop):
    assert settles(loop({"heavy": module(1), "light": module(2)}, 2, modules="heavy", **STIFF))
    loop({"heavy": module(1), "light": module(2)}, **STIFF)
    modules = {"heavy": module(1), "light": module(40)}
    assert not settles(loop(modules, 40, modules="heavy", **STIFF))
    assert "module heavy is unstable on the plant of light: an oscillation" in refusal(loop, modules, **STIFF)
    loop(modules, against="own", **STIFF)


def test_the_cure_that_it_names_works(loop):
    modules = {"heavy": module(1), "light": module(40)}
    message = refusal(loop, modules, spare_delay=0, **STIFF)
    R = float(re.search(r"to \[(.*?)\]", message)[1])
    drift = re.search(r"drift to (\S+) Hz", message)
    assert settles(loop(modules, 40, spare_delay=0, Q=STIFF["Q"], R=R, drift=float(drift[1]) if drift else 1))


def test_it_refuses_a_fit_that_is_too_uncertain(loop):
    vague = {"only": module(1, A_draws=[A, A], B_draws=[[[0], [0.011]], [[0], [-0.001]]])}
    message = refusal(loop, vague, **STIFF)
    assert "a model that fits its data as well" in message
    assert "longer log" in message


def test_it_refuses_a_delay_just_where_a_run_with_it_grows(loop):
    modules = {"only": module(1)}
    assert settles(loop(modules, delay=0.01, spare_delay=0.01, **STIFF))
    assert not settles(loop(modules, delay=0.06, **STIFF))
    assert "with 60 ms more delay" in refusal(loop, modules, spare_delay=0.06, **STIFF)


@pytest.mark.parametrize(("latency", "u_from"), [(0, "either"), (0.015, "applied"), (0.015, "command")])
def test_the_margin_is_that_of_the_running_loop(loop, tmp_path, latency, u_from):
    settings = STIFF | {"spare_delay": 0, "u_from": u_from}
    graph = loop({"only": module(1)}, file={"latency": latency}, **settings)
    margin = graph.run(compiled=False, duration=0.01)["control.margin"].item()
    builder = Builder(rate=100, duration=8)
    u = "late" if u_from == "applied" else "control"
    builder.add("control", EMOSAIC, ["plant", u], models=str(tmp_path / "models.yaml"), **settings)
    builder.add("late", "actuator", "control", latency=latency)
    builder.add("kick", "step", at=3, until=3.01, after=1)
    builder.add("drive", "sum", ["late", "kick"])
    builder.add("plant", "state_space", "drive", A=A, B=[[0], [0.01]])
    builder.log("drive")
    sensitivity = np.fft.rfft(builder.build().run(compiled=False)["drive"].ravel()[300:], 4096)
    assert margin == pytest.approx(1 / abs(sensitivity).max(), rel=0.01)
    assert "but min_margin is 0.99" in refusal(loop, {"only": module(1)}, min_margin=0.99, **STIFF)


def test_it_refuses_a_latency_for_just_the_wiring_with_which_a_run_grows(loop):
    modules = {"only": module(1, process_noise=[1e-10, 1e-8])}
    late = STIFF | {"delay": 0.04, "file": {"latency": "40 ms"}}
    assert not settles(loop(modules, u="drive", against="none", **late))
    message = refusal(loop, modules, u="drive", **late)
    assert "with its latency of 40 ms, if u is the late command" in message
    assert "`u_from: command`" in message
    assert abs(loop(modules, **late).run(compiled=False, duration=4)["plant"][-20:]).max() < 0.1
    assert "40 ms more delay, if u is the late" in refusal(loop, modules, u="drive", spare_delay=0.04, **STIFF)


def test_a_stable_design_with_next_to_no_margin_is_refused(loop):
    settings = STIFF | {"spare_delay": 0}
    low, high = 1, 40
    for _ in range(9):  # find the gain at which the loop is only just stable
        gain = (low + high) / 2
        modules = {"only": module(1, A_draws=[A], B_draws=[[[0], [0.01 * gain]]])}
        try:
            loop(modules, min_margin=0, **settings)
            low = gain
        except GraphError:
            high = gain
    modules = {"only": module(1, A_draws=[A], B_draws=[[[0], [0.01 * low]]])}
    assert "but min_margin is 0.05" in refusal(loop, modules, **settings)


def test_identify_writes_the_latency_that_it_was_given():
    rng = np.random.default_rng(0)
    u = rng.normal(size=600)
    x = lfilter([0, 0, 0, 1], [1, -0.9], u) + 0.01 * rng.normal(size=600)
    assert yaml.safe_load(identify(x, u, 0.01, latency=0.02).text())["latency"] == 0.02


def test_the_default_spare_delay_is_at_least_a_tick_and_a_far_cure_is_found(loop):
    modules = {"only": module(1, process_noise=[1e-10, 1])}
    loop(modules, u="drive", Q=1, R=1e-10, spare_delay=0)
    message = refusal(loop, modules, u="drive", Q=1, R=1e-10)
    assert "with 10 ms more delay" in message
    assert "spare_delay: 0" not in message
    loop(modules, u="drive", Q=1, R=float(re.search(r"to \[(.*?)\]", message)[1]))


def test_the_default_costs_follow_brysons_rule_over_all_modules(loop):
    modules = {"a": module(1, x_std=[0.1, 1], u_std=[2]), "b": module(2, x_std=[0.7, 7], u_std=[14])}
    default, given = (loop(modules, **costs).run(1, compiled=False) for costs in ({}, {"Q": [4, 0.04], "R": 0.01}))
    assert_allclose(default["control"], given["control"], atol=1e-9)


def test_a_file_with_no_sizes_of_its_data_needs_costs(loop):
    assert "needs the parameter Q" in refusal(loop, {"only": module(1)})
    assert "x_std needs 2 values above 0" in refusal(loop, {"only": module(1, x_std=[1, 0], u_std=[1])})


@pytest.mark.verify
def test_a_search_varies_the_costs_and_passes_over_the_designs_that_are_refused(loop, tmp_path):
    loop({"heavy": module(1), "light": module(40)}, against="none", **STIFF)
    (tmp_path / "graph.yaml").write_text(f"""
        rate: 100 Hz
        duration: 1 s
        params: {{R: 1000}}
        tunable: {{R: [0.01, 1e4]}}
        blocks:
          control: {{type: "{EMOSAIC}", in: [plant, control], models: models.yaml, Q: [1e4, 10], R: $R,
                    spare_delay: 0}}
          plant: {{type: state_space, in: control, c: [0, 0.01], model: {module(1)}}}
        metrics: {{error: {{rms: plant.x.0}}}}
    """)
    tuning = tune(load(tmp_path / "graph.yaml"), minimise="error", candidates=32, workers=1)
    assert 0.01 < tuning.params["R"] < 1000
