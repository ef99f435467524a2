"""What the live page lets a param become: saved params must start, and tuned ones must be told as they were."""

import asyncio
import random
import shlex
from pathlib import Path

import pytest

from blockrun.runtime import Fault, Invalid, load
from blockrun.runtime.document.node import param_nodes
from blockrun.tools.cli import options
from blockrun.tools.live.controls import farthest, parse_entry, set_option, slider_step
from blockrun.tools.live.trial import Trial
from blockrun.tools.params_file import plain

ARM = Path(__file__).parents[2] / "graphs" / "arm.yaml"
OWN = """
from pathlib import Path

from blockrun.runtime import Block, Fault, Input, Output


class Guard(Block):
    u = Input()

    def check(self):
        if self.u > 3:
            raise Fault("too much")


class Sender(Block):
    u = Input()

    def write(self):
        Path(__file__).with_name("sent").touch()


class Opener(Block):
    y = Output()

    def reset(self):
        Path(__file__).with_name("opened").touch()

    def output(self):
        self.y = 0.0


class Careless(Block):
    u = Input()
    y = Output()

    def output(self):
        Path(__file__).with_name("leaked").touch()
        self.y = self.u
"""


def check(plan, in_python=(), **params):
    Trial(plan, in_python).check(plan.with_params(param_nodes(params)))


@pytest.mark.parametrize("rig", ["sim", "feetech"])
def test_a_pose_past_a_joints_limit_is_refused_also_on_devices(rig):
    plan = load(ARM, rig=rig).plan
    check(plan, pose=["-45 deg"] * 5 + ["-10 deg"])
    with pytest.raises(Invalid, match=r"would start arm\.gripper at -12\.0 deg, outside its range of -10\.0 to 100\.0"):
        check(plan, pose=["0 deg"] * 5 + ["-12 deg"])
    with pytest.raises(Invalid, match=r"would not start.* elbow_flex is at 120\.0 deg"):
        check(plan, pose=["0 deg", "0 deg", "120 deg", "0 deg", "0 deg", "0 deg"])


def test_a_device_keeps_its_own_limits_where_sim_has_wider_ones(write):
    write("subgraphs/arm_body.yaml", (ARM.parent / "subgraphs/arm_body.yaml").read_text())
    path = write("arm.yaml", ARM.read_text().replace("<<: *joints}", "<<: *joints, max: 60 deg}"))
    with pytest.raises(Invalid, match=r"shoulder_pan at 70\.0 deg, outside its range of -110\.0 to 60\.0"):
        check(load(path, rig="feetech").plan, pose=["70 deg"] * 6)


def test_a_joint_that_began_within_its_margin_may_stay_there():
    plan = load(ARM, pose=["0 deg"] * 5 + ["-12 deg"]).plan
    check(plan, swing=["5 deg"] * 6)
    with pytest.raises(Invalid, match="gripper"):
        check(plan, pose=["0 deg"] * 5 + ["-12.5 deg"])


def test_the_arm_starts_from_both_ends_of_its_ranges():
    tunable = load(ARM).plan.tunable
    for end in ("low", "high"):
        params = {name: [f"{getattr(each, end)} rad"] * 6 for name, each in tunable.items()}
        assert load(ARM, **params).run("50 ms", compiled=False).ticks == 5


def test_a_trial_heeds_a_users_check_and_reaches_nothing_outside(graph, write, tmp_path):
    write("own.py", OWN)
    text = """
    rate: 10 Hz
    params: {k: 1}
    blocks:
      goal:     {type: constant, value: $k}
      guard:    {type: "own.py:Guard", in: goal}
      sender:   {type: "own.py:Sender", in: goal}
      opener:   {type: "own.py:Opener"}
      careless: {type: "own.py:Careless", in: goal}
    """
    plan, in_python = graph(text).plan, ["guard", "careless"]
    check(plan, in_python, k=3)
    with pytest.raises(Invalid, match="too much"):
        check(plan, in_python, k=4)
    assert not {"sent", "opened", "leaked"} & {path.name for path in tmp_path.iterdir()}
    with pytest.raises(Fault, match="too much"):
        graph(text, k=4).run("0.1 s", compiled=False)


def reach(end, present, step, allowed):
    async def starts(value):
        return allowed(value)

    return asyncio.run(farthest(end, present, step, starts))


def test_a_slider_ends_within_a_step_of_any_limit():
    chance = random.Random(0)
    for _ in range(200):
        size = 10 ** chance.uniform(-9, 9)
        low, least, present, most, high = sorted(chance.uniform(-size, size) for _ in range(5))
        step, allowed = slider_step(low, high), lambda value, least=least, most=most: least <= value <= most
        assert 100 <= (high - low) / step < 1000
        assert least <= reach(low, present, step, allowed) <= least + step
        assert most - step <= reach(high, present, step, allowed) <= most


def test_a_slider_keeps_its_round_and_whole_numbers():
    assert reach(-1.0, 1.0, 0.1, lambda value: value > 0) == 0.1
    assert reach(0.0, 5.0, 0.1, lambda value: value >= 1 and value.is_integer()) == 1
    assert reach(0.0, 5.0, 0.1, lambda value: True) == 0


def test_both_ends_of_a_range_can_be_entered_as_they_are_shown(graph):
    text = "{rate: 1 Hz, params: {a: 2 rad}, tunable: {a: [%s rad, 170 deg]}, blocks: {c: {type: constant, value: $a}}}"
    for low in (0.1, 0.3, 0.5, 0.7, 1):
        tunable = graph(text % low).plan.tunable["a"]
        assert parse_entry(tunable, str(tunable.in_unit(tunable.low))).value.endswith(" deg")
    with pytest.raises(Invalid, match=r"to 170 deg, found 170\.0000001 deg"):
        parse_entry(tunable, "170.0000001")


@pytest.mark.parametrize("value", [20, 1.23456e-7, "-90 deg", ["0 deg", 1.5], "+-", "a: b", "it's", "true", True, "5"])
def test_a_tuned_value_is_printed_as_set_reads_it(value):
    option, text = shlex.split(set_option("k", value))
    assert plain(options.assignments(option, [text])["k"]) == value
