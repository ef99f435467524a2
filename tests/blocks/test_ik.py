"""`ik` against closed forms, MuJoCo's forward kinematics, and SciPy's bounded least squares."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

from blockrun.blocks.robots.bounded_step import bounded_step
from blockrun.runtime.robots import read_robot

PLANAR = """<mujoco><compiler angle="radian"/><default><geom size="0.02"/></default><worldbody>
<body><joint name="shoulder" range="-1 1"/><geom/><body pos="0.3 0 0"><joint name="elbow"/><geom/>
<site name="tip" pos="0.3 0 0"/><body><joint name="jaw"/><geom/></body></body></body></worldbody></mujoco>"""
ARM = """<mujoco><default><geom size="0.02"/><joint range="-150 150"/></default><worldbody>
<body name="upper"><joint axis="0 1 0"/><joint axis="1 0 0"/><joint axis="0 0 1"/><geom/>
<body name="fore" pos="0 0 -0.3"><joint axis="0 1 0"/><geom/>
<body name="hand" pos="0 0 -0.25"><joint axis="0 0 1"/><joint axis="0 1 0"/><joint axis="1 0 0"/><geom/>
</body></body></body></worldbody></mujoco>"""


@pytest.fixture
def planar(drive, write):
    """Drives the two links towards goals in their plane. Gives the outputs, and where y puts the tip."""

    def planar(goals, start=(0.2, 0.5), **params):
        goals = np.pad(np.array(goals, dtype=float), [(0, 0), (0, 1)])
        inputs = {"goal": goals, "initial": np.broadcast_to(start, (len(goals), 2))}
        got = drive("ik", inputs, **{"robot": write("planar.xml", PLANAR), "frame": "tip", "max_speed": 20} | params)
        angles = got["y"].cumsum(axis=1)
        return got | {"tip": 0.3 * np.column_stack([np.cos(angles).sum(axis=1), np.sin(angles).sum(axis=1)])}

    return planar


def posed(model, q):
    data = mujoco.MjData(model)
    data.qpos = q
    mujoco.mj_kinematics(model, data)
    return data


def test_it_finds_the_closed_form_on_the_branch_where_it_starts(planar):
    elbow = np.arccos((0.5**2 + 0.1**2) / 0.18 - 1)
    for side in (1, -1):
        got = planar([[0.5, 0.1]] * 15, start=(0, side * 0.5))
        assert_allclose(got["y"][-1], [np.arctan2(0.1, 0.5) - side * elbow / 2, side * elbow], atol=1e-8)
        assert not got["out_of_reach"].any()


def test_it_follows_a_moving_goal(planar):
    angle = np.linspace(0, 2 * np.pi, 100)
    goals = np.column_stack([0.5 + 0.05 * np.cos(angle), 0.1 + 0.05 * np.sin(angle)])
    got = planar(goals)
    assert_allclose(got["tip"][10:], goals[10:], atol=1e-5)
    assert got["reached"][10:].all()


def test_it_never_jumps_and_has_reached_only_when_y_is_there(planar):
    got = planar([[0.3, 0.3]] * 60 + [[0.5, -0.2]] * 5, max_speed=[1, 2])
    steps = np.abs(np.diff(got["y"], axis=0, prepend=[[0.2, 0.5]]))
    assert_allclose((steps / [0.01, 0.02]).max(axis=1)[[0, 30, 60]], 1)
    assert np.all(steps <= np.array([0.01, 0.02]) + 1e-12)
    assert got["reached"][[30, 59, 60]].tolist() == [0, 1, 0]
    assert got["error"][30] < 1e-6


@pytest.mark.parametrize("distance", [0.602, 0.7, 5])
def test_a_goal_too_far_is_flagged_and_pointed_at_without_chatter(planar, distance):
    got = planar([[0.8 * distance, 0.6 * distance]] * 100)
    assert_allclose(got["tip"][-1], [0.48, 0.36], atol=1e-4)
    assert got["error"][-1] == pytest.approx(distance - 0.6, abs=1e-6)
    assert np.abs(np.diff(got["y"][-10:], axis=0)).max() < 1e-4
    assert got["out_of_reach"][-40:].all()
    assert not got["reached"].any()


def test_a_straight_arm_bends_for_a_goal_on_its_own_line(planar):
    got = planar([[0.4, 0]] * 40, start=(0, 0))
    assert_allclose(got["tip"][-1], [0.4, 0], atol=1e-8)
    assert (got["reached"][-1], got["out_of_reach"][-1]) == (1, 0)


@pytest.mark.parametrize(("params", "limit"), [({}, 1), ({"max": [0.7, np.inf]}, 0.7), ({"max": 3}, 1)])
def test_at_a_limit_the_other_joint_does_what_it_can(planar, params, limit):
    got = planar([[-0.2, 0.55]] * 30, **params)
    way = np.array([-0.2, 0.55]) - 0.3 * np.array([np.cos(limit), np.sin(limit)])
    assert_allclose(got["y"][-1], [limit, np.arctan2(way[1], way[0]) - limit], atol=1e-5)
    assert got["y"][:, 0].max() <= limit
    assert got["out_of_reach"][-1]


def test_a_joint_that_starts_past_its_limit_comes_back_no_faster_than_max_speed(planar):
    got = planar([[0, 0.6]] * 25, start=(1.2, 0.5), max_speed=1)
    assert np.abs(np.diff(got["y"][:, 0], prepend=1.2)).max() <= 0.01 + 1e-12
    assert got["solution"][:, 0].max() <= 1


def test_a_mimic_joint_keeps_within_its_own_range(planar, write):
    tie = '<equality><joint joint1="jaw" joint2="elbow" polycoef="0 -2 0 0 0"/></equality></mujoco>'
    tied = PLANAR.replace('name="jaw"', 'name="jaw" range="-1.6 1"').replace("</mujoco>", tie)
    assert planar([[0.2, 0.1]] * 20, robot=write("tied.xml", tied))["y"][:, 1].max() == pytest.approx(0.8)


def test_it_waits_for_a_fresh_start_and_then_ignores_the_measurement(planar):
    start = [[0, 0]] * 2 + [[0.5, 1]] + [[-1, -1]] * 2
    got = planar([[0.4, 0.1]] * 5, start=start, max_speed=1, fresh={"initial": [[0, 0]] * 2 + [[1, 1]] * 3})
    assert_array_equal(got["y"][:2], 0)
    assert_allclose(got["y"][2:], [[0.5, 1]] * 3, atol=0.031)
    assert not got["out_of_reach"].any()


@pytest.mark.parametrize("sign", [1, -2])
def test_it_meets_a_whole_pose(drive, write, sign):
    model = mujoco.MjModel.from_xml_string(ARM)
    hand = posed(model, [0.5, -0.4, 0.3, 1.2, -0.8, 0.6, 0.4]).body("hand")
    goals = {"goal": hand.xpos.tolist(), "orientation": (sign * hand.xquat).tolist()}
    got = drive(
        "ik", {"initial": np.full((20, 7), 0.1)}, robot=write("arm.xml", ARM), frame="hand", max_speed=99, **goals
    )
    found = posed(model, got["y"][-1]).body("hand")
    assert_allclose([*found.xpos, *found.xmat], [*hand.xpos, *hand.xmat], atol=1e-7)


def test_it_points_an_upper_arm_and_a_forearm(drive, write):
    directions = np.array([[0.6, 0, -0.8], [2, 1, 2]])
    limbs = {"frame": ["upper", "fore"], "axis": [0, 0, -1], "direction": directions.ravel().tolist()}
    got = drive("ik", {"initial": np.zeros((30, 4))}, robot=write("arm.xml", ARM), max_speed=99, **limbs)
    data = posed(mujoco.MjModel.from_xml_string(ARM), [*got["y"][-1], 0, 0, 0])
    assert_allclose(data.body("fore").xpos, 0.3 * directions[0], atol=1e-7)
    assert_allclose(data.body("hand").xpos - data.body("fore").xpos, 0.25 * directions[1] / 3, atol=1e-7)


@pytest.mark.parametrize("free", [{"direction": [0, 0, 0]}, {"orientation": [0, 0, 0, 0]}])
def test_zeros_leave_the_orientation_free(planar, free):
    assert_allclose(planar([[0.5, 0.1]] * 5, **free)["y"], planar([[0.5, 0.1]] * 5)["y"], atol=1e-12)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"goal": None}, "nowhere to go"),
        ({"goal": [1, 2]}, "goal has 2 values for 1 frame"),
        ({"direction": [0, 0, 1], "orientation": [1, 0, 0, 0]}, "both"),
        ({"axis": [0, 0, 1]}, "no `direction`"),
        ({"direction": [0, 0, 1], "axis": [0, 0, 0]}, "not all 0"),
        ({"max_speed": None}, "no speed limit for shoulder"),
        ({"min": 2}, "leave shoulder no room"),
        ({"frame": "world"}, "none of the joints moves world"),
        ({"weight": [1, 2]}, "weight has 2 values"),
    ],
)
def test_a_mistake_is_explained(refusal, write, params, words):
    params = {"robot": write("planar.xml", PLANAR), "frame": "tip", "goal": [0.4, 0, 0], "max_speed": 1} | params
    assert words in refusal("ik", {"initial": [[0, 0]]}, **{key: each for key, each in params.items() if each})


def test_a_joint_that_it_does_not_move_is_where_it_is_measured(graph, write):
    write("planar.xml", PLANAR)
    text = """
    rate: 100 Hz
    blocks:
      q:   {type: step, at: 0.2 s, before: [0, 0.5, 0.2], after: [0, 0.5, 0.7], names: [jaw, elbow, shoulder]}
      ik:  {type: ik, in: {initial: q}, direction: [0, 1, 0], axis: [1, 0, 0], robot: planar.xml, frame: tip,
            joints: [elbow], max_speed: 20}
      tip: {type: kinematics, in: q, robot: planar.xml, frame: tip, joints: [elbow]}
    log: [ik, tip.position, tip.jacobian]
    """
    got = graph(text).run(0.4, compiled=False)
    assert_allclose(got["ik"][[19, -1], 0], np.pi / 2 - np.array([0.2, 0.7]), atol=1e-6)
    assert got["tip.position"][-1, 1] == pytest.approx(0.3 * (np.sin(0.7) + np.sin(1.2)))
    assert_allclose(got["tip.jacobian"][-1, :2, 0], [-0.3 * np.sin(1.2), 0.3 * np.cos(1.2)])


def test_it_keeps_within_a_calibrations_travel(planar, write):
    entry = '{"elbow": {"id": 1, "drive_mode": 0, "homing_offset": 0, "range_min": 100, "range_max": 1124}}'
    got = planar([[0.2, 0]] * 30, calibration=write("arm.json", entry))
    assert got["y"][-1, 1] == pytest.approx(np.pi / 4)


def test_a_bounded_step_is_scipys():
    rng = np.random.default_rng(0)
    for n in rng.integers(1, 9, 200):
        A, b, d = rng.normal(size=(n + 1, n)), 3 * rng.normal(size=n + 1), np.empty(n)
        low, high = -rng.random(n) * (rng.random(n) > 0.3), rng.random(n) + 0.01
        bounded_step(d, A.T @ A, A.T @ b, low, high, np.empty((n + 2, n)))
        assert_allclose(d, lsq_linear(A, b, (low, high), method="bvls", tol=1e-14).x, atol=1e-8)


@pytest.mark.verify
@pytest.mark.parametrize(
    ("file", "frame", "n"),
    [
        ("so_arm_description/urdf/so101.urdf", "gripper_frame_link", 5),
        ("panda_description/urdf/panda.urdf", "panda_hand", 7),
        ("ur_description/urdf/ur5_robot.urdf", "tool0", 6),
    ],
)
def test_a_real_arm_settles_for_any_goal_within_its_limits(drive, file, frame, n):
    robot = read_robot(f"package://example-robot-data/robots/{file}")
    low, high = np.transpose([joint.range for joint in robot.joints[:n]])
    rng = np.random.default_rng(0)
    goals = rng.normal(size=(40, 3)) * rng.choice([0.2, 0.5, 3], (40, 1))
    inputs = {"goal": goals.repeat(1000, axis=0), "initial": np.tile((low + high) / 2, (40_000, 1))}
    got = drive("ik", inputs, robot=robot.file, frame=frame, max_speed=2, compiled=True)
    assert np.all((low <= got["y"]) & (got["y"] <= high))
    assert np.abs(np.diff(got["y"], axis=0)).max() <= 0.02 + 1e-12
    # A joint that barely moves the frame may still be creeping to its best place, but none may chatter.
    assert np.abs(np.diff(got["y"].reshape(40, 1000, n)[:, -10:], 2, axis=1)).max() < 1e-5
    assert np.abs(got["error"][999::1000] - got["error"][998::1000]).max() < 1e-5
    assert_array_equal(got["reached"][999::1000] + got["out_of_reach"][999::1000], 1)
    for goal, y, error in zip(goals, got["y"][999::1000], got["error"][999::1000], strict=True):
        tip = posed(robot.skeleton, np.pad(y, (0, robot.skeleton.nq - n))).body(frame).xpos
        assert np.linalg.norm(tip - goal) == pytest.approx(error, abs=1e-9)
