import json
import math

import jsonschema
import pytest
import yaml

from blockrun.runtime.execute.remote import REST, Pace
from blockrun.tools import cli
from blockrun.tools.reference.json_schema import schema

GRAPH = """
rate: 10 Hz
duration: 1 s
params: {{k: 2, goal: 30 deg, both: [1, 2], mode: soft}}
tunable: {}
blocks:
  ref: {{type: constant, value: $goal}}
  out: {{type: gain, k: $k, in: ref}}
metrics:
  last: {{final: out}}
"""
SOUND = "{k: [0, 5], goal: [0, 90 deg], both: [0, 3], mode: {choices: [soft, stiff]}}"


def test_ranges_are_read_in_si_and_do_not_bind_set(graph):
    tunable = graph(GRAPH.format(SOUND), k=7).plan.tunable
    assert (tunable["goal"].high, tunable["goal"].unit, tunable["k"].value.value) == (math.pi / 2, "deg", 7)
    assert [choice.value for choice in tunable["mode"].choices] == ["soft", "stiff"]


@pytest.mark.parametrize(
    ("tunable", "said"),
    [
        ("[k]", "expected a mapping"),
        ("{gaol: [0, 1]}", "Did you mean goal?"),
        ("{k: 5}", "Write [MIN, MAX] or"),
        ("{k: [0, 1, 2]}", "found 3 values"),
        ("{k: [5, 0]}", "the least value and then"),
        ("{k: [0, .inf]}", "a finite number"),
        ("{k: [3, 5]}", "expected 3 to 5, found 2"),
        ("{both: [0, 1.5]}", "expected 0 to 1.5, found 2"),
        ("{goal: [-90, 90]}", "the param is in deg, but its range has no unit"),
        ("{goal: [-90, 90 deg]}", "the other has no unit"),
        ("{goal: [0 s, 2 s]}", "expected a value in s, found one in rad"),
        ("{mode: [0, 1]}", "expected a number"),
        ("{mode: {choices: [a, b]}}", "expected one of 'a', 'b', found 'soft'"),
        ("{mode: {choices: [soft]}}", "two or more"),
    ],
)
def test_a_bad_entry_is_refused_at_it_or_its_param(refused, tunable, said):
    (problem,) = refused(GRAPH.format(tunable))
    assert problem.where.line in (3, 4)
    assert problem.message.startswith("tunable")
    assert said in problem.message


def test_the_schema_knows_the_forms():
    validator = jsonschema.Draft7Validator(schema())
    forms = [SOUND, "{k: [0]}", "{k: 5}", "{k: {among: [1, 2]}}"]
    assert [validator.is_valid(yaml.safe_load(GRAPH.format(form))) for form in forms] == [True, False, False, False]


@pytest.fixture
def files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    write("graph.yaml", GRAPH.format(SOUND))
    write("saved.yaml", "version: 1\nparams: {k: 4, goal: 2 rad}")
    write("stray.yaml", "version: 1\nparams: {gaol: 1}")
    write("newer.yaml", "version: 2\nparams: {k: 1}")


@pytest.mark.usefixtures("files")
def test_a_params_file_serves_every_command_and_yields_to_set(capsys):
    def output(*words):
        assert cli.main([*words, "--params", "saved.yaml"]) == 0
        return capsys.readouterr().out

    assert json.loads(output("graph.yaml", "--json"))["metrics"] == {"last": 8}
    assert json.loads(output("graph.yaml", "--json", "--set", "k=3"))["metrics"] == {"last": 6}
    assert "k = 4" in output("draw", "graph.yaml")
    assert "ok" in output("check", "graph.yaml")
    (point,) = json.loads(output("sweep", "graph.yaml", "--over", "k=5", "--workers", "1", "--json"))["points"]
    assert point["metrics"]["last"]["mean"] == 10


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("graph.yaml --params stray.yaml", "stray.yaml:2:10: the graph has no param 'gaol'"),
        ("graph.yaml --params newer.yaml", "expected version 1, found 2"),
        ("graph.yaml --params graph.yaml", "is a graph, but a params file is expected"),
        ("graph.yaml --params none.yaml", "--params: cannot read none.yaml"),
        ("graph.yaml --live --at 0.5 k=1", "--at: a planned change would undo"),
    ],
)
def test_bad_options_are_refused(words, said, capsys):
    assert cli.main(words.split()) == 2
    assert said in capsys.readouterr().err


def test_the_pace_forgets_a_pause_and_what_it_cannot_catch_up():
    pace = Pace(100, 0.01)
    pace.steer(1, 10, 100.15)
    assert pace.due(10) == pytest.approx(100.1)
    pace.steer(0, 10, 100.15)
    assert pace.due(10) == math.inf
    pace.steer(2, 10, 200)
    assert pace.due(30) == pytest.approx(200.1 + REST)
    pace.steer(2, 30, 300)
    assert pace.due(30) == 300 + REST
