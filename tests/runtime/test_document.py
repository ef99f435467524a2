import math

import pytest

from blockrun.runtime import GraphError, load
from blockrun.runtime.document.yaml_reader import read_text
from blockrun.runtime.errors import Problems, Where

GRAPH = "# 5 µs\nrate: 10 Hz\nduration: 1 s\nblocks:\n  c: {type: constant, value: 180°}\n"


def read(text):
    return read_text(text.encode(), Where("file.yaml", 1, 1), Problems())


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("010", 10),
        ("0o10", 8),
        ("0x10", 16),
        ("-.inf", -math.inf),
        ("on", "on"),
        ("no", "no"),
        ("1:30", "1:30"),
        ("2020-01-01", "2020-01-01"),
        ("true", True),
        ("~", None),
        ("'1'", "1"),
        ("!!str 1", "1"),
    ],
)
def test_scalars_follow_yaml_1_2(text, value):
    found = read(f"key: {text}").value["key"].value
    assert (found, type(found)) == (value, type(value))


def test_keys_and_values_know_their_places():
    node = read("a:\n  b: [1,\n      2]").value["a"].value["b"]
    assert [str(node.key), str(node.value[1].where)] == ["file.yaml:2:3", "file.yaml:3:7"]


def test_a_merge_yields_to_own_keys_and_earlier_merges():
    merged = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}").value["c"].value
    assert {key: node.value for key, node in merged.items()} == {"x": 3, "y": 1, "z": 2}


def test_a_repeated_key_is_refused_along_with_other_mistakes(refused):
    problems = refused(GRAPH + "  c: {type: step, at: 1}\nseed: -1\n")
    assert [problem.where[1:3] for problem in problems] == [(6, 3), (7, 7)]
    assert "twice, here and on line 5" in problems[0].message


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("", 1, "expected a mapping"),
        ("version: 2\nrate: 1", 1, "upgrade blockrun"),
        ("rate: 1\nblocks:\n\ta: {}", 3, "spaces, not tabs"),
        ("```yaml\nrate: 1\n```", 1, "Remove the ``` lines"),
        ("rate:\N{NO-BREAK SPACE}1\nseed: 1", 2, "no-break space"),
        ("blocks:\n  a: {in: x[0]}", 2, "without brackets"),
        ("rate: !!python/object/apply:print [1]", 1, "not supported"),
        ("rate: 1\nblocks: &a [*a]", 2, "no finished &a"),
        ("rate: 1\n---\nrate: 2", 3, "second document"),
        ("inputs: [u]\noutputs: {y: u}", 1, "is a subgraph, but a graph is expected"),
        ("dt: 1\nstate: [x]\nmodules: {}", 1, "is a model file"),
        ("rate: 1", 1, "no blocks"),
        ("blocks: {c: {type: constant, value: 1}}", 1, "no rate"),
        ("rate: 1\nblock: {c: {type: constant, value: 1}}\nlog: [c]", 2, "Did you mean blocks?"),
        ("rate: 1\nblocks: [{c: {type: constant, value: 1}}]\nlog: [c]", 2, "found a list"),
    ],
)
def test_a_file_that_is_wrong_as_a_whole_is_one_problem(refused, text, line, says):
    (problem,) = refused(text)
    assert problem.where.line == line
    assert says in problem.message


@pytest.mark.parametrize(
    "data",
    [
        GRAPH.replace("\n", "\r\n").encode(),
        GRAPH.encode("utf-8-sig"),
        GRAPH.encode("utf-16"),
        f"---\n{GRAPH}...\n".encode(),
        GRAPH.rstrip().encode(),
    ],
)
def test_files_as_editors_save_them(tmp_path, data):
    (tmp_path / "graph.yaml").write_bytes(data)
    assert load(tmp_path / "graph.yaml").run(compiled=False)["c"][0] == math.pi


def test_another_encoding_is_refused_by_name(tmp_path):
    (tmp_path / "graph.yaml").write_bytes(GRAPH.encode("cp1252"))
    with pytest.raises(GraphError, match="UTF-8"):
        load(tmp_path / "graph.yaml")


def test_an_edit_shows_on_the_next_load(graph):
    assert [graph(GRAPH.replace("10 Hz", rate)).plan.rate for rate in ("10 Hz", "20 Hz")] == [10, 20]
