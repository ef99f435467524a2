import math
import sys

import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Fault, GraphError, Input, Output, Param, Scratch, State, load
from blockrun.runtime.netlist import registry

WAVE = np.sin(2 * np.pi * np.arange(20) / 20)
GRAPH = """
    rate: 20
    duration: 1
    blocks:
      wave: {type: sine, frequency: 1}
      mine: {type: mine.py:Mine, in: wave}
"""
HEAD = """
    import math
    from blockrun.runtime import Block, Input, Output
"""


def around(cls, amplitude=1, **params):
    builder = Builder(rate=20, duration=1)
    builder.add("mine", cls, builder.add("wave", "sine", frequency=1, amplitude=amplitude), **params)
    return builder.build()


def both_ways(graph):
    compiled, plain = graph.run(), graph.run(compiled=False)
    assert compiled.in_python == {}
    np.testing.assert_allclose(compiled["mine"], plain["mine"], rtol=1e-13, atol=1e-15)
    return compiled["mine"]


def test_a_block_beside_the_graph_compiles_with_its_plain_helpers(write, graph, monkeypatch):
    monkeypatch.delitem(sys.modules, "neighbour", raising=False)
    write("neighbour.py", "OFFSET = 3\ndef shifted(x):\n    return x + OFFSET\n")
    write(
        "mine.py",
        HEAD
        + """
    import neighbour

    def cube(x, power=3):
        return x**power

    class Mine(Block):
        u, y = Input(), Output()
        SCALE = 2.0

        def scaled(self, x, by=1.0):
            return self.SCALE * x * by

        def output(self):
            self.y = neighbour.shifted(self.scaled(cube(self.u), by=5.0))
    """,
    )
    np.testing.assert_allclose(both_ways(graph(GRAPH)), 10 * WAVE**3 + 3)


def test_an_edit_to_a_helper_or_a_constant_is_not_hidden_by_the_cache(write, graph):
    source = """
    K = {k}
    def helper(x):
        return K {sign} x
    class Mine(Block):
        u, y = Input(), Output()
        def output(self):
            self.y = helper(self.u)
    """
    for k, sign, expected in [(2, "+", 2 + WAVE), (3, "+", 3 + WAVE), (3, "-", 3 - WAVE), (2, "+", 2 + WAVE)]:
        write("mine.py", HEAD + source.format(k=k, sign=sign))
        np.testing.assert_allclose(graph(GRAPH).run()["mine"], expected)


def test_a_block_from_an_installed_package(tmp_path, write, graph, monkeypatch):
    write("site/acme-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    write("site/acme-1.dist-info/entry_points.txt", "[blockrun.blocks]\nacme_abs = acme_blocks:Abs\n")
    write(
        "site/acme_blocks.py",
        HEAD
        + "    class Abs(Block):\n        u, y = Input(), Output()\n        def output(self): self.y = abs(self.u)",
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    registry.installed_blocks.cache_clear()
    try:
        np.testing.assert_allclose(both_ways(graph(GRAPH.replace("mine.py:Mine", "acme_abs"))), abs(WAVE))
    finally:
        registry.installed_blocks.cache_clear()


def test_a_block_written_for_one_number_serves_a_vector_with_a_state_for_each():
    class Leaky(Block):
        u, y = Input(), Output()
        keep = Param()
        total = State()

        def output(self):
            self.y = self.total

        def update(self):
            self.total = self.keep * self.total + self.u

    expected = np.zeros((20, 2))
    for k in range(19):
        expected[k + 1] = [0.5, 1] * expected[k] + np.array([1, 2]) * WAVE[k]
    np.testing.assert_allclose(both_ways(around(Leaky, [1, 2], keep=[0.5, 1])), expected, atol=1e-14)


def test_numpy_style_and_every_kind_of_array_assignment():
    class Mine(Block):
        u, y = Input(2), Output(2)
        A = Param(2, 2)
        M, pair = Scratch(2, 2), Scratch(2)

        def output(self):
            self.M = self.A
            self.M = self.M.T  # overlaps its target
            self.pair = (1.0, 2.0)
            self.y = self.M @ self.u + self.pair
            self.pair = 0.5
            self.y += self.pair

    A = np.array([[1.0, 2], [3, 4]])
    np.testing.assert_allclose(both_ways(around(Mine, [1, 2], A=A)), np.outer(WAVE, [1, 2]) @ A + [1.5, 2.5])


def test_a_block_that_cannot_compile_runs_as_python_between_compiled_ones():
    from scipy.special import jv

    class Bessel(Block):
        u, y = Input(), Output()

        def output(self):
            self.y = jv(0, self.u)

    builder = Builder(rate=20, duration=1)
    builder.add("mine", Bessel, builder.add("wave", "sine", frequency=1))
    builder.add("after", "gain", "mine", k=2)
    result = builder.build().run()
    assert list(result.in_python) == ["mine"]
    assert "jv" in result.in_python["mine"]
    np.testing.assert_allclose(result["after"], 2 * jv(0, WAVE))


def test_a_slice_that_does_not_fit_is_a_fault_in_compiled_code():
    class Spill(Block):
        u, y = Input(), Output(3)
        source = State(9)

        def output(self):
            self.y[: self.tick] = self.source[: self.tick]

        def update(self):
            pass

    with pytest.raises(Fault, match=r"at tick 4 .*ValueError") as caught:
        around(Spill).run()
    assert caught.value.result.in_python == {}


def test_helpers_that_call_one_another_run_as_python():
    def even(n):
        return 1.0 if n == 0 else odd(n - 1)

    def odd(n):
        return 0.0 if n == 0 else even(n - 1)

    class Parity(Block):
        u, y = Input(), Output()

        def output(self):
            self.y = even(self.tick)

    result = around(Parity).run()
    assert "in a circle" in result.in_python["mine"]
    assert result["mine"].tolist() == [1, 0] * 10


def test_print_works(capsys):
    class Talker(Block):
        u = Input()

        def write(self):
            print(self.tick)

    assert "mine" in around(Talker).run().in_python
    assert capsys.readouterr().out.split() == [str(k) for k in range(20)]


@pytest.mark.parametrize("compiled", [True, False])
def test_an_index_out_of_range_is_a_fault_and_not_a_write_into_another_block(compiled):
    class Careless(Block):
        u, y = Input(), Output(3)

        def output(self):
            self.y[self.tick] = self.u

    with pytest.raises(Fault, match=r"mine stopped the run at tick 3 .*IndexError.*test_user_blocks.py, line \d+"):
        around(Careless).run(compiled=compiled)


@pytest.mark.parametrize("compiled", [True, False])
def test_output_may_not_change_state(compiled):
    class Impure(Block):
        u, y = Input(), Output()
        total = State()

        def output(self):
            self.total += self.u
            self.y = self.total

        def update(self):
            pass

    with pytest.raises(Fault, match=r"output\(\) may not write total.*update\(\)"):
        around(Impure).run(compiled=compiled)


def test_an_input_declared_without_feedthrough_cannot_be_read_early():
    class Dishonest(Block):
        u, y = Input(feedthrough=False), Output()

        def output(self):
            self.y = self.u

    with pytest.raises(Fault, match="cannot reach u"):
        around(Dishonest).run()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("class Mine(Block)\n        pass", r"SyntaxError.*line 3"),
        ("math.nothing", r"AttributeError.*mine.py, line 3"),
        ("class Mien(Block): pass", "Did you mean Mien"),
        ("class Mine(Block):\n        u, y = Input(), Output()", "never writes its output y"),
        ("class Mine(Block):\n        u, t = Input(), Input()", "'t', a name that every block has"),
        ("class Mine(Block):\n        u = Input(unit='deg')", "declare the unit rad"),
        ("class Mine(Block):\n        u = Input()\n        def setup(self): 1 / 0", r"ZeroDivision.*mine.py, line 5"),
    ],
)
def test_a_mistake_in_a_users_file_is_refused_at_load(write, body, expected):
    write("mine.py", f"{HEAD}    {body}\n")
    with pytest.raises(GraphError, match=rf"graph.yaml:5:\d+: .*{expected}"):
        load(write("graph.yaml", GRAPH))


