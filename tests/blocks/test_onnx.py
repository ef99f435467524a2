import numpy as np
import onnx
import pytest
from networks import W, write_network, write_recurrent
from numpy.testing import assert_allclose, assert_array_equal

from blockrun import Fault, read_recording

X = np.random.default_rng(0).normal(size=(12, 3))
INPUTS = {"x": X, "gain": np.arange(12.0)}
LOOP = """
    rate: 100 Hz
    blocks:
      x: {type: noise, std: [1, 1, 1]}
      two: {type: constant, value: 2}
      net: {type: onnx, in: [x, two], file: net.onnx, recurrent: {h: next h}}
    """


@pytest.fixture
def recurrent(tmp_path):
    return {"file": write_recurrent(tmp_path / "net.onnx"), "recurrent": {"h": "next h"}}


def test_a_recurrent_network_follows_its_equations_and_starts_afresh_on_a_resume(drive, recurrent):
    on = np.arange(12) != 6
    found = drive("onnx", INPUTS, on=on, **recurrent)
    h = np.zeros(2)
    for k in np.flatnonzero(on):
        h = np.tanh(X[k] @ W + (0 if k == 7 else h))
        assert_allclose(found["y"][k], k * h, atol=1e-5)
        assert_allclose(found["next_h"][k], h, atol=1e-6)


def test_a_snapshot_holds_the_recurrent_state(bench, recurrent):
    made = bench("onnx", INPUTS, **recurrent)
    with made.graph.start() as simulation:
        made.play(simulation, 3)
        saved = simulation.snapshot()
        first = made.play(simulation)
        simulation.reset()
        simulation.restore(saved)
        assert_array_equal(made.play(simulation)["y"], first["y"])
        assert_array_equal(simulation["it"], first["y"][-1])  # the first output is not the one that goes back


def test_a_recording_keeps_the_file(graph, recurrent, tmp_path):
    graph(LOOP).run("0.1 s", log=tmp_path / "run.mcap", compiled=False)
    recurrent["file"].unlink()
    assert read_recording(tmp_path / "run.mcap").replay().same


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.verify)])
def test_whole_numbers_and_flags_are_converted(drive, tmp_path, compiled):
    text = """(int64[2] a, int32[2] b, bool[2] c) => (int64[2] output, int32[2] "7", bool[2] not_c) {
        output = Neg(a)  "7" = Neg(b)  not_c = Not(c) }"""
    inputs = {"a": [[2.9999, -4]], "b": [[1e30, -0.9]], "c": [[0, 0.2]]}
    found = drive("onnx", inputs, file=write_network(tmp_path / "n.onnx", text), compiled=compiled)
    assert {port: rows[0].tolist() for port, rows in found.items()} == {
        "output_": [-3, 4],
        "tensor_7": [1 - 2**31, 1],
        "not_c": [1, 0],
    }


def test_a_failure_in_a_run_gives_the_cause(drive, tmp_path):
    text = "(int64[1] i) => (float[1] y) { y = Gather(table, i) }"
    file = write_network(tmp_path / "n.onnx", text, table=np.ones(3, np.float32))
    with pytest.raises(Fault, match=r"it stopped the run at tick 1 .*onnxruntime failed: .*out of data bounds"):
        drive("onnx", {"i": [2, 3]}, file=file)


def test_a_long_cause_is_given_whole(drive, tmp_path):
    text = "(float[3] a) => (float[N] x) { m = Less(a, half)\n x = Compress(a, m) }"
    file = write_network(tmp_path / "n.onnx", text, half=np.array(0.5, np.float32))
    with pytest.raises(Fault, match=r"Message: The output .* computed output shape for .*\{2\}"):
        drive("onnx", {"a": [[-1, 3, -2]]}, file=file, compiled=False)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[1, 1, 1]", "[1, 1]", "net.onnx takes x (1×3 float32), but x is given 2 values"),
        (", recurrent: {h: next h}", "", "net.gain is not wired"),
        ("{h: next h}", "{h: next_g}", "has no output next_g. Did you mean"),
        ("{h: next h}", "{x: next h}", "the input x (1×3 float32) cannot take the output next h (1×2 float32)"),
        ("net.onnx", "graph.yaml", "cannot load graph.yaml"),
        ("net.onnx", "none.onnx", "none.onnx"),
    ],
)
@pytest.mark.usefixtures("recurrent")
def test_a_mistake_is_reported_once_at_load(refused, old, new, said):
    [problem] = refused(LOOP.replace(old, new) + "log: [net, net.y]")
    assert said in problem.message


def test_it_refuses_another_type_of_element(refusal, tmp_path):
    file = write_network(tmp_path / "n.onnx", "(float16[2] x) => (float16[2] y) { y = Neg(x) }")
    assert "x in n.onnx is a tensor(float16)" in refusal("onnx", {"x": X[:, :2]}, file=file)


def test_it_refuses_weights_that_a_recording_would_lack(refusal, recurrent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load("net.onnx"), "split.onnx", save_as_external_data=True, size_threshold=0, location="weights")
    assert "keeps its weights in another file" in refusal("onnx", INPUTS, file=tmp_path / "split.onnx")
