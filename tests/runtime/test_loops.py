import itertools

import numpy as np
import pytest

THROUGH_AND_INTEGRAL = """
    inputs: [u]
    outputs: {a: u, b: integral}
    blocks:
      integral: {type: integrator, in: u}
"""
SAME_IN_ONE_BLOCK = """
    from blockrun.runtime import Block, Input, Output, State

    class Both(Block):
        u = Input()
        a, b = Output(), Output(needs=())
        x = State()

        def output(self):
            self.a, self.b = self.u, self.x

        def update(self):
            self.x += self.dt * self.u
"""
FEEDBACK = """
    rate: 10
    duration: 0.3
    blocks:
      one: {type: constant, value: 1}
      err: {type: sum, signs: "+-", in: [one, both.%s]}
      both: {%s, in: err}
"""


@pytest.fixture(
    params=[
        ("type: both.yaml", "a", "b"),
        ("type: both.py:Both", "a", "b"),
        ("type: state_space, A: 1, B: 0.1, C: 0, D: 1", "y", "x"),
    ]
)
def both(request, write):
    """An entry, its output a = u, and its output b = integral(u)."""
    write("both.yaml", THROUGH_AND_INTEGRAL)
    write("both.py", SAME_IN_ONE_BLOCK)
    return request.param


def test_feedback_from_the_port_with_state_runs(graph, both):
    entry, through, integral = both
    result = graph(FEEDBACK % (integral, entry)).run(compiled=False)
    np.testing.assert_allclose(result[f"both.{integral}"].ravel(), [0, 0.1, 0.19])
    np.testing.assert_allclose(result[f"both.{through}"].ravel(), [1, 0.9, 0.81])


def test_feedback_from_the_port_that_feeds_through_is_refused(refused, both):
    entry, through, _ = both
    (problem,) = refused(FEEDBACK % (through, entry))
    assert problem.message.startswith("algebraic loop")


def test_only_the_cycle_is_listed_port_by_port(refused, tmp_path):
    (problem,) = refused("""
        rate: 10
        blocks:
          before: {type: constant, value: 1}
          err: {type: sum, in: [before, move]}
          move: {type: gain, k: 2, in: err}
          after: {type: gain, k: 2, in: move}
    """)
    assert problem.message.replace(str(tmp_path / "graph.yaml"), "").splitlines()[1:] == [
        "     err.y",
        "  -> move.u  wire, :5:32",
        "  -> move.y  feedthrough, :5:3",
        "  -> err.u  wire, :4:33",
        "  -> err.y  feedthrough, :4:3",
        "Put a `delay` block in the loop, or feed back an output that comes from a state.",
    ]


def test_a_loop_of_nothing_but_ports_is_refused(refused, write):
    write("both.yaml", THROUGH_AND_INTEGRAL)
    (problem,) = refused("rate: 1\nblocks: {both: {type: both.yaml, in: both.a}}")
    assert "only pass one another on" in problem.message


def test_each_loop_is_reported_and_a_long_one_is_cut_short(refused):
    ring = "".join(f"  g{i}: {{type: gain, k: 1, in: g{(i - 1) % 100}}}\n" for i in range(100))
    short, long = refused(f"rate: 1\nblocks:\n  own: {{type: gain, k: 1, in: own}}\n{ring}")
    assert "own.u" in short.message
    assert "... 70 more blocks" in long.message


def test_latency_decides_whether_an_actuator_closes_a_loop(graph, refused):
    text = "rate: 10\nparams: {lag: 0}\nblocks: {a: {type: actuator, in: a, latency: $lag, initial: 2}}"
    assert graph(text, lag=0.1).run(0.2, compiled=False)["a"].tolist() == [2, 2]
    assert "algebraic loop" in refused(text)[0].message


def test_the_order_of_the_blocks_changes_nothing(graph):
    blocks = [
        "c: {type: constant, value: 0.1}",
        "y: {type: sum, signs: '++', in: [c, decayed]}",
        "decayed: {type: gain, k: 0.9, in: last}",
        "last: {type: delay, in: y}",
    ]
    for ordered in itertools.permutations(blocks):
        result = graph(f"rate: 1\nduration: 3\nblocks: {{{', '.join(ordered)}}}").run(compiled=False)
        np.testing.assert_allclose(result["y"], [0.1, 0.19, 0.271])
