"""`kinematics` against MuJoCo on a small tree, and against Pinocchio on public robots."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from blockrun import Builder, GraphError
from blockrun.runtime.robots import read_robot

# Two branches, two joints on one link, anchors off the origin, a welded link, and a chain of mimics.
TREE = """<mujoco><compiler angle="radian"/><option gravity="1 -2 -9"/>
<default><geom size="0.05" pos="0.1 0.02 -0.03"/></default><worldbody>
<body name="trunk" pos="0.1 0 0.5" euler="0.1 0.2 0.3">{base}<geom/>
  <body name="arm" pos="0 0.2 0" euler="1 0 0.4"><geom/>
    <joint name="swing" axis="0 1 1" pos="0.05 0 0.1" ref="0.3"/><joint name="reach" type="slide" axis="1 0 0.5"/>
    <body name="welded" pos="0.3 0 0" euler="0 0.7 0"><geom/>
      <body name="finger" pos="0.1 0.1 0"><joint name="curl" axis="1 0 0" ref="-0.2"/><geom/>
        <body name="nail" pos="0 0.1 0"><joint name="claw" type="slide" axis="0 1 0"/><geom/>
          <site name="tip" pos="0.02 0.03 0.04" euler="0.5 0.6 0.7"/></body></body></body></body>
  <body name="leg" pos="0 -0.2 0"><joint name="hip/pitch" axis="0 1 0"/><geom/></body>
