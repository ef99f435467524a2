"""Recognition, retargeting and balance on generated movements."""

import numpy as np
import pytest
from experiments import made_movements, retargeting

from blockrun.runtime import Builder, load
from blockrun.runtime.robots import read_robot

pytestmark = pytest.mark.verify

BAXTER = retargeting.Arms(
    "baxter_description/urdf/baxter.urdf", "{side}_lower_shoulder {side}_lower_elbow {side}_lower_forearm"
)
ROMEO = retargeting.Arms(
    "romeo_description/urdf/romeo_small.urdf", "{S}ShoulderYawLink {S}ElbowYawLink {S}WristYawLink"
)


def test_taught_rhythms_are_named_and_others_are_not():
    for condition, (right, wrong, untaught) in made_movements.table([100, 101]).items():
        assert right > (60 if "0.15" in condition else 90), condition
        assert max(wrong, untaught) < 1, condition


@pytest.mark.parametrize("seed", range(100, 112))
def test_no_flailing_topples_the_g1(seed, tmp_path):
    assert np.degrees(retargeting.flail(seed, tmp_path)) < 5


def test_the_g1_stands_through_the_figure_8s():
    assert load(retargeting.IMITATE, file=retargeting.FIGURE_8).run(28).metrics["peak_pitch"] < np.radians(2)


def hold(arms, angles, **start):
    """A graph that takes both arms to the same angles. Joints that are not in `start` start at zero."""
    joints = [joint for joint in read_robot(arms.file).joints if not joint.mimic]
    builder = Builder(rate=100, duration=3)
    builder.add("person", "constant", value=angles * 2)
    names = [joint.name for joint in joints]
    builder.add("first", "constant", value=[start.get(name, 0) for name in names], names=names)
    builder.add("arms", "retarget", ["person", "first"], robot=arms.file, left=arms.of("left"), right=arms.of("right"))
    builder.log("arms", "arms.miss")
    return builder.build()


def test_baxters_coarse_shoulders_do_not_jam_it_and_are_noted():
    graph = hold(BAXTER, [0.8, 0.5, 0, 0.8])
    assert np.degrees(graph.run()["arms.miss"][-1]).max() < 10
    assert any("left_upper_shoulder with left_upper_elbow" in note for note in graph.notes)


def test_romeo_lowers_an_arm_that_its_shoulders_stop_holds_overhead():
    graph = hold(ROMEO, [0.26, 0, 0, 0.35], LShoulderPitch=-1.09, LShoulderYaw=1.13, LElbowRoll=0.23)
    miss = np.degrees(graph.run()["arms.miss"])
    assert miss[45].max() > 60
    assert miss[-1].max() < 10


@pytest.mark.parametrize(
    ("robot", "angles", "links"),
    [
        ("G1", [0, 0.9, -0.9, 1.2], {"left_rubber_hand", "right_rubber_hand"}),
        ("Talos", [-0.2, 0, 0, 0], {"arm_left_7_link", "leg_left_3_link"}),
    ],
)
def test_hands_are_kept_clear_with_no_collision_shape_or_from_a_start_in_the_thigh(robot, angles, links):
    arms = retargeting.ROBOTS[robot]
    last = hold(arms, angles).run().to_pandas().iloc[-1]
    pose = {name.removeprefix("arms.y."): value for name, value in last.items() if name.startswith("arms.y.")}
    assert retargeting.gap(arms, pose, links) > 0.009
