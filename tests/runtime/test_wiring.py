import numpy as np
import pytest

SOURCES = """
    rate: 10
    duration: 0.1
    blocks:
      one: {type: constant, value: 1}
      vec: {type: constant, value: [2, 3, 4], names: [a, b, c]}
      mat: {type: constant, value: [[5, 6], [7, 8]]}
      out: %s
"""


@pytest.mark.parametrize(
    ("entry", "value"),
    [
        ("{type: gain, k: 1, in: vec}", [2, 3, 4]),
        ("{type: gain, k: 1, in: [vec.y.b]}", 3),
        ("{type: gain, k: 1, in: {u: vec.y.2}}", 4),
        ("{type: gain, k: 1, in: mat.y.1}", [7, 8]),
        ("{type: gain, k: 1, in: mat.y.1.0}", 7),
        ("{type: gain, k: 1, in: {u: [vec, one]}}", [2, 3, 4, 1]),
        ("{type: sum, signs: '+-', in: [vec, one]}", [1, 2, 3]),
        ("{type: switch, in: [one, vec.y.a, vec.y.b]}", 2),
        ("{type: switch, in: {below: vec.y.a, control: one, above: vec.y.b}}", 3),
    ],
)
def test_ways_to_write_a_source(graph, entry, value):
    np.testing.assert_array_equal(graph(SOURCES % entry).run(compiled=False)["out"][0], value)


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("{type: gain, k: 1, in: vex}", "Did you mean vec?"),
        ("{type: gain, k: 1, in: vec.b}", "write vec.y.b"),
        ("{type: gain, k: 1, in: vec.y.d}", "Choose from a, b, c."),
        ("{type: gain, k: 1, in: vec.y.3}", "from 0 to 2"),
        ("{type: gain, k: 1, in: 3}", "`constant`"),
        ("{type: gain, k: 1, in: -vec}", "To negate"),
        ("{type: gain, k: 1, in: [vec, one]}", "has 1 input (u), but is given 2"),
        ("{type: gain, k: 1, in: {x: vec}}", "Did you mean u?"),
        ("{type: gain, k: 1, input: vec}", "Did you mean in?"),
        ("{type: gain, k: 1, u: vec}", "It is an input"),
        ("{type: gain, gain: 1, in: vec}", "Did you mean k?"),
        ("{type: gain, k:1, in: vec}", "space after the colon"),
        ("{type: gain, k: 1, in: vec, rates: 5}", "Did you mean rate?"),
        ("{type: gian, k: 1, in: vec}", "Did you mean gain?"),
        ("{typ: gain, k: 1, in: vec}", "Did you mean type?"),
        ("{type: nowhere.py:Spring}", "cannot read"),
        ("{type: rate_limit, max_rate: 1, initial: 0, in: [one, one]}", "Keep one"),
    ],
)
def test_one_slip_is_one_problem(refused, entry, says):
    (problem,) = refused(SOURCES % entry)
    assert problem.where.line == 7
    assert says in problem.message


def test_an_unwired_input_a_misspelt_port_and_a_misspelt_parameter_are_refused_together(refused):
    problems = refused("""
        rate: 100 Hz
        blocks:
          ref: {type: step, at: 0.1 s}
          held: {type: delay}
          pick: {type: switch, in: {control: ref, abve: ref, below: held}}
          wave: {type: sine, frequncy: 1 Hz}
    """)
    assert [(*problem.where[1:3], problem.message) for problem in problems] == [
        (4, 3, "held.u is not wired. Add `in: {u: SOURCE}`."),
        (5, 43, "pick has no input 'abve'. Did you mean above?"),
        (6, 22, "wave (sine) has no parameter 'frequncy'. Did you mean frequency?"),
    ]


def test_the_nearest_name_is_found_among_many(refused):
    blocks = ", ".join(f"joint_{i}_angle: {{type: constant, value: 0}}" for i in range(300))
    problems = refused(f"rate: 1\nblocks: {{{blocks}}}\nlog: [joint_123_angel, xjoint_77_angle]")
    assert [problem.message.split()[-1] for problem in problems] == ["joint_123_angle?", "joint_77_angle?"]
