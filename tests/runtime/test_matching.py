import pytest
from numpy.testing import assert_equal

from blockrun.runtime import Block, Builder, Elements, GraphError, Input, Output

JOINTS = ("hip", "knee", "ankle")


class Leg(Block):
    command = Input(3, default=0)
    measured = Input(3, default=0)
    gain = Input(3, default=0)
    extra = Input(3, 2, default=0, beside="command")
    y = Output(3)
    rows = Output(3, 2)

    def input_elements(self):
        return {
            "command": Elements(JOINTS, foreign=["elbow"], aliases={"hip_motor": "hip"}),
            "measured": Elements(JOINTS, among_others=True),
            "gain": Elements(JOINTS, spread=True),
        }

    def output(self):
        self.y = self.command + self.measured + self.gain
        self.rows = self.extra


class Doubled(Block):
    u = Input("n")
    y = Output("n")
    extra = Output("n", 2, beside="y")

    def output(self):
        self.y = self.u
        self.extra[:, 0] = 10 * self.u
        self.extra[:, 1] = 100 * self.u


def leg(port, names):
    """What a leg makes of the values 1, 2, ... under these names."""
    builder = Builder(rate=100)
    labels = {"names": names.split()} if isinstance(names, str) else {}
    builder.add("source", "constant", value=list(range(1, 1 + (len(names.split()) if labels else names))), **labels)
    builder.add("leg", Leg, {port: "source"})
    with builder.build().start(compiled=False) as simulation:
        simulation.step()
        return simulation["leg.y"]


@pytest.mark.parametrize(
    ("port", "names", "expected"),
    [
        ("command", "knee ankle hip", [3, 1, 2]),
        ("command", "knee ankle hip_motor", [3, 1, 2]),
        ("command", 3, [1, 2, 3]),
        ("command", "a b c", [1, 2, 3]),
        ("command", "hip b ankle", [1, 2, 3]),
        ("measured", "x ankle y knee hip", [5, 4, 2]),
        ("gain", 1, [1, 1, 1]),
    ],
)
def test_a_wire_is_matched_by_name_or_else_by_position(port, names, expected):
    assert_equal(leg(port, names), expected)


@pytest.mark.parametrize(
    ("port", "names", "message"),
    [
        ("command", "knee hip toe", "takes hip, knee, ankle by name, but source lacks ankle and has toe besides"),
        ("command", "hip knee elbow", "lacks ankle and has elbow besides"),
        ("command", "hip knee ankle toe", "source has toe besides"),
        ("command", "hip_motor knee ankle hip", "source has hip_motor besides"),
        ("measured", "x y hip knee", "source lacks ankle\\."),
        ("gain", "knee", "lacks hip, ankle"),
    ],
)
def test_names_that_cannot_be_matched_are_refused(port, names, message):
    with pytest.raises(GraphError, match=message) as caught:
        leg(port, names)
    assert len(caught.value.problems) == 1


def test_rows_beside_a_wire_follow_it_through_a_list_and_its_reordering():
    builder = Builder(rate=100, params={"k": 3})
    builder.add("a", "constant", value=[1, 2], names=["ankle", "hip"])
    builder.add("b", "constant", value=[0, "$k"], names=["other", "knee"])
    builder.add("first", Doubled, "a")
    builder.add("second", Doubled, "b")
    builder.add("leg", Leg, {"command": ["first", "second.y.knee"]})
    builder.add("plain", Leg, {"command": ["first", "b.y.knee"]})
    with builder.build().with_params(k=4).start(compiled=False) as simulation:
        simulation.step()
        assert_equal(simulation["leg.rows"], [[20, 200], [40, 400], [10, 100]])
        assert not simulation["plain.rows"].any()
