"""A plan that is revised for other params is, bit for bit, the plan that is made for them from the document."""

import math
from pathlib import Path

import numpy as np
import pytest
from revisions import assert_revises_at_random, assert_revises_exactly, outcome
from scipy.signal import StateSpace

from blockrun.runtime import Block, Builder, Graph, GraphError, Input, Output, Param, load
from blockrun.runtime.document import NumberColumn, param_nodes
from blockrun.runtime.engine import Retuner, Structure
from blockrun.runtime.plan import PlanRecipe, revised_plan
from blockrun.runtime.plan.setup import Setups
from blockrun.tools.diagram.from_plan import build

GRAPHS = Path(__file__).parents[2] / "graphs"

# A param in every kind of place that can be followed, and in some that cannot.
PLACES = """
    rate: $rate
    duration: $time
    params:
      rate: 50 Hz
      time: 1 s
      k: 2
      m: 1.5 kg
      weight: $m * 9.81 m/s^2
      most: 3 V
      corner: 4 Hz
      late: 40 ms
      wait: 40 ms
      pick: 1
      power: 2
      low: -1
      q: [1, 2]
      gains: {a: 0.5, b: 0.25}
      D: 0
      pole: 3
      top: .inf
      start: 10 deg
      goal: 0.5
      band: 5 %
      until: 0.8 s
      bound: 7
      lost: 0
      first: 0
    tunable: {k: [0, 10], most: [0 V, 9 V], weight: [1 N, 40 N]}
    blocks:
      step:   {type: step, at: 0.1 s, after: $goal}
      pair:   {type: constant, value: [$k, -$k]}
      force:  {type: constant, value: $weight}
      clip:   {type: saturation, in: step, min: -$most, max: $most}
      each:   {type: gain, in: step, each: {k: [$gains.a, $gains.b, $q.1]}}
      inner:  {type: inner.yaml, in: step, size: $k * 2, corner: $corner}
      seen:   {type: sensor, in: pair, delay: $late, dropout: $lost, noise: $q}
      held:   {type: delay, in: seen, time: $wait, initial: $first}
      pids:   {type: pid, in: [step, held], kp: $q, ki: $k, initial: $goal, cutoff: $corner}
      lqr:    {type: lqr, in: pair, A: [[1, 0.1], [0, $goal]], B: [0, 1], Q: [$q.0, $k], R: $pole}
      direct: {type: state_space, in: step, A: [[0.5, 0], [0, 0.5]], B: [1, 1], D: $D}
      maths:  {type: formula, in: {v: pair}, let: {angle: $start}, y: "clip(v[$pick], $low, $k) + 2^$power + $goal"}
      swing:  {type: ode, state: {x: $start, w: 0 rad/s}, d: {x: w, w: -$weight / $m / 1 m * sin(x) - $k * w}}
      mode:   {type: state_machine, in: {u: step}, states: {rest: {move: u > $goal / 2}, move: {}}}
      paused: {type: integrator, in: step, initial: $first, while: mode.y.move}
    rigs:
      sim:
        blocks:
          lag:    {type: transfer_function, in: step, num: $pole, den: [1, $pole], continuous: true}
          spring: {type: gain, in: lag, k: $k}
          sum:    {type: integrator, in: spring, max: $top}
    metrics:
      settled: {settling_time: lag, target: $goal, within: $band, to: $until}
      cost:    {cost: pair, Q: $q, below: $bound, above: -$bound}
"""
INNER = """
    version: 1
    inputs: [u]
    outputs: {y: filter}
    params: {size: 1, corner: 10 rad/s, half: $size / 2}
    blocks:
      gain: {type: gain, in: u, k: -$half}
      filter: {type: low_pass, in: gain, cutoff: $corner}
"""


@pytest.fixture
def places(graph, tmp_path):
    (tmp_path / "inner.yaml").write_text(INNER.replace("\n    ", "\n"))
    return graph(PLACES).plan


@pytest.mark.parametrize(("name", "rounds"), [("motor_pid", 4), ("spring", 2), ("furuta", 1)])
def test_an_example_at_random_params(name, rounds):
    assert_revises_at_random(load(GRAPHS / f"{name}.yaml").plan, 0, rounds, 5)


