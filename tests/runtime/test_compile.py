import ast
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Output, load
from blockrun.runtime.engine import emit, native
from blockrun.runtime.engine.compiler import cache
from blockrun.runtime.engine.compiler.self_type import OPTIONS
from blockrun.runtime.engine.schedule import Schedule

LOOP = """
    rate: $rate
    duration: 1
    params: {rate: 100, k: 0.5, latency: 0, points: [0, 1], slow: 50}
    blocks:
      plant: {type: state_space, A: 0.9, B: 1, x0: 1, in: drive}
      table: {type: lookup, in: plant, points: $points, values: $points, rate: $slow}
      back:  {type: gain, k: -$k, in: table}
      drive: {type: actuator, in: back, latency: $latency}
"""


def compiled_parts(graph):
    parts = []
    graph.start(report=lambda what, *_: parts.append(what)).close()
    return parts


@pytest.fixture
def new_process(monkeypatch, tmp_path):
    """Calling it forgets what this process has compiled, and leaves only a cache folder that starts empty."""
    monkeypatch.setenv("BLOCKRUN_CACHE", str(tmp_path / "cache"))

    def forget():
        monkeypatch.setattr(cache, "_kernels", {})
        monkeypatch.setattr(native, "_engines", {})

    forget()
    return forget


def test_only_what_is_new_is_compiled(graph, new_process):
    assert "Lookup" in compiled_parts(graph(LOOP))
    for change in ({}, {"k": 2}, {"latency": 0.05}, {"points": [0, 1, 2, 5]}, {"rate": 200}, {"slow": 10}):
        new_process()
        assert compiled_parts(graph(LOOP, **change)) == [], change
    assert compiled_parts(graph(LOOP + "      extra: {type: gain, k: 2, in: back}")) == ["the tick"]


def test_a_global_that_shares_a_fields_name_compiles_nothing(monkeypatch):
    class One(Block):
        y = Output()

        def output(self):
            self.y = 1.0

    builder = Builder(rate=1)
    builder.add("one", One)
    compiled_parts(builder.build())
    for value in (builder, np.zeros(3)):
        monkeypatch.setitem(globals(), "y", value)
        assert compiled_parts(builder.build()) == []


OWN_BLOCK = """
    from blockrun.runtime import Block, Output
    {above}
    class {name}(Block):
        y = Output()
        def output(self):
            self.y = {value}
"""


def test_a_block_that_is_moved_or_renamed_compiles_nothing(write, new_process):
    parts = []
    for folder, name, above in (("one", "First", ""), ("two", "Second", "GAIN = 1; import math")):
        write(f"{folder}/{name}.py", OWN_BLOCK.format(above=above, name=name, value=7.25))
        path = write(f"{folder}/g.yaml", f"rate: 1\nblocks: {{b: {{type: '{name}.py:{name}'}}}}")
        parts.append(compiled_parts(load(path)))
        new_process()
    assert "First" in parts[0]
    assert parts[1] == []


@pytest.mark.filterwarnings("ignore:.*runs? as Python")
def test_the_reason_for_running_as_python_follows_the_line(write):
    path = write("g.yaml", "rate: 1\nblocks: {b: {type: 'b.py:B'}}")
    for above, line in (("", 6), ("\n\n", 8)):
        write("b.py", OWN_BLOCK.format(above=above, name="B", value="hasattr(self, 'y')"))
        with load(path).start() as simulation:
            assert f"b.py, line {line})" in simulation.in_python["b"]


def test_a_warm_start_imports_no_numba(write):
    path = write("g.yaml", LOOP)
    load(path).run()
    code = "import sys, blockrun; assert blockrun.load(sys.argv[1]).start().compiled and 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, path], check=True)


