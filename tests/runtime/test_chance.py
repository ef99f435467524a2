"""However a block draws random numbers, the run's seed fixes them."""

import random

import numpy as np
import pytest

from blockrun.runtime.usercode import GlobalGenerators, import_file

GRAPH = "rate: 10\nduration: 1.1\nparams: {k: 1}\nblocks: {mine: {type: mine.py:Mine, k: $k}}"
BLOCK = """
    import random
    import numpy as np
    from numpy.random import normal
    from blockrun.runtime import Block, Output, Param
    rng, legacy, plain = np.random.default_rng(0), np.random.RandomState(), random.Random()
    IMPORTS

    class Noise:
        shared = np.random.default_rng()

        def sample(self):
            return np.random.normal() + self.shared.normal()

    class Mine(Block):
        y, k = Output(), Param()

        def setup(self):
            SETUP

        def reset(self):
            self.noise, self.own, self.bias = Noise(), np.random.default_rng(), random.Random().random()

        def output(self):
            self.y = DRAW
"""
DRAWS = [
    "np.random.normal()",
    "normal()",
    "random.gauss(0, 1)",
    "__import__('random').random()",
    "rng.normal()",
    "legacy.normal()",
    "plain.gauss(0, 1)",
    "self.noise.sample()",
    "self.own.normal()",
    "self.bias * self.t",
    "np.random.default_rng().normal()",
]


@pytest.fixture
def drawing(write, graph):
    def drawing(draw, setup="pass", imports=""):
        write("mine.py", BLOCK.replace("DRAW", draw).replace("SETUP", setup).replace("IMPORTS", imports))
        return graph(GRAPH)

    return drawing


def drawn(graph, seed, compiled=False, **options):
    return graph.run(seed=seed, compiled=compiled, **options)["mine"].tolist()


def stepped(simulation, ticks):
    values = []
    for _ in range(ticks):
        np.random.normal(), random.gauss(0, 1)  # the program's own draws
        simulation.step()
        values.append(simulation["mine"])
    return values


@pytest.mark.parametrize("draw", DRAWS)
def test_the_seed_fixes_a_draw_however_the_run_is_made(drawing, draw):
    graph = drawing(draw)
    first = drawn(graph, 1)
    assert len(set(first)) == 11
    assert drawn(graph, 2) != first
    assert drawn(graph, 1, changes={0.5: {"k": 2}}) == first
    with graph.start(seed=1, compiled=False) as one, graph.start(seed=1, compiled=False) as other:
        assert stepped(one, 3) == first[:3]
        snapshot = one.snapshot()
        assert stepped(other, 5) == first[:5]
        assert stepped(one, 8) == first[3:]
        one.restore(snapshot)
        assert stepped(one, 8) == first[3:]
        one.reset()
        assert stepped(one, 11) == first


@pytest.mark.filterwarnings("ignore:.*runs as Python")
@pytest.mark.parametrize("draw", ["np.random.normal()", "rng.normal()"])
def test_a_compiled_run_draws_the_same(drawing, draw):
    graph = drawing(draw)
    assert drawn(graph, 1, compiled=True) == drawn(graph, 1)


def test_a_scipy_distribution_follows_the_seed_through_a_change(drawing):
    graph = drawing("self.law.rvs()", "self.law = stats.norm(0, self.k)", "from scipy import stats")
    plain = np.array(drawn(graph, 1))
    np.testing.assert_allclose(drawn(graph, 1, changes={0.5: {"k": 2}}), plain * np.repeat([1, 2], [5, 6]))


def test_a_function_that_numba_compiled_follows_the_seed(drawing):
    graph = drawing("jitted()", imports="import numba; jitted = numba.njit(lambda: np.random.random())")
    assert drawn(graph, 1) == drawn(graph, 1) != drawn(graph, 2)


def test_the_programs_own_draws_go_on_as_if_there_had_been_no_run(drawing):
    graph = drawing("np.random.normal() + random.random()")
    np.random.seed(5)
    random.seed(5)
    drawn(graph, 1)
    assert (np.random.random(), random.random()) == (np.random.RandomState(5).random(), random.Random(5).random())
    assert np.random.default_rng().random() != np.random.default_rng().random()
    random.seed(5)
    assert random.Random().random() != random.Random(random.Random(5).getrandbits(128)).random()


@pytest.mark.parametrize("kind", [np.random.MT19937, np.random.PCG64])
def test_the_programs_spare_normal_number_outlasts_a_load_and_a_run(drawing, kind):
    before = np.random.get_bit_generator()
    np.random.set_bit_generator(kind(5))
    try:
        values = [np.random.normal()]  # NumPy makes them in pairs
        drawn(drawing("np.random.normal()"), 1)
        values += [np.random.normal(), np.random.normal()]
    finally:
        np.random.set_bit_generator(before)
    assert values == np.random.RandomState(kind(5)).normal(size=3).tolist()


@pytest.mark.parametrize("setup", ["self.b = normal()", "self.b = random.random()", "self.g = np.random.default_rng()"])
def test_a_draw_in_setup_is_refused(drawing, setup):
    with pytest.raises(ValueError, match=r"setup\(\) draws random numbers.*in reset\(\)"):
        drawing("0", setup)


@pytest.mark.parametrize(
    ("setup", "draw", "expected"),
    [
        ("self.g = np.random.default_rng(3)", "self.g.random()", np.random.default_rng(3).random(11)),
        ("np.random.seed(3); self.b = normal()", "self.b", [np.random.RandomState(3).normal()] * 11),
    ],
)
def test_a_setup_with_a_seed_of_its_own_keeps_it(drawing, setup, draw, expected):
    graph = drawing(draw, setup)
    assert drawn(graph, 1) == drawn(graph, 2) == list(expected)


@pytest.mark.parametrize(
    ("head", "value", "draws"),
    [
        ("import math; import numpy as np; K = {'a': np.ones(2)}", "math.sin(np.sum(K['a']))", False),
        ("import neighbour", "neighbour.steady()", False),
        ("import numpy as np", "np.random.normal()", True),
        ("from numpy.random import default_rng", "default_rng().normal()", True),
        ("from random import gauss", "gauss(0, 1)", True),
        ("import statistics", "statistics.NormalDist().samples(1)[0]", True),
        ("import random; noise = iter(random.random, None)", "next(noise)", True),
        ("def noise():\n    from random import gauss\n    return gauss(0, 1)", "noise()", True),
        ("", "eval('__import__(\"random\").random()')", True),
    ],
)
def test_generators_are_exchanged_only_for_a_block_that_may_draw(write, head, value, draws):
    write("neighbour.py", "def steady():\n    return 1.0")
    body = f"class Mine(Block):\n    y = Output()\n    def output(self):\n        self.y = {value}"
    module = import_file(write("mine.py", f"from blockrun.runtime import Block, Output\n{head}\n{body}"))
    assert bool(GlobalGenerators.for_blocks(0, [module.Mine])) == draws
