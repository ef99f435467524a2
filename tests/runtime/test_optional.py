import numpy as np
import pytest

INNER = """
    inputs: [a]
    optional: [b]
    outputs: {y: total}
    params: {initial: unset}
    blocks:
      total: {type: sum, in: [a, b.0, late]}
      late:  {type: delay, in: a, initial: $initial}
"""
OUTER = """
    inputs: [a]
    optional: [b]
    outputs: {y: inner}
    params: {initial: unset}
    blocks:
      inner: {type: inner.yaml, in: [a, b], initial: $initial}
"""
ONES = "rate: 1\nduration: 1\nblocks:\n  one: {type: constant, value: 1}\n  ten: {type: constant, value: [10, 0]}\n"


@pytest.mark.parametrize(
    ("use", "expected"),
    [("in: one", 1), ("in: [one, ten]", 11), ("in: one, initial: 100", 101), ("in: one, rate: unset", 1)],
)
def test_what_is_left_out_stays_left_out_through_two_subgraphs(write, graph, use, expected):
    write("inner.yaml", INNER)
    write("outer.yaml", OUTER)
    assert graph(f"{ONES}  it: {{type: outer.yaml, {use}}}").run(compiled=False)["it"].item() == expected


@pytest.mark.parametrize(
    ("inside", "expected"),
    [("blocks: {g: {type: gain, k: 1, in: b}}", "it.g.u is not wired"), ("outputs: {y: b}", "optional input b of it")],
)
def test_an_optional_input_that_is_needed_is_never_silently_zero(write, refused, inside, expected):
    write("part.yaml", f"optional: [b]\n{inside}")
    (problem,) = refused(f"{ONES}  it: {{type: part.yaml}}")
    assert expected in problem.message


def test_a_port_that_a_block_lacks_is_refused_only_once_a_wire_reaches_it(write, graph, refused):
    write("part.yaml", "inputs: [a]\noptional: [b]\noutputs: {y: g}\nblocks: {g: {type: gain, k: 2, in: {u: a, q: b}}}")
    assert graph(f"{ONES}  it: {{type: part.yaml, in: one}}").run(compiled=False)["it"].item() == 2
    (problem,) = refused(f"{ONES}  it: {{type: part.yaml, in: [one, one]}}")
    assert "it.g has no input 'q'" in problem.message


def test_a_covariance_may_be_given_by_its_standard_deviations(graph, refused):
    text = ONES + "  kf: {type: kalman, in: ten, A: [[1, 0], [0, 1]], process_noise: 0, sensor_noise: {std: %s}}"
    np.testing.assert_allclose(graph(text % "[2, 3]").run(compiled=False)["kf.P"][0], np.diag([4 / 5, 9 / 10]))
    assert "at least 0" in refused(text % "-2")[0].message


def test_a_model_files_known_inputs_are_checked(write, refused):
    write("model.yaml", "{dt: 1, state: [x], known: [d, e], modules: {only: {A: 1, E: [[1, 2, 3]]}}}")
    (problem,) = refused(ONES + "  kf: {type: kalman, in: one, model: model.yaml, process_noise: 1, sensor_noise: 1}")
    assert "only.E: has 1×3 values" in problem.message
