import numpy as np
import pytest

MODELS = """
    version: 1
    dt: 100 ms
    state: [q, w]
    input: [push]
    units: {q: rad, w: rad/s}
    modules:
      free: {A: [[1, 0.1], [0, 1]], B: [[0], [1]], c: [0, 0], samples: 400}
      damped: {A: [[1, 0.1], [0, 0.5]], B: [0, 2], c: [0, 1]}
"""
GRAPH = """
    rate: 10
    duration: 0.3
    params: {models: models/two.yaml}
    blocks:
      one: {type: constant, value: 1}
      plant: %s
"""
FREE, DAMPED = [0.1, 2], [0.3, 4.5]  # the state at tick 2


@pytest.mark.parametrize(
    ("entry", "state"),
    [
        ("{type: state_space, in: one, model: $models.free}", FREE),
        ("{type: state_space, in: one, model: $models.free, B: [0, 2]}", [0.2, 4]),
        ("{type: state_space, in: one, A: $models.free.A, B: $models.free.B}", FREE),
        ("{type: state_space, in: one, each: {model: $models}}", [FREE, DAMPED]),
        ("{type: state_space, in: one, each: {model: models/two.yaml}, only: damped}", [DAMPED]),
    ],
)
def test_blocks_take_their_matrices_from_a_model_file(graph, write, entry, state):
    write("models/two.yaml", MODELS)
    np.testing.assert_allclose(graph(GRAPH % entry).run(compiled=False)["plant.x"][2], state)


def test_a_block_with_modules_takes_them_all_however_each_is_written(graph, write):
    write("models/two.yaml", MODELS)
    result = graph(GRAPH % "{type: switching_plant, in: [one, one], model: $models}").run(compiled=False)
    np.testing.assert_allclose(result["plant.x"][2], DAMPED)


@pytest.mark.parametrize(
    "models", [MODELS, MODELS.replace("units: {q: rad, w: rad/s}", "").replace("[q, w]", "{q: rad, w: rad/s}")]
)
def test_names_and_units_come_with_the_model(graph, write, models):
    write("models/two.yaml", models)
    x = graph(GRAPH % "{type: state_space, in: one, model: $models.free}").plan.blocks[1].signals["x"]
    assert (str(x), x.suffixes()) == ("[2] rad, rad/s", [".q", ".w"])


def test_a_file_of_one_module_without_inputs_is_a_model(graph, write):
    write("models/two.yaml", "dt: 0.1\nstate: [level]\nmodules: {still: {A: 1}}")
    entry = "{type: kalman, in: one, model: $models, process_noise: 0, sensor_noise: 1}"
    assert graph(GRAPH % entry).run(compiled=False)["plant.x.level"][0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("{type: state_space, in: one, model: $models}", "found 2 (free, damped)"),
        ("{type: state_space, in: one, model: $models.fre}", "Did you mean free?"),
        ("{type: state_space, in: one, model: free}", "Write $models.NAME"),
        ("{type: state_space, in: one, model: nothing.yaml}", "cannot read"),
        ("{type: state_space, in: one, model: $models.free, rate: 5}", "Run it at 10 Hz"),
        ("{type: state_space, in: one, modle: $models.free}", "Did you mean model?"),
        ("{type: gain, k: 1, in: one, model: $models.free}", "none of the parameters"),
    ],
)
def test_a_wrong_use_of_a_model(refused, write, entry, says):
    write("models/two.yaml", MODELS)
    (problem,) = refused(GRAPH % entry)
    assert says in problem.message


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("dt: 100 ms", "dt: 0", 2, "above 0"),
        ("dt: 100 ms", "", 1, "needs `dt`"),
        ("state:", "states:", 3, "Did you mean state?"),
        ("[q, w]", "[q, q]", 3, "used twice"),
        ("q: rad,", "p: rad,", 5, "neither a state nor an input"),
        ("q: rad,", "q: deg,", 5, "write rad"),
        ("B: [0, 2]", "B: [0, 2, 3]", 8, "call for 2×1 values"),
        ("B: [0, 2]", "b: [0, 2]", 8, "Letter case"),
        ("B: [0, 2], ", "", 8, "has no B"),
        ("0.5", ".nan", 8, "finite"),
    ],
)
def test_a_mistake_in_a_model_file_is_reported_there_once(refused, write, old, new, line, says):
    path = write("models/two.yaml", MODELS.replace(old, new))
    entries = """{type: state_space, in: one, model: $models.free}
      other: {type: lqr, in: plant, model: $models.free, Q: 1, R: 1}"""
    (problem,) = refused(GRAPH % entries)
    assert problem.where[:2] == (str(path), line)
    assert says in problem.message
