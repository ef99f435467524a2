"""A graph of formulas under live tuning, sweeps, recordings, `linearize` and the command."""

import json
import math
import pickle

import numpy as np
import pytest
import yaml
from jsonschema import Draft7Validator
from numpy.testing import assert_allclose

from blockrun import GraphError, linearize, load, sweep
from blockrun.runtime.document import param_nodes
from blockrun.runtime.engine import Retuner, Structure
from blockrun.tools import cli
from blockrun.tools.live.controls import numbers_of, parse_entry
from blockrun.tools.params_file import params_file
from blockrun.tools.reference.json_schema import schema

GRAPH = """
rate: 100 Hz
duration: 0.2 s
params:
  m: 2 kg
  wn: 10 rad/s
  f: 2 Hz
  k: $m * $wn^2
  fast: 3 * $wn
  start: [1, 0]
  pick: 0
  wait: 50 ms
tunable: {wn: [1 Hz, 5 Hz], f: [1 Hz, 5 Hz], fast: [1 rad/s, 99 rad/s]}
blocks:
  mode: {type: state_machine, states: {idle: {driven: elapsed >= $wait}, driven: {}}}
  wave: {type: sine, frequency: $fast}
  push: {type: formula, in: wave, while: mode.y.driven, y: wave + sin(2 * pi * $f * t)}
  mass: {type: ode, in: push, state: {s: 2 * $start}, d: {s: "[s[1], (push - $k * s[0]) / $m - s[1]]"}}
  seen: {type: formula, in: {s: mass.s}, y: "s[$pick]"}
log: [seen, push]
metrics:
  last: {final: seen}
"""
CHANGES = [{"m": 3}, {"wn": 20}, {"wn": "2 Hz"}, {"f": "90 rpm"}, {"fast": 7}, {"start": [0, 1]}, {"wait": "0.1 s"}]


@pytest.fixture
def path(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return write("graph.yaml", GRAPH)


def last(path, **params):
    return load(path, **params).run(compiled=False).metrics["last"]


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.verify)])
def test_new_values_are_set_in_a_simulation_as_a_fresh_load_has_them(path, compiled):
    for change in CHANGES:
        with load(path).start(compiled=compiled) as simulation:
            simulation.set(**change)
            simulation.reset()
            for _ in range(20):
                simulation.step()
            assert simulation["seen"] == pytest.approx(last(path, **change), rel=1e-9), change
            assert simulation["seen"] != pytest.approx(last(path), rel=1e-9), change


def test_a_new_index_is_refused_in_a_simulation(path):
    with load(path).start(compiled=False) as simulation, pytest.raises(GraphError, match="Start a new run"):
        simulation.set(pick=1)


def test_new_values_need_no_new_plan(path):
    plan = load(path).plan
    for change in CHANGES:
        assert Retuner(Structure(plan)).retune(param_nodes(change)), change


@pytest.mark.verify
@pytest.mark.parametrize("workers", [1, 2])
def test_a_sweep_gives_what_fresh_loads_do(path, workers):
    over = {"pick": [0, 1], "wn": [5, "2 Hz", "5 rad/s"], "f": ["60 rpm", 3]}
    wanted = [last(path, pick=pick, wn=wn, f=f) for pick in over["pick"] for wn in over["wn"] for f in over["f"]]
    assert_allclose(np.ravel(sweep(load(path), over, workers=workers)["last"]), wanted, rtol=1e-9)


def test_a_graph_can_be_sent_to_a_worker(path):
    graph = load(path, wn="2 * pi * 3 Hz")
    recipe = pickle.loads(pickle.dumps(graph.plan.recipe))
    assert type(graph)(recipe.make()).run(compiled=False).metrics["last"] == last(path, wn="3 Hz")


def test_the_live_page_takes_either_unit_and_saves_what_it_shows(path):
    tunable = load(path).plan.tunable
    assert [numbers_of(each, each.value) for each in tunable.values()] == [[pytest.approx(10 / math.tau)], [2], [30]]
    typed = {name: parse_entry(tunable[name], text) for name, text in {"wn": "3", "f": "180 rpm", "fast": "9"}.items()}
    tuned = load(path, **typed).plan.tunable
    assert [numbers_of(each, each.value) for each in tuned.values()] == [[3], [3], [9]]
    for shown, wanted in ((tunable, {}), (tuned, {"wn": 3 * math.tau, "f": 3, "fast": 9})):
        saved = yaml.safe_load(params_file({name: each.value for name, each in shown.items()}))["params"]
        assert last(path, **saved) == pytest.approx(last(path, **wanted), rel=1e-9)


def test_an_ode_is_linearized(path):
    found = linearize(load(path), input="push", output="seen", state="mass.x", equilibrium=False)
    poles = np.log(np.linalg.eigvals(found.A).astype(complex)) / 0.01
    assert_allclose(np.sort_complex(poles), np.sort_complex(np.roots([1, 1, 100])), rtol=1e-4)


def test_the_schema_takes_the_graph():
    Draft7Validator(schema()).validate(yaml.safe_load(GRAPH))


def test_the_command_sets_records_and_replays(path, capsys, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert cli.main([str(path), "--set", "wn=2*pi*3Hz", "--set", "f=3", "--log", "run.mcap", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["last"] == pytest.approx(last(path, wn="3 Hz", f="3 Hz"))
    assert cli.main(["replay", "run.mcap"]) == 0
    load(path).run(changes={"0.1 s": {"wn": 20, "f": "90 rpm"}}, log="changed.mcap")
    assert cli.main(["replay", "changed.mcap"]) == 0