</body></worldbody>
<equality><joint joint1="curl" joint2="swing" polycoef="0.1 -1.5 0 0 0"/>
<joint joint1="claw" joint2="curl" polycoef="0 0.2 0 0 0"/></equality></mujoco>"""
TIES = np.array([[1, 0, 0], [0, 1, 0], [-1.5, 0, 0], [-0.3, 0, 0], [0, 0, 1]])
Q = np.random.default_rng(0).uniform(-3, 3, (5, 3))


@pytest.fixture
def tree(write):
    return write("tree.xml", TREE.format(base=""))


def by_mujoco(q, payload=0.0):
    """The position, rotation and Jacobian of the tip and of the leg, and the gravity torque."""
    model = mujoco.MjModel.from_xml_string(TREE.format(base=""))
    data = mujoco.MjData(model)
    curl = -0.2 + 0.1 - 1.5 * (q[0] - 0.3)
    data.qpos = q[0], q[1], curl, 0.2 * (curl + 0.2), q[2]
    mujoco.mj_forward(model, data)
    J = np.zeros((12, 5))
    mujoco.mj_jacSite(model, data, J[:3], J[3:6], model.site("tip").id)
    mujoco.mj_jacBody(model, data, J[6:9], J[9:], model.body("leg").id)
    position = np.concatenate([data.site("tip").xpos, data.body("leg").xpos])
    rotation = np.reshape([data.site("tip").xmat, data.body("leg").xmat], (2, 3, 3))
    return position, rotation, J @ TIES, (data.qfrc_bias - payload * model.opt.gravity @ J[:3]) @ TIES


def matrices(quaternions):
    return Rotation.from_quat(np.reshape(quaternions, (-1, 4)), scalar_first=True).as_matrix()


def test_it_agrees_with_mujoco(drive, tree):
    got = drive("kinematics", {"q": Q}, robot=tree, frame=["tip", "leg"], payload=[0.7, 0])
    got["orientation"] = [matrices(each) for each in got["orientation"]]
    for k, q in enumerate(Q):
        for port, expected in zip(got, by_mujoco(q, 0.7), strict=True):
            assert_allclose(got[port][k], expected, atol=1e-12, err_msg=port)


def test_joints_that_are_not_listed_rest_at_the_files_zero(drive, tree):
    got = drive("kinematics", {"q": Q[:, [2, 1]]}, robot=tree, frame="tip", joints=["hip/pitch", "reach"])
    position, _, J, gravity = by_mujoco([0.3, *Q[-1, 1:]])
    assert_allclose(got["position"][-1], position[:3], atol=1e-12)
    assert_allclose(got["jacobian"][-1], J[:6, [2, 1]], atol=1e-12)
    assert_allclose(got["gravity"][-1], gravity[[2, 1]], atol=1e-12)


def test_gravity_leaves_out_what_the_file_compensates(drive, write):
    text = TREE.format(base="").replace('"welded"', '"welded" gravcomp="1"').replace('"leg"', '"leg" gravcomp="0.4"')
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    data.qpos[2:4] = -0.1, 0.02  # where the ties put them
    mujoco.mj_forward(model, data)
    got = drive("kinematics", {"q": [[0.3, 0, 0]]}, robot=write("light.xml", text), frame="tip")
    assert_allclose(got["gravity"][0], (data.qfrc_bias - data.qfrc_gravcomp) @ TIES, atol=1e-12)


def test_a_free_base_gives_its_own_axes_and_takes_gravity_in_them(drive, write):
    trunk = Rotation.from_euler("XYZ", [0.1, 0.2, 0.3])
    down = trunk.inv().apply([1, -2, -9]) / np.sqrt(86)
    free = write("free.xml", TREE.format(base="<freejoint/>"))
    got = drive("kinematics", {"q": Q}, robot=free, frame="tip", down=down.tolist())
    position, _, _, gravity = by_mujoco(Q[-1])
    assert_allclose(trunk.apply(got["position"][-1]), position[:3] - [0.1, 0, 0.5], atol=1e-12)
    assert_allclose(got["gravity"][-1], gravity, atol=1e-12)


def wired(tree, names, unit=None):
    builder = Builder(rate=100)
    source = builder.add("q", "constant", value=list(range(len(names))), names=names, **{"unit": unit} if unit else {})
    builder.add("it", "kinematics", source, robot=tree, frame="tip")
    return builder.build()


def test_its_joints_are_picked_from_the_wire_by_name(tree):
    with wired(tree, ["curl", "hip_pitch", "other", "swing", "reach"]).start(compiled=False) as simulation:
        simulation.step()
        _, _, _, gravity = by_mujoco([3, 4, 1])
        assert_allclose([simulation[f"it.gravity.{name}"] for name in ("swing", "reach", "hip_pitch")], gravity)


def test_a_wire_of_other_joints_or_of_speeds_is_refused(tree):
    with pytest.raises(GraphError, match="lacks reach"):
        wired(tree, ["swing", "curl", "hip_pitch"])
    with pytest.raises(GraphError, match="takes rad for swing, but is given rad/s"):
        wired(tree, ["swing", "reach", "hip_pitch"], "rad/s")


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"frame": "tipp"}, "Did you mean tip?"),
        ({"frame": ["tip", "tip"]}, "named twice"),
        ({"joints": ["swing", "curl", "reach"]}, "curl mimics swing"),
        ({"joints": ["swing", "swing", "reach"]}, "named twice"),
        ({"joints": ["swng"]}, "Did you mean swing?"),
        ({"joints": ["swing"]}, "takes 1 joint (swing), but is given 3 values"),
        ({"payload": [1, 2]}, "2 masses"),
    ],
)
def test_a_mistake_is_explained(refusal, tree, params, words):
    assert words in refusal("kinematics", {"q": Q}, **{"robot": tree, "frame": "tip"} | params)


def test_a_ball_joint_is_refused_with_the_cure(refusal, write):
    robot = write("ball.xml", TREE.format(base='<joint name="waist" type="ball"/>'))
    assert "waist is a ball joint" in refusal("kinematics", {"q": Q}, robot=robot, frame="tip")


@pytest.mark.verify
@pytest.mark.parametrize(
    ("file", "frame"),
    [
        ("so_arm_description/urdf/so101.urdf", "gripper_frame_link"),
        ("panda_description/urdf/panda.urdf", "panda_rightfinger"),
        ("ur_description/urdf/ur5_robot.urdf", "tool0"),
        ("go2_description/urdf/go2.urdf", "RL_foot"),
        ("g1_description/urdf/g1_29dof_rev_1_0.urdf", "left_wrist_yaw_link"),
    ],
)
def test_it_agrees_with_pinocchio(drive, file, frame):
    pin = pytest.importorskip("pinocchio")
    robot = read_robot(f"package://example-robot-data/robots/{file}")
    model = pin.buildModelFromUrdf(str(robot.file))
    data = model.createData()
    names = [joint.name for joint in robot.joints if not joint.mimic]
    ties = np.zeros((model.nv, len(names)))
    for joint in robot.joints:
        leader, multiplier, _ = joint.mimic or (joint.name, 1, 0)
        ties[model.joints[model.getJointId(joint.name)].idx_v, names.index(leader)] = multiplier
    rows = np.random.default_rng(0).uniform(-3, 3, (20, len(names)))
    got = drive("kinematics", {"q": rows}, robot=robot.file, frame=frame, compiled=True)
    for k, q in enumerate(rows @ ties.T):
        J = pin.computeFrameJacobian(model, data, q, model.getFrameId(frame), pin.LOCAL_WORLD_ALIGNED)
        pin.framesForwardKinematics(model, data, q)
        pose = data.oMf[model.getFrameId(frame)]
        assert_allclose(got["position"][k], pose.translation, atol=1e-9)
        assert_allclose(matrices(got["orientation"][k])[0], pose.rotation, atol=1e-9)
        assert_allclose(got["jacobian"][k], J @ ties, atol=1e-9)
        assert_allclose(got["gravity"][k], pin.computeGeneralizedGravity(model, data, q) @ ties, atol=1e-8)
