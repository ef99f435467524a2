import numpy as np
import pytest
from numpy.testing import assert_array_equal

from blockrun.runtime import Block, Fresh, Input, Output

U, V = np.random.default_rng(0).normal(size=(2, 20, 3))


def test_mux_joins_numbers_and_vectors(drive):
    assert_array_equal(drive("mux", {"u": [U, V[:, 0], V]})["y"], np.column_stack([U, V[:, 0], V]))


@pytest.mark.parametrize("elements", [[2, 0], [1], [0, 0, 1, 2]])
def test_select_by_number(drive, elements):
    assert_array_equal(drive("select", {"u": U}, elements=elements)["y"], U[:, elements])


def test_names_pass_through_mux_and_select(graph):
    result = graph("""
        version: 1
        rate: 10
        blocks:
          hip: {type: constant, value: 1}
          knee: {type: constant, value: 2}
          both: {type: mux, in: [hip, knee]}
          swapped: {type: select, in: both, elements: [knee, hip]}
    """).run(0.1, compiled=False)
    assert result["swapped"].tolist() == [[2, 1]]
    assert result["swapped.y.hip"].item() == 1


@pytest.mark.parametrize("element", [3, -1, "knee"])
def test_select_refuses_an_element_that_is_not_there(refusal, element):
    assert str(element) in refusal("select", {"u": U}, elements=[0, element])


def test_a_switch_passes_below_at_the_threshold(drive):
    control = np.tile([0, 0.5, 0.6, -1], 5)
    y = drive("switch", {"control": control, "above": U, "below": V}, threshold=0.5)["y"]
    assert_array_equal(y, np.where(control[:, None] > 0.5, U, V))


@pytest.mark.parametrize("initial", [7, [1, 2, 3]])
def test_delay(drive, initial):
    assert_array_equal(drive("delay", {"u": U}, initial=initial)["y"], [np.broadcast_to(initial, 3), *U[:-1]])


def test_a_slower_delay_lasts_one_of_its_own_periods(drive):
    y = drive("delay", {"u": np.arange(1, 9)}, rate=50)["y"]
    assert_array_equal(y, [0, 0, 1, 1, 3, 3, 5, 5])


class Flags(Block):
    u, y = Input(), Output()
    fresh = Fresh("u")

    def output(self):
        self.y = self.fresh


def test_freshness_takes_the_route_of_its_sample(bench):
    new = U > 0
    builder = (made := bench("delay", {"u": U}, fresh={"u": new})).builder
    builder.add("one", "constant", value=1)
    builder.add("joined", "mux", ["it", "one"])
    builder.add("picked", "select", "joined", elements=[3, 2, 0])
    builder.add("control", "constant", value=[1, 1, 0])
    builder.add("passed", "switch", ["control", "picked", "u_sampled"])
    builder.add("flags", Flags, "passed")
    simulation = builder.build().start(compiled=False)
    for k in range(len(U)):
        simulation["u_new"] = made.rows["u_new"][k]
        simulation.step()
        assert_array_equal(simulation["flags"], [1, k > 0 and new[k - 1, 2], new[k, 2]])