def test_every_kind_of_place_at_random_params(places):
    assert_revises_at_random(places, 0, 4, 5)


@pytest.mark.verify
@pytest.mark.parametrize("path", sorted(GRAPHS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_at_many_random_params(path):
    plan = outcome(load, path)
    if isinstance(plan, str):
        pytest.skip("it needs a file or a package that is not here")
    assert_revises_at_random(plan.plan, 1, 8, 6)


@pytest.mark.verify
@pytest.mark.parametrize("seed", range(1, 5))
def test_every_kind_of_place_at_many_random_params(places, seed):
    assert_revises_at_random(places, seed, 30, 8)


def test_numbers_fit_wherever_they_are_followed(places):
    values = {
        "k": [3.0, 4.0],
        "m": [2.0, 3.0],
        "most": ["1 V", "2 V"],
        "corner": ["5 rad/s", "6 rad/s"],
        "q": [np.array([2.0, 3.0]), np.array([4.0, 5.0])],
        "gains": [{"a": 1, "b": 2}, {"a": 3, "b": 4}],
        "pole": [1, 2],
        "start": ["5 deg", "-5 deg"],
        "goal": [0.25, 0.75],
        "band": ["1 %", "2 %"],
        "until": ["0.5 s", "0.6 s"],
        "bound": [1, 2],
        "power": [3, 4],
    }
    assert assert_revises_exactly(places, {name: node.value for name, node in param_nodes(values).items()}).all()


@pytest.mark.parametrize(
    ("name", "unit", "values"),
    [
        ("late", "ms", [0.04, 0.08, -1]),  # the length of a line, and a range
        ("m", "kg", [2, 5]),  # another param leaves its range
        ("time", "s", [1, 2]),
        ("pick", "", [1, 0, 2]),  # an index
        ("low", "", [0, 3]),  # clip's own check
        ("D", "", [0, 1]),  # a 0 stands for any size
        ("top", "", [math.inf, 5]),  # the system is then integrated
        ("most", "V", [1, -1, math.nan]),  # a block's setup refuses it
        ("start", "deg", [1, math.inf]),
        ("until", "s", [0.5, 0]),  # a metric's window
    ],
)
def test_a_point_that_does_not_fit_spoils_no_other(places, name, unit, values):
    plan = places.with_params({name: NumberColumn(values, unit)[0]})
    fits = assert_revises_exactly(plan, {name: NumberColumn([*values, values[0]], unit)})
    assert fits.tolist() == [True, *[False] * (len(values) - 1), True]


def test_points_that_take_the_same_branches_share_a_setup(monkeypatch):
    plan = load(GRAPHS / "motor_pid.yaml").plan
    # Each term of the anti-windup's time is the largest at some point.
    grid = np.meshgrid([0, 0.1, 30, 90], [0, 1, 150], [0, 1e-6, 1])
    columns = {name: NumberColumn(each.ravel()) for name, each in zip(("kp", "ki", "kd"), grid, strict=True)}
    assert assert_revises_exactly(plan, columns).all()
    retuner = Retuner(Structure(plan))
    retuner.variations(columns)
    calls = []
    run = Setups.run
    monkeypatch.setattr(Setups, "run", lambda *arguments: calls.append(1) or run(*arguments))
    assert retuner.variations(columns | {"kp": NumberColumn(np.linspace(0, 90, 36))}).fits.all()
    assert 0 < len(calls) < 16


class Counted(Block):
    u = Input(default=1)
    y = Output()
    k = Param()
    table = Param("n", default=[1, 2])
    setups: list[float] = []  # noqa: RUF012

    def setup(self):
        self.setups.append(self.k)
        self.table *= self.k

    def output(self):
        self.y = self.table[1] * self.u


@pytest.fixture
def counted():
    builder = Builder(10, 1, params={"a": 1.0, "b": 1.0})
    builder.add("second", Counted, builder.add("first", Counted, k="$a"), k="$b")
    return builder.build()


def test_a_block_is_set_up_once_for_each_distinct_value_that_reaches_it(counted):
    retuner = Retuner(Structure(counted.plan))
    retuner.variations({"a": NumberColumn([1]), "b": NumberColumn([1])})
    Counted.setups.clear()
    a, b = (grid.ravel() for grid in np.meshgrid(np.arange(2, 12), np.arange(20, 30)))
    found = retuner.variations({"a": NumberColumn(a), "b": NumberColumn(b)})
    assert sorted(Counted.setups) == [*range(2, 12), *range(20, 30)]
    assert sorted(found.words.T.tolist()) == sorted(each.tolist() for each in (a, 2 * a, b, 2 * b))


def test_only_the_first_change_of_a_param_makes_a_plan(counted, monkeypatch):
    changed = counted.with_params(a=2.0)
    with counted.start(compiled=False) as simulation:
        monkeypatch.setattr(PlanRecipe, "make", None)
        simulation.set(a=5.0)
        simulation.step()
        assert simulation["second"] == 20
    assert changed.with_params(a=3.0).run(compiled=False)["second"][-1] == 12
    assert changed.run(compiled=False)["second"][-1] == 8
    assert counted.run(compiled=False)["second"][-1] == 4


def test_a_change_keeps_what_a_class_was_given_since_the_last_run():
    class Scaled(Block):
        y = Output()
        k = Param()
        scale = 1.0

        def output(self):
            self.y = self.scale * self.k

    builder = Builder(10, 1, params={"k": 1.0})
    builder.add("scaled", Scaled, k="$k")
    graph = builder.build()
    for scale in (2.0, 3.0):
        Scaled.scale = scale
        with graph.start() as simulation:
            simulation.set(k=5.0)
            simulation.step()
            assert simulation["scaled"] == 5 * scale


def test_an_edited_subgraph_is_not_taken_in_by_a_change_of_params(places, tmp_path):
    first = Graph(places).with_params(k=3.0)
    inner = tmp_path / "inner.yaml"
    text = inner.read_text()
    inner.write_text(text.replace("-$half", "$half"))
    with pytest.raises(GraphError, match=r"inner\.yaml has changed since the graph was loaded"):
        first.with_params(k=4.0)
    inner.write_text(text)
    assert first.with_params(k=4.0).plan.scope.entries["inner"].entries["gain"].values["k"].data == -4


def test_an_edited_data_file_is_read_only_if_a_new_value_names_it(graph, write, tmp_path):
    write("a.csv", "x\n1\n")
    write("b.csv", "x\n5\n")
    loaded = graph("""
        rate: 1
        duration: 1
        params: {k: 1, data: a.csv}
        blocks: {data: {type: csv_source, file: $data}, y: {type: gain, in: data, k: $k}}
    """)
    write("a.csv", "x\n22\n")
    with loaded.start(compiled=False) as simulation:
        with pytest.raises(GraphError, match=r"a\.csv has changed"):
            simulation.set(k=2)
        simulation.step()
        assert simulation["y"] == 1
    named = [loaded.with_params(data=tmp_path / name) for name in ("a.csv", "b.csv")]
    assert [each.run(compiled=False)["y"].item() for each in named] == [22, 5]


def test_a_param_that_picks_a_part_of_another_is_followed():
    builder = Builder(10, 1, params={"rows": [[1, 2], [3, 4]], "pick": 0, "row": "$rows[$pick]"})
    builder.add("picked", "constant", value="$row")
    with builder.build().start(compiled=False) as simulation:
        simulation.set(pick=1)
        simulation.step()
        assert simulation["picked"].tolist() == [3, 4]


def test_a_system_that_was_altered_in_place_is_read_again():
    system = StateSpace(0.5, 1.0, 1.0, 2.0, dt=0.1)
    builder = Builder(10, 1, params={"plant": system})
    builder.add("y", "state_space", builder.add("u", "constant", value=1), model="$plant")
    first = builder.build().with_params(plant=system)
    system.D[0, 0] = 7
    assert [each.run(compiled=False)["y"][0] for each in (first, first.with_params(plant=system))] == [2, 7]


def test_a_revised_graph_is_drawn_as_a_new_one(places):
    def notes(plan):
        sheets = build(plan, expand=True).sheet.all_sheets()
        return [(node.name, node.notes) for sheet in sheets for node in sheet.nodes]

    revised_plan(places, param_nodes({"start": "1 deg", "k": 1}))
    params = param_nodes({"start": "2 deg", "k": 3})
    assert notes(revised_plan(places, params)) == notes(places.with_params(params))
