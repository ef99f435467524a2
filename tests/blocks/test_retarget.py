"""`retarget` against SciPy's rotations, and MuJoCo's kinematics and distances."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

ARM = """<body name="{s}_upper" pos="0 {y} 0"><joint axis="0 1 0" range="-170 170"/>
<joint axis="1 0 0" range="-170 170"/><joint axis="0 0 1" range="-150 150"/><geom fromto="0 0 0 0 0 -.2"/>
<body name="{s}_fore" pos="0 0 -.3" euler="0 -90 0"><joint axis="0 {sign} 0" range="{range}"/>
<geom fromto="0 0 0 0 0 -.25"/><body name="{s}_hand" pos="0 0 -.25"><joint/>
<geom type="sphere"/></body></body></body>"""
# The elbows rest bent, and turn in opposite senses. The base is free, and is away from the origin.
ROBOT = f"""<mujoco><default><geom type="capsule" size=".03"/></default><worldbody>
<body pos="1 2 3" euler="0 0 70"><freejoint/><geom name="trunk" type="box" size=".08 .12 .4" pos="0 0 -.3"/>
{ARM.format(s="l", y=0.22, sign=1, range="-50 120")}{ARM.format(s="r", y=-0.22, sign=-1, range="-120 50")}
</body></worldbody></mujoco>"""
ARMS = {"left": ["l_upper", "l_fore", "l_hand"], "right": ["r_upper", "r_fore", "r_hand"]}
MODEL = mujoco.MjModel.from_xml_string(ROBOT)


@pytest.fixture
def follow(drive, write):
    def follow(angles, text=ROBOT, start=0, **params):
        inputs = {"angles": angles, "initial": np.zeros((len(angles), 8)) + start}
        return drive("retarget", inputs, robot=write("robot.xml", text), **ARMS | {"max_speed": 10} | params)

    return follow


def posed(q):
    data = mujoco.MjData(MODEL)
    data.qpos = [0, 0, 0, 1, 0, 0, 0, *q[:4], 0, *q[4:], 0]
    mujoco.mj_forward(MODEL, data)
    return data


def least_gap(q):
    """Between any two of the trunk and the forearms."""
    data = posed(q)
    return min(mujoco.mj_geomDistance(MODEL, data, a, b, 1, None) for a, b in [(0, 2), (0, 5), (2, 5)])


def test_the_limbs_point_as_the_persons_and_get_there_within_the_speed(follow):
    person = np.array([[0.9, 0.5, -0.4, 1.9], [0.4, -0.6, 0.7, 0.3]])
    got = follow(np.tile(person.ravel(), (20, 1)), posture=0)
    assert np.abs(np.diff(got["y"], axis=0)).max() == pytest.approx(0.1)
    data = posed(got["y"][-1])
    for arm, (side, links) in enumerate(zip((1, -1), ARMS.values(), strict=True)):
        *shoulder, elbow = person[arm]
        turn = Rotation.from_euler("XYZ", np.multiply(shoulder, [side, -1, side]))
        wanted = turn.apply([[0, 0, -1], [np.sin(elbow), 0, -np.cos(elbow)]])
        limbs = np.diff([data.body(link).xpos for link in links], axis=0) / [[0.3], [0.25]]
        miss = 2 * np.arcsin(np.linalg.norm(limbs - wanted, axis=1) / 2)
        assert miss.max() < np.radians(0.1)
        np.testing.assert_allclose(got["miss"][-1, 2 * arm : 2 * arm + 2], miss, atol=1e-6)


def test_arms_that_would_cross_the_trunk_or_each_other_keep_clear_and_come_back(follow):
    poses = [[-0.6, 0, 0, 0.3] * 2, [0, 1.2, -1.2, 1.4] * 2, [0.5, 0.2, 0, 1] * 2]
    angles = np.repeat(poses, 22, axis=0)
    got = follow(angles)
    gaps = [least_gap(q) for q in got["y"]]
    assert 0.01 <= min(gaps) < 0.021
    assert got["miss"][-1].max() < np.radians(3)
    assert min(map(least_gap, follow(angles[:12], clearance=0)["y"])) < -0.02


def test_a_link_with_only_visual_shapes_is_kept_clear(follow):
    unseen = ROBOT.replace('name="trunk"', 'name="trunk" contype="0" conaffinity="0"')
    assert min(map(least_gap, follow(np.tile([-0.6, 0, 0, 0.3] * 2, (14, 1)), unseen)["y"])) >= 0.01


def test_the_miss_is_true_if_a_joint_lies_between_a_limbs_ends(follow):
    text = ROBOT.replace('<joint axis="0 0 1" range', '<joint axis="0 0 1" pos=".04 0 0" range')
    text = text.replace('<joint axis="0 0 1"', '<geom size=".01" type="sphere"/><body><joint axis="0 0 1"')
    text = text.replace("</body></body></body>", "</body></body></body></body>")
    got = follow(np.tile([np.pi / 2, 0, 1, 1] * 2, (25, 1)), text, clearance=0, posture=0)
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    data.qpos[:11] = [0, 0, 0, 1, 0, 0, 0, *got["y"][-1, :4]]
    mujoco.mj_kinematics(model, data)
    x, y, z = data.body("l_fore").xpos - data.body("l_upper").xpos
    assert got["miss"][-1, 0] == pytest.approx(np.arctan2(np.hypot(x, z), y), abs=1e-6)
    assert got["miss"][-1, 0] < 0.01


@pytest.mark.parametrize("other", [1, -1])
def test_arms_that_swing_together_keep_to_the_momentum_and_opposed_ones_cancel(follow, other):
    angles = np.tile([0, 1, 0, np.pi / 2, 0, other, 0, np.pi / 2], (5, 1))
    q = follow(angles, clearance=0, max_speed=2, max_momentum=[np.inf, 0.5, np.inf], pivot=[0, 0, -5])["y"]
    centres = np.array([posed(each).xipos for each in q[:2]])
    momenta = MODEL.body_mass[:, None] * (centres[1] - centres[0]) / 0.01
    pitching = np.cross(centres[1] - [0, 0, -5], momenta).sum(axis=0)[1]
    if other > 0:
        assert abs(pitching) == pytest.approx(0.5, rel=0.02)
    else:
        assert np.abs(q[0]).max() > 0.005


def test_a_joint_slows_before_its_stop_with_the_time_constant_of_braking(follow):
    q = follow(np.tile([1.5, 0, 0, 1] * 2, (8, 1)), max=0.3, braking=0.1, clearance=0)["y"]
    np.testing.assert_allclose(0.3 - q[:, 1], 0.3 * 0.9 ** np.arange(1, 9))


@pytest.mark.parametrize("blocked", [False, True])
def test_an_arm_at_its_stop_goes_the_other_way_round_unless_something_is_in_the_way(follow, blocked):
    bar = '<geom type="sphere" pos=".35 .22 0"/><geom name="trunk"'
    text = ROBOT.replace('<geom name="trunk"', bar) if blocked else ROBOT
    angles = np.tile([0, -2.2, 0, 0.8, 0.1, 0, 0, 1], (90, 1))
    reach = np.tile([3, 0.2, 0.2, 3], 2)
    got = follow(angles, text, [-2.9, 0, 0, 0.7, 0, 0, 0, 0], min=-reach, max=reach, max_speed=20, iterations=2)
    left = np.degrees(got["miss"][:, 0])
    assert left[45] > 45
    assert left[-1] > 45 if blocked else left[-1] < 3
    assert np.abs(np.diff(got["y"], axis=0)).max() < 0.2 + 1e-9
    assert np.ptp(got["y"][30:, 4:], axis=0).max() < 0.02
    assert not blocked or np.ptp(got["y"][45:], axis=0).max() < 0.02


def test_the_directions_turn_with_a_measured_waist(graph, write):
    waist = '<body><joint name="waist" axis="1 1 0"/>'
    text = ROBOT.replace("<freejoint/>", waist).replace("</worldbody>", "</body></worldbody>")
    names = ["waist", *(f"joint{i}" for i in (1, 2, 3, 4))]
    arm = f"""
        rate: 10 Hz
        params: {{waist: 0}}
        blocks:
          person: {{type: constant, value: [0.9, 0.5, 0, 1]}}
          q:      {{type: constant, value: [$waist, 0, 0, 0, 0], names: {names}}}
          arm:    {{type: retarget, in: [person, q], robot: {write("robot.xml", text).name}, left: {ARMS["left"]},
                   joints: {names[1:]}, max_speed: 5, clearance: 0}}
        log: [arm]
    """
    upright, bent = (graph(arm, waist=angle).run(0.6, compiled=False)["arm"] for angle in (0, 0.7))
    assert np.abs(upright[-1]).max() > 0.5
    np.testing.assert_allclose(bent, upright, atol=1e-6)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({}, "has no arm"),
        ({"left": ["l_upper", "l_fore"]}, "left has 2 links"),
        ({"left": ["l_hand", "l_fore", "l_upper"]}, "in that order"),
        ({"left": ["l_upper", "l_fore", "l_fore"]}, "at one point"),
        ({"left": ARMS["left"], "right": ARMS["left"]}, "same elbow"),
        ({"left": ARMS["right"], "right": ARMS["left"]}, "Swap the arms"),
    ],
)
def test_links_that_make_no_arm_are_refused(refusal, write, params, words):
    inputs = {"angles": np.zeros((1, 8)), "initial": np.zeros((1, 8))}
    assert words in refusal("retarget", inputs, robot=write("robot.xml", ROBOT), max_speed=9, **params)
