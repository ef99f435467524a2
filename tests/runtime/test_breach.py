"""A meter says when its bound broke, however the rows are handed to it."""

import numpy as np
import pytest

from blockrun.runtime.engine import play_back
from blockrun.runtime.plan import Breach, Meter

ROWS = np.zeros((100, 2))
ROWS[:12], ROWS[30, 0], ROWS[61, 1], ROWS[70, 0] = 0.5, 2, -3, 9


@pytest.mark.parametrize("stretch", [1, 7, 100])
@pytest.mark.parametrize(
    ("spec", "breach"),
    [
        ("peak: x, below: 10", None),
        ("peak: x, below: 3", Breach(61, 1)),
        ("peak: x, below: 1, from: 0.31 s", Breach(61, 1)),
        ("peak: x, below: 1, from: 5 s", None),
        ("peak: x, above: 4, to: 0.5 s", Breach(49)),
        ("mean: x, below: 0", Breach(99)),
        ("settling_time: x, within: 0.1, below: 0.1 s", Breach(9, 0)),
        ("settling_time: x, within: 0.1, below: 0.4 s", Breach(61, 1)),
        ("settling_time: x, within: 0.1, below: 0.8 s", None),
    ],
)
def test_the_tick_and_the_element_that_broke_a_bound(graph, spec, breach, stretch):
    made = graph(f"{{rate: 100, blocks: {{x: {{type: constant, value: [0, 0]}}}}, metrics: {{m: {{{spec}}}}}}}")
    meter = Meter(made.plan.metrics[0])
    stretches = [(tick, ROWS[tick : tick + stretch]) for tick in range(0, 100, stretch)]
    play_back(made.plan, [meter], stretches, 100)
    assert meter.breach == breach
