import gc
import sys
from pathlib import Path

import pytest

from blockrun.runtime import Block, Builder, Fault, Fresh, GraphError, Input, Output, Param, load
from blockrun.runtime.document import param_nodes
from blockrun.runtime.engine import Retuner, Structure
from blockrun.runtime.plan import PlanRecipe
from blockrun.tools.sweep import sweep

GRAPHS = Path(__file__).parents[2] / "graphs"
LOOP = """
    rate: $rate
    duration: 1 s
    seed: $seed
    params: {rate: 20, seed: 0, k: 0.5, D: 0, most: 9, late: 0, bound: 9, first: 0, lost: 0, source: noise}
    blocks:
      noise: {type: noise, std: 1}
      other: {type: noise, std: 2}
      seen: {type: sensor, in: $source, delay: $late, dropout: $lost}
      held: {type: delay, in: seen, initial: $first}
      filter: {type: kalman, in: {y: held}, A: 1, process_noise: 1, sensor_noise: 1}
      error: {type: sum, signs: "+-", in: [filter, plant]}
      gain: {type: gain, in: error, k: $k}
      clip: {type: saturation, in: gain, min: -$most, max: $most}
      plant: {type: state_space, in: clip, A: 0.9, B: 1, D: $D}
    metrics: {power: {mean_square: plant, below: $bound}}
"""


def assert_equals_single_runs(graph, name, values, **settings):
    result = sweep(graph, {name: values}, workers=1, **settings)
    for at, value in enumerate(values):
        try:
            alone = graph.with_params(**{name: value}).run(**settings)
        except Fault as fault:
            assert result.faults[at, 0] == str(fault)  # noqa: PT017
        else:
            assert ({key: result[key][at, 0] for key in result}, result.broken[at, 0]) == (
                alone.metrics,
                not alone.passed,
            )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("k", [0.5, 0, [0.2], 0.1]),
        ("most", [9, 0.1, 0]),
        ("late", [0, 0.1, 0.2, 0]),
        ("first", [0, 5]),
        ("lost", [0, 0.5, 0.2]),
        ("source", ["noise", "other"]),
        ("bound", [9, 0]),
        ("seed", [1, 2]),
        ("rate", [20, 40]),
    ],
)
def test_a_point_reached_from_another_equals_one_loaded_afresh(graph, name, values):
    assert_equals_single_runs(graph(LOOP), name, values)


def test_a_latency_is_traced_again_when_a_number_alters_it(graph, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    text = """
        rate: 20
        duration: 2 s
        params: {num: [1, 0, 0]}
        blocks:
          goal: {type: constant, value: 1}
          pid: {type: pid, in: {reference: goal, measured: plant, applied: late}, kp: 2, ki: 9, max: 1.2}
          late: {type: transfer_function, in: pid, num: $num, den: [1, 0, 0, 0]}
          plant: {type: state_space, in: late, A: 0.9, B: 0.1}
        metrics: {power: {mean_square: plant}}
    """
    assert_equals_single_runs(graph(text), "num", [[1, 0, 0], [0, 0, 1]])


def test_a_block_that_describes_itself_and_asks_for_freshness_is_revised(monkeypatch):
    class Gate(Block):
        u = Input()
        y = Output()
        k = Param()
        fresh = Fresh("u")

        def describe(self, outputs):
            return outputs

        def setup(self):
            self.inputs = len(self.wired)

        def output(self):
            self.y = self.k * self.inputs * self.fresh

    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    builder = Builder(10, 1, params={"k": 1})
    builder.add("gate", Gate, builder.add("slow", "constant", value=1, rate="5 Hz"), k="$k")
    builder.metric("level", mean="gate")
    assert_equals_single_runs(builder.build(), "k", [1, 2])


@pytest.mark.verify
@pytest.mark.parametrize(("name", "values"), [("R", [3, 1]), ("payload", [2.9, 1]), ("reach", [0.3, 0, 0.1])])
def test_the_lift_graph_likewise(name, values):
    assert_equals_single_runs(load(GRAPHS / "cbi_lift.yaml"), name, values)


@pytest.mark.parametrize(
    ("over", "expected"),
    [({"D": [0, 1]}, "algebraic loop"), ({"most": [1, 2, -1]}, "at most=-1"), ({"k": [1, "a"]}, "k=a")],
)
def test_a_value_that_spoils_the_graph_is_refused(graph, over, expected):
    with pytest.raises(GraphError, match=expected):
        sweep(graph(LOOP), over, workers=1)


def test_a_zero_that_stands_for_an_array_is_not_just_a_number(graph):
    text = "{rate: 1, duration: 1, params: {D: 0}, blocks: {u: {type: constant, value: 1},"
    text += " two: {type: state_space, in: u, A: [[0, 1], [0, 0]], B: [0, 1], D: $D}}}"
    with pytest.raises(GraphError, match="at D=1"):
        sweep(graph(text), {"D": [0, 1]}, workers=1)


def test_numbers_do_not_load_the_graph_again(graph, monkeypatch):
    made, make_plan = [], PlanRecipe.make
    monkeypatch.setattr(PlanRecipe, "make", lambda *given: made.append(1) or make_plan(*given))
    assert sweep(graph(LOOP), {"k": [0.1, 0.2, 0.3, 0.4], "most": range(1, 11)}, workers=1).done.all()
    assert len(made) < 5


def test_retuning_leaves_the_first_plan_as_it_was(graph):
    loop = graph(LOOP)
    structure = Structure(loop.plan)
    first, retuner = structure.layout.image(), Retuner(structure)
    assert retuner.retune(param_nodes({"k": 0.25}))
    assert retuner.change().image.tobytes() == Structure(loop.with_params(k=0.25).plan).layout.image().tobytes()
    assert structure.layout.image().tobytes() == first.tobytes() != retuner.change().image.tobytes()


def test_a_param_under_any_key_of_the_graph_is_checked_at_each_point(graph):
    with pytest.raises(GraphError, match=r"at bound=0\.1"):
        sweep(graph(LOOP.replace("metrics: {", "tunable: {k: [0, $bound]}\n    # ")), {"bound": [9, 0.1]}, workers=1)


def test_loading_again_leaves_nothing_allocated(graph):
    loop, held = graph(LOOP), []
    for seeds in (range(10), range(10, 20), range(20, 70)):
        sweep(loop, {"seed": seeds}, workers=1)
        gc.collect()
        held.append(sys.getallocatedblocks())
    assert held[2] - held[1] < 50 * 20