def test_the_compiler_imports_nothing_from_the_rest_of_the_engine():
    nodes = [
        node for path in Path(cache.__file__).parent.glob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    assert {node.level for node in nodes if isinstance(node, ast.ImportFrom)} == {0, 1, 3}


def test_an_update_by_a_named_result_means_what_it_does_in_numpy():
    class Updating(Block):
        y = Output(2, 2)

        def output(self):
            made = np.arange(4.0).reshape(2, 2) * 2
            view = made.T
            view += made
            fraction = 2 ** (int(self.tick) - 1)
            total = 0.0
            total += fraction
            self.y = made + total

    builder = Builder(rate=1, duration=1)
    builder.add("b", Updating)
    ran = builder.build().run()
    assert not ran.in_python
    assert ran["b"][0].tolist() == [[0.5, 6.5], [6.5, 12.5]]


def test_a_damaged_or_unwritable_cache_only_costs_time(graph, new_process, tmp_path, monkeypatch):
    expected = graph(LOOP).run()["plant"]
    for index, file in enumerate((tmp_path / "cache").iterdir()):
        data = file.read_bytes()
        file.write_bytes([b"", data[:100], data[:-9] + b"123456789"][index % 3])
    new_process()
    np.testing.assert_array_equal(graph(LOOP).run()["plant"], expected)
    monkeypatch.setenv("BLOCKRUN_CACHE", str(tmp_path / "graph.yaml" / "not a folder"))
    new_process()
    np.testing.assert_array_equal(graph(LOOP).run()["plant"], expected)


@pytest.mark.parametrize("name", ["get_host_cpu_name", "version"])
def test_another_processor_or_library_version_compiles_everything_again(graph, new_process, monkeypatch, name):
    text = "{rate: 1, blocks: {only: {type: step, at: 1}}}"
    first = compiled_parts(graph(text))
    new_process()
    monkeypatch.setattr(cache if name == "version" else llvm, name, lambda *_: "x86-64")
    afresh = cache.toolchain.__wrapped__
    for module in (cache, native):
        monkeypatch.setattr(module, "toolchain", afresh)
    assert compiled_parts(graph(text)) == first != []


def test_an_index_out_of_range_is_caught_only_inside_its_try():
    def picked(x, before, inside, after):
        total = x[before]
        try:
            total += x[inside]
        except Exception:
            total += 100
        return total + x[after]

    lean = numba.njit(**OPTIONS)(picked)
    called = numba.njit(lambda *given: lean(*given))
    x = np.array([1.0, 2.0])
    assert (called(x, 0, -1, 1), called(x, 0, 2, 1)) == (5, 103)
    for indices in ((2, 0, 0), (0, 0, -3)):
        with pytest.raises(IndexError):
            called(x, *indices)


def test_numbas_switch_turns_compiling_off(graph, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert not graph(LOOP).start().compiled


@pytest.mark.parametrize("by_table", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_random_graphs_match_a_plain_loop(seed, by_table, monkeypatch, new_process):
    monkeypatch.setattr(emit, "MOST_INLINED", 0 if by_table else 10**9)
    random, ticks = np.random.default_rng(seed), 30
    specs = [("ramp", [], 1, 0.0)]
    for i in range(1, 60):
        kind = random.choice(["gain", "sum", "delay"])
        reach = 60 if kind == "delay" else i
        specs.append(
            (kind, random.integers(reach, size=1 + (kind == "sum")), random.choice([1, 1, 2, 3]), random.normal())
        )

    values, held, expected = np.zeros((60, 5)), np.zeros((60, 5)), []
    for k in range(ticks):
        due = [(i, spec) for i, spec in enumerate(specs) if k % spec[2] == 0]
        for i, (kind, sources, _, gain) in due:
            u = values[sources]
            rules = {"ramp": lambda: np.arange(5) * k / 6, "gain": lambda: gain * u[0], "sum": lambda: u[0] - u[1]}  # noqa: B023
            values[i] = held[i] if kind == "delay" else rules[kind]()
        expected.append(values.copy())
        for i, (kind, sources, _, _) in due:
            held[i] = values[sources[0]] if kind == "delay" else 0

    builder = Builder(rate=6, duration=ticks / 6)
    for i in random.permutation(60):
        kind, sources, period, gain = specs[i]
        params = {
            "ramp": {"slope": range(5)},
            "gain": {"k": gain},
            "sum": {"signs": "+-"},
            "delay": {"initial": [0] * 5},
        }
        builder.add(f"b{i}", str(kind), [f"b{j}" for j in sources], rate=6 / period, **params[kind])
    builder.log(*(f"b{i}" for i in range(60)))
    for compiled in (True, False):
        result = builder.build().run(compiled=compiled)
        np.testing.assert_allclose(np.stack(list(result.values()), axis=1), expected, rtol=1e-12, atol=1e-12)


def test_a_long_series_of_one_kind_keeps_its_order():
    builder = Builder(rate=1, duration=2)
    last = builder.add("g0", "ramp", offset=1)
    for i in range(1, 201):
        last = builder.add(f"g{i}", "gain", last, k=1.01)
    np.testing.assert_allclose(builder.build().run()[last], [1.01**200, 2 * 1.01**200])


def test_repetition_stays_a_loop(write):
    path = write(
        "bank.yaml",
        """
        rate: 1
        params: {models: }
        blocks:
          y: {type: noise}
          kf: {type: kalman, in: y, each: {A: $models}, process_noise: 1, sensor_noise: 1}
          weights: {type: responsibility, in: {log_likelihood: kf.log_likelihood}}
          x: {type: blend, in: [weights, kf.x]}
        log: [x]
        """,
    )
    few, many = (len(Schedule(load(path, models=[0.5] * copies).plan).steps) for copies in (4, 64))
    assert few == many
