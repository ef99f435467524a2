"""Whatever is typed in place of a value, the result is a refusal with a place, or a graph that runs."""

import contextlib
import copy
import random
from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from can_rigs import ARM
from mutations import EXAMPLES, as_yaml, explained, mutate, seeded, vary

from blockrun.runtime import Fault, GraphError, Invalid, load, units
from blockrun.runtime.authoring.declarations import declaration
from blockrun.runtime.netlist.registry import find_block

FORMATS = Path(__file__).parents[1] / "formats"
WITH_MAP = """
rate: 100
duration: 0.03
blocks:
  c: {type: constant, value: [1, 0.5], names: [pan, lift]}
  som: {type: som_primitive, in: {frequency: c, amplitude: c, still: c}, file: map.yaml}
"""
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


@pytest.mark.filterwarnings("error")
@seeded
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


@seeded
@pytest.mark.parametrize("rig", ["damiao", "cubemars", "odrive", "moteus", "feetech", "dynamixel", "lines"])
def test_a_device_with_a_slip_is_refused_or_loads(write, rig, seed):
    """Loading opens no port."""
    document, rng, loaded = yaml.safe_load(ARM), random.Random(seed), 0
    servo = document["rigs"]["moteus"]["blocks"]["arm"] | {"type": rig, "port": "absent", "min": 0.1, "baud": 1_000_000}
    lines = {"type": "line_sensor", "port": "absent", "channels": {"gx": "deg/s", "ax": "9.81 m/s^2"}}
    good = document["rigs"][rig]["blocks"]["arm"] if rig in document["rigs"] else lines if rig == "lines" else servo
    for _ in range(60):
        block = vary(good, declaration(find_block(good["type"])).settings, rng)
        document |= {"rigs": {rig: {"blocks": {"arm": block}}}, "log": []}
        with explained(block):
            loaded += len(load(write("graph.yaml", as_yaml(document)), rig=rig).plan.devices)
    assert loaded


@seeded
def test_a_mutated_map_is_refused_or_runs(write, graph, seed):
    good, rng, ran = yaml.safe_load((FORMATS / "map-1.yaml").read_text()), random.Random(seed), 0
    for _ in range(150):
        mutate(document := copy.deepcopy(good), rng)
        write("map.yaml", as_yaml(document))
        with explained(document):
            ran += graph(WITH_MAP).run(compiled=False).passed
    assert ran


@seeded
def test_any_text_is_a_quantity_or_is_refused(seed):
    rng, outcomes = random.Random(seed), set()
    pieces = [*units.NAMES, *"0129.,e-+−/*·^²³ []_\0\n٣", "^-99", "^99", "e9999", "[u]", "inf", "nan", "degrees"]
    for _ in range(5000):
        text = rng.choice(["", "0", "1.5 "]) + "".join(rng.choices(pieces, k=rng.randrange(7)))
        try:
            value, unit, _ = units.parse_quantity(text)
        except Invalid:
            outcomes.add("refused")
        else:
            outcomes.add("read" if value == value and units.show_unit(unit or units.ONE) else text)
    assert outcomes == {"read", "refused"}