def test_python_and_compiled_arithmetic_both_give_infinity_for_a_zero_divisor():
    class Inverse(Block):
        u, y = Input(), Output()

        def output(self):
            self.y = min(1 / self.u, math.pi)

    assert both_ways(around(Inverse))[0] == math.pi


def test_a_neighbour_is_that_of_the_files_own_folder_as_it_now_stands(write):
    source = """
    from tuning.gains import K
    class Mine(Block):
        u, y = Input(), Output()
        def output(self):
            self.y = K
    """
    for folder, k in [("a", 1), ("a", 2), ("b", 3), ("a", 2), ("a", 4), ("b", 5)]:
        write(f"{folder}/tuning/gains.py", f"K = {k}")
        write(f"{folder}/mine.py", HEAD + source)
        assert load(write(f"{folder}/graph.yaml", GRAPH)).run(compiled=False)["mine"][0] == k


def test_slices_that_overlap_compile_and_mean_what_they_do_in_numpy():
    def symmetrise(P):
        P += P.T

    class Mine(Block):
        u, y = Input(), Output(2, 2)
        line, P = State(4), State(2, 2)

        def output(self):
            self.y = self.P

        def update(self):
            self.line[1:] = self.line[:-1]
            self.line[0] = self.u
            self.line[1:] += self.line[:-1]
            self.P[0, 1] += self.line[3]
            symmetrise(self.P)

    assert both_ways(around(Mine)).any()


def test_a_list_from_setup_belongs_to_one_run_and_one_element():
    class Historian(Block):
        u, y = Input(), Output()

        def setup(self):
            self.seen = []

        def output(self):
            self.y = len(self.seen)

        def update(self):
            self.seen.append(self.u)

    graph = around(Historian, [1, 2])
    for _ in range(2):
        assert graph.run(compiled=False)["mine"][-1].tolist() == [19, 19]
    with graph.start(compiled=False) as simulation:
        simulation.advance(5)
        simulation.reset()
        simulation.step()
        assert simulation["mine"].tolist() == [0, 0]


def test_a_misspelt_update_or_state_is_pointed_out():
    class Idle(Block):
        u, y, total = Input(), Output(), State()

        def output(self):
            self.y = self.total

        def updaet(self):
            self.total += self.u

    class Astray(Idle):
        def update(self):
            self.totl = self.total + self.u

    with pytest.raises(GraphError, match=r"never advances its state total.*update\(self\)"):
        around(Idle)
    assert "assigns self.totl, which is not a State" in around(Astray).run().in_python["mine"]
