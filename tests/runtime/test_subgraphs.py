import numpy as np
import pytest

from blockrun.runtime import GraphError, load

AFFINE = """
    inputs: [u]
    outputs: {y: total, scaled: scale}
    params: {k: , b: 0}
    blocks:
      scale: {type: gain, k: $k, in: u}
      offset: {type: constant, value: $b}
      total: {type: sum, in: [scale, offset]}
"""
TWICE = """
    inputs: [u]
    outputs: {y: second}
    params: {k: 2, minus: -$k}
    blocks:
      first: {type: affine.yaml, in: u, k: $k}
      second: {type: affine.yaml, in: first, k: $minus, b: 1}
"""
GRAPH = """
    rate: 10
    duration: 0.4
    blocks:
      time: {type: ramp, slope: 10}
      three: {type: constant, value: 3}
      pair: {type: constant, value: [10, 20]}
      s: %s
    log: [%s]
"""
BANK = "{type: parts/affine.yaml, in: three, each: {k: {low: 1, high: 2}, b: [5, 6]}%s}"


@pytest.fixture(autouse=True)
def parts(write):
    write("parts/affine.yaml", AFFINE)
    write("parts/twice.yaml", TWICE)


@pytest.mark.parametrize(
    ("entry", "source", "value"),
    [
        ("{type: parts/affine.yaml, in: three, k: 2, b: 1}", "s", 7),
        ("{type: parts/affine.yaml, in: {u: [three, pair]}, k: 2}", "s.scaled.1", 20),
        ("{type: parts/twice.yaml, in: three, k: 3}", "s", -26),
        ("{type: parts/twice.yaml, in: three}", "s.first.scale", 6),
        ("{type: gain, in: three, each: {k: [1, 2, 4]}}", "s", [3, 6, 12]),
        ("{type: gain, in: pair, each: {k: [1, 2]}}", "s", [[10, 20], [20, 40]]),
        ("{type: gain, in: pair, each: {k: [1, 2]}}", "s.y.1.0", 20),
        ("{type: gain, k: 2, each: {in: [three, pair.y.0]}}", "s", [6, 20]),
        ("{type: gain, split: {u: pair}, each: {k: [1, 2]}}", "s", [10, 40]),
        ("{type: parts/affine.yaml, split: {u: pair}, each: {k: [1, 2, 3]}, only: [2, 0]}", "s", [30, 20]),
        ("{in: three, each: {type: [delay, mux]}}", "s.1", [3]),
        (BANK % "", "s", [8, 12]),
        (BANK % "", "s.scaled", [3, 6]),
        (BANK % "", "s.high", 12),
        (BANK % "", "s.y.high", 12),
        (BANK % "", "s.low.offset", 5),
        (BANK % "", "s.offset", [5, 6]),
        (BANK % ", only: high", "s", [12]),
    ],
)
def test_what_a_subgraph_or_its_copies_give(graph, entry, source, value):
    assert graph(GRAPH % (entry, source)).run(compiled=False)[source][0].tolist() == value


def test_blocks_get_dotted_names(graph):
    blocks = graph(GRAPH % ("{type: parts/twice.yaml, in: three, each: {k: {a: 1}}}", "")).plan.blocks
    assert [block.name for block in blocks][3:5] == ["s.a.first.scale", "s.a.first.offset"]


def test_a_subgraphs_rate_goes_to_the_blocks_inside(graph):
    result = graph(GRAPH % ("{type: parts/twice.yaml, in: time, k: 1, rate: 5}", "s")).run(compiled=False)
    np.testing.assert_allclose(result["s"], [1, 1, -1, -1])


def test_a_copy_waits_only_for_the_row_it_takes(graph):
    entry = """{type: gain, k: 2, each: {in: [three, next.y.0]}}
      next: {type: gain, each: {k: [1, 5]}, split: {u: s}}"""
    assert graph(GRAPH % (entry, "next")).run(compiled=False)["next"][0].tolist() == [6, 60]


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("{type: parts/affine.yaml, in: three}", "needs the param k"),
        ("{type: parts/affine.yaml, in: three, kk: 1}", "Did you mean k?"),
        ("{type: parts/affine.yaml, in: three, k: $gain}", "no param gain"),
        ("{type: parts/affine.yaml, in: three, k: fast}", "expected a number"),
        ("{type: parts/affine.yaml, k: 1}", "s.u is not wired"),
        ("{type: parts/affine.yaml, k: 1, in: pair.y.5}", "no element 5"),
        ("{type: parts/nothing.yaml, in: three}", "cannot read"),
        ("{type: graph.yaml}", "is a graph, but a subgraph is expected"),
        ("{type: parts/affine.yaml, split: {u: pair}, each: {k: [1, 2, 3]}}", "cannot split 2 values among 3"),
        ("{type: parts/affine.yaml, in: three, each: {k: [1, 2], b: [1]}}", "Give one for each"),
        ("{type: parts/affine.yaml, in: three, each: {k: {a: 1, b: 2}, b: {b: 1, a: 2}}}", "in that order"),
        ("{type: gain, in: three, each: {k: []}}", "nothing to repeat"),
        ("{type: gain, in: three, k: 1, each: {k: [1]}}", "both here and under `each`"),
        ("{type: gain, in: three, k: 1, only: a}", "Add `each`"),
        (BANK % ", only: hihg", "Did you mean high?"),
        (BANK % ", split: {u: pair}", "both `in` and `split`"),
    ],
)
def test_a_wrong_use_is_one_problem_at_that_use(refused, tmp_path, entry, says):
    (problem,) = refused(GRAPH % (entry, "s"))
    assert problem.where[:2] == (str(tmp_path / "graph.yaml"), 7)
    assert says in problem.message


def test_mistakes_inside_64_copies_are_each_reported_once(write, tmp_path, monkeypatch):
    write(
        "parts/wrong.yaml",
        """
        inputs: [u]
        outputs: {y: nothing}
        params: {k: 1}
        blocks:
          a: {type: gain, kk: $k, in: u}
          b: {type: saturation, min: 1, max: 0, in: u}
          c: {type: gain, k: [1, 2, 3], in: u}
          d: {type: gain, k: 1, in: d}
          e: {type: delay}
        """,
    )
    write("graph.yaml", GRAPH % (f"{{type: parts/wrong.yaml, in: pair, each: {{k: {list(range(64))}}}}}", "s"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GraphError) as caught:
        load("graph.yaml")
    problems = caught.value.problems
    assert [problem.where[:2] for problem in problems] == [("parts/wrong.yaml", line) for line in (2, 5, 6, 7, 8, 9)]
    assert all("63 more like it" in problem.message for problem in problems[1:])


def test_a_param_may_not_hide_behind_a_key_of_the_entry(refused, write):
    write("slow.yaml", "params: {rate: 1}\nblocks: {c: {type: constant, value: $rate}}")
    (problem,) = refused(GRAPH % ("{type: slow.yaml, rate: 5}", ""))
    assert "cannot be named rate" in problem.message
