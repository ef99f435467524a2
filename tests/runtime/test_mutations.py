"""Whatever is typed in place of a value, the result is a refusal with a place, or a graph that runs."""

import contextlib
import copy
import json
import math
import random
from importlib.resources import files

import pytest
import yaml

from blockrun.runtime import Fault, GraphError, load

EXAMPLES = (
    "cbi_lift_published.yaml",
    "motor_pid.yaml",
    "subgraphs/emosaic_module.yaml",
    "models/cbi_lift_published.yaml",
)
EVERY_KEY = """
rate: 100
duration: 1
seed: 3
params: {k: [1, 2], group: {low: -1 m}}
blocks:
  v: {type: constant, value: $k, names: [a, b], unit: m}
  bank: {type: gain, each: {k: {p: 1, q: 2, r: 3}}, only: [p, q], split: {u: v}, rate: 50}
  cut: {type: saturation, in: {u: [bank.p, v.y.b]}, min: $group.low, max: -$group.low}
  pick: {type: select, in: all, elements: [0, 2]}
  all: {type: mux, in: [cut, last.y.0]}
  last: {type: delay, in: pick, initial: [0, 0]}
  either: {type: switch, in: [v.y.0, pick, last]}
  plant: {type: state_space, in: either, A: [[1, 0], [0, 1]], B: [[1, 0], [0, 1]], state: {x: m, z: m}}
rigs: {sim: {log: [cut], metrics: {j: {cost: v, Q: [1, 2], input: cut, R: 1, from: 0, to: 1, below: 9}}}}
metrics: {s: {settling_time: v, target: [1, 2], within: 5 %}}
"""
ODD = [
    *(None, True, 0, 1, -1, 0.5, 1e308, -1e308, 1e-320, 10**25, math.nan, math.inf),
    *("", " ", "text", "$", "$k", "-$k", "-$noise", "$cbi.empty", "a.b.c", "v", "2 deg", "1e9999 s", "5 %", "\0"),
    *("x.yaml", "x.py:A", "\0.py:A", "x" * 300 + ".yaml", *EXAMPLES),
    *([], [[]], [None], [1, 2], [[1, 2], [3]], ["v", "v"], [{}], [[[[[1]]]]]),
    *({}, {"a": None}, {"u": "v"}, {"y": ["a", "b"]}, {"a": {"A": 1}}, {"type": "gain"}),
]
KEYS = ("type", "in", "rate", "each", "only", "split", "model", "unit", "names", "blocks", "params", "a.b", "")


def slots(value):
    """Each place that holds a value, with only the first of a long list."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value) if len(value) < 4 else 1):
            yield value, key
            yield from slots(value[key])


def mutate(document, rng):
    places = list(slots(document))
    holder, key = rng.choice(places)
    other, other_key = rng.choice(places)
    value = copy.deepcopy(rng.choice(ODD) if rng.random() < 0.7 else other[other_key])
    if (chance := rng.random()) < 0.1:
        del holder[key]
    else:
        holder[rng.choice(KEYS) if chance < 0.25 and isinstance(holder, dict) else key] = value


def as_yaml(document):
    return json.dumps(document).replace("NaN", ".nan").replace("Infinity", ".inf")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.verify) for seed in range(1, 20))])
def test_a_mutated_file_is_refused_or_runs(write, tmp_path, seed):
    good = {name: yaml.safe_load(files("blockrun.graphs").joinpath(name).read_text("utf-8")) for name in EXAMPLES}
    good["every_key.yaml"] = yaml.safe_load(EVERY_KEY)
    for name, document in good.items():
        write(name, as_yaml(document))
    rng, ran = random.Random(seed), 0
    for _ in range(500):
        name = rng.choice(list(good))
        document = copy.deepcopy(good[name])
        for _ in range(rng.choice([1, 1, 2])):
            mutate(document, rng)
        write(name, as_yaml(document))
        try:
            graph = load(tmp_path / ("cbi_lift_published.yaml" if "/" in name else name))
        except GraphError as error:
            problems = error.problems
        else:
            problems, ran = [], ran + 1
            with contextlib.suppress(Fault):
                graph.run(2 / graph.plan.rate, compiled=False)
        assert all(problem.where.line and problem.where.column for problem in problems)
        write(name, as_yaml(good[name]))
    assert 25 < ran < 250
