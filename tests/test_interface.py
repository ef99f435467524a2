"""What `import blockrun` gives."""

import math
import pickle
import pydoc
import subprocess
import sys
import warnings

import pytest

import blockrun
from blockrun import runtime
from blockrun.runtime.authoring import declaration
from blockrun.runtime.engine.compiler.fingerprint import fingerprint


def test_importing_it_imports_nothing_heavy():
    program = "import sys, blockrun; assert blockrun.__version__; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in modules if name.startswith(("numpy", "blockrun."))] == []


def test_loading_a_file_again_needs_no_scipy_until_its_numbers_change(tmp_path):
    path = tmp_path / "lag.yaml"
    program = """if True:
        import sys, blockrun
        last = blockrun.load(sys.argv[1]).run(2, compiled=False)["lag"][-1]
        print(f"{last:.12f}", *{"networkx", "scipy"}.intersection(sys.modules))"""
    for pole, imported in ((1, ["scipy"]), (1, []), (2, ["scipy"])):
        lag = f"type: transfer_function, in: one, num: {pole}, den: [1, {pole}], continuous: true"
        path.write_text(f"{{rate: 1, log: [lag], blocks: {{one: {{type: constant, value: 1}}, lag: {{{lag}}}}}}}")
        said = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True).stdout
        assert said.split() == [f"{1 - math.exp(-pole):.12f}", *imported]


def test_it_offers_the_runtime_and_the_tools():
    namespace = {}
    exec("from blockrun import *", namespace)
    tools = "sweep identify linearize train report report_sweep report_recording save_models save_learned"
    assert all(callable(namespace[name]) for name in tools.split())
    assert all(namespace[name] is getattr(runtime, name) for name in runtime.__all__)
    assert set(dir(blockrun)) == namespace.keys() - {"__builtins__"}
    assert "class Builder" in pydoc.render_doc(blockrun, renderer=pydoc.plaintext)
    with pytest.raises(AttributeError, match="lod"):
        blockrun.lod  # noqa: B018


def test_its_functions_and_classes_pickle():
    offered = [value for name in blockrun.__all__ if callable(value := getattr(blockrun, name))]
    assert pickle.loads(pickle.dumps(offered)) == offered


def test_one_base_catches_bad_input_and_faults(graph):
    with pytest.raises(blockrun.BlockrunError) as no_file:
        blockrun.read_recording("missing.mcap")
    with pytest.raises(blockrun.BlockrunError) as bad_graph:
        graph("{rate: 10, blocks: {one: {type: nothing}}}")
    with pytest.raises(blockrun.BlockrunError) as fault:
        graph(
            "{rate: 10, duration: 1, blocks: {a: {type: constant, value: 1e200}, b: {type: product, in: [a, a]}}}"
        ).run(compiled=False)
    caught = [each.value for each in (no_file, bad_graph, fault)]
    assert list(map(type, caught)) == [blockrun.Invalid, blockrun.GraphError, blockrun.Fault]
    assert all(map(isinstance, caught, [ValueError, ValueError, RuntimeError]))


class Turn(blockrun.Block):
    """Its fields share their names with functions of the package."""

    load = blockrun.Input(2)
    y = blockrun.Output(2)
    report = blockrun.Param(2, 2, default=[[0, -1], [1, 0]])

    def output(self):
        if self.tick == 3:
            raise blockrun.Fault("turned too often")
        blockrun.linalg.matvec(self.y, self.report, self.load)


@pytest.fixture
def untouched(monkeypatch):
    """The package as it is before any of its names has been used."""
    for name in set(blockrun.__all__) - {"drivers"}:
        monkeypatch.delitem(vars(blockrun), name, raising=False)


def test_a_kernel_is_the_same_whichever_names_have_been_used(untouched):
    before = fingerprint(Turn.output, Turn)
    assert before.exact
    assert all(getattr(blockrun, name) for name in blockrun.__all__)
    assert fingerprint(Turn.output, Turn) == before
    assert "Graph" not in declaration(Turn).mentioned


def test_a_block_that_names_the_package_compiles(untouched):
    builder = blockrun.Builder(rate=10, duration=1)
    builder.add("x", "input", initial=[1.0, 2.0])
    builder.add("turn", Turn, "x")
    with warnings.catch_warnings(action="error"), pytest.raises(blockrun.Fault, match="turned too often") as fault:
        builder.build().run()  # warns of a block that runs as Python
    assert fault.value.result["turn"].tolist() == [[-2, 1]] * 3
