"""The joint states and transforms of a recording, as an independent decoder reads them."""

from collections import defaultdict
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import RigidTransform, Rotation

from blockrun import load, read_recording
from blockrun.runtime.files import FileRef

MJCF = """
<mujoco><worldbody><body name="trunk" pos="0 0 1"><freejoint/><geom size="0.1"/>
  <body name="head" pos="0.2 0 0" euler="10 20 30"><geom size="0.05"/>
    <body name="eye/left" pos="0 0.2 0" euler="0 40 0">
      <joint name="ball" type="ball" pos="0.1 0 0"/><geom size="0.05"/></body></body>
  <body name="leg" pos="0 0 -0.3" euler="30 0 50"><geom size="0.05"/>
    <joint name="hip.y" axis="0 1 0" pos="0 0.1 0.2" ref="20"/><joint name="rail" type="slide" axis="1 0 1" ref="0.1"/>
  </body></body></worldbody></mujoco>"""
LINK = """<link name="{0}"><inertial><origin xyz="0.05 0 0"/><mass value="0.05"/>
<inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{0}" type="revolute"><parent link="{1}"/><child link="{0}"/><origin xyz="0.1 0 0"/><axis xyz="0 0 1"/>
<limit lower="-2" upper="2" effort="1" velocity="2"/>{2}</joint>"""
URDF = f"""<robot name="arm"><link name="base"/>{LINK.format("lift", "base", "")}{LINK.format("flex", "lift", "")}
{LINK.format("twin", "flex", '<mimic joint="flex" multiplier="-2" offset="0.1"/>')}</robot>"""


def decoded(path):
    topics = defaultdict(list)
    with open(path, "rb") as file:
        for each in make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages():
            topics[each.channel.topic].append(each.decoded_message)
    return topics


def in_world(topics, index):
    """Each frame's matrix, from the fixed transforms and one message of the moving ones."""
    tree = {each.child_frame_id: each for each in topics["/tf_static"][0].transforms + topics["/tf"][index].transforms}

    def place(name):
        if name == "world":
            return RigidTransform.identity()
        p, q = tree[name].transform.translation, tree[name].transform.rotation
        own = RigidTransform.from_components([p.x, p.y, p.z], Rotation.from_quat([q.x, q.y, q.z, q.w]))
        return place(tree[name].header.frame_id) * own

    return {name: place(name).as_matrix() for name in tree}


def test_every_kind_of_joint_puts_its_link_where_mujoco_does(graph, write, tmp_path):
    write("robot.xml", MJCF)
    body = "{type: mujoco, file: robot.xml, v0: [1, 0, 5, 1, 2, 3, 3, -2, 1, 2, 0.5]}"
    loaded = graph(f"{{rate: 250 Hz, duration: 1.1 s, log: [body.position.rail], blocks: {{body: {body}}}}}")
    loaded.run(log=tmp_path / "run.mcap", compiled=False)
    recording = read_recording(tmp_path / "run.mcap")
    topics = decoded(tmp_path / "run.mcap")
    assert sorted(topics) == ["/events", "/joint_states", "/signals", "/tf", "/tf_static"]
    assert len(topics["/tf"]) == len(topics["/joint_states"]) == 92  # every third tick
    state = topics["/joint_states"][-1]
    assert (state.header.stamp.sec, state.header.stamp.nanosec, state.name) == (1, 92_000_000, ["hip.y", "rail"])
    for port in ("position", "velocity", "effort"):
        assert_array_equal(getattr(state, port), recording[f"body.{port}"][273, -2:])
    model = mujoco.MjModel.from_xml_string(MJCF)
    data = mujoco.MjData(model)
    data.qpos = recording["body.position"][273]
    mujoco.mj_kinematics(model, data)
    frames = in_world(topics, -1)
    assert sorted(frames) == ["eye/left", "head", "leg", "trunk"]
    for name, matrix in frames.items():
        body = data.body(name)
        assert_allclose(matrix[:3], np.column_stack([body.xmat.reshape(3, 3), body.xpos]), atol=1e-12)
    assert recording.replay().same


def test_servos_on_one_file_are_one_robot_unless_they_share_a_joint(graph, write, tmp_path):
    write("arm.urdf", URDF)
    text = """
    rate: 50 Hz
    blocks:
      a: {type: constant, value: [0.3]}
      b: {type: constant, value: [0.5]}
      upper: {type: servos, in: {q: a, v: a}, robot: arm.urdf, joints: [lift]}
      lower: {type: servos, in: {q: b, v: a}, robot: arm.urdf, joints: [flex]}
      leader: {type: servos, in: {q: b, v: b}, robot: arm.urdf, joints: [lift]}
    """
    graph(text).run(0.1, log=tmp_path / "run.mcap", compiled=False, realtime=True)
    topics = decoded(tmp_path / "run.mcap")
    state = topics["/upper/joint_states"][-1]
    assert (state.name, state.position) == (["lift", "flex"], [0.3, 0.5])
    assert topics["/leader/joint_states"][-1].name == ["lift"]
    described = ElementTree.fromstring(topics["/upper/robot_description"][0].data)
    assert [link.get("name") for link in described.iter("link")] == ["base", "lift", "flex", "twin"]
    headings = {name: np.arctan2(matrix[1, 0], matrix[0, 0]) for name, matrix in in_world(topics, -1).items()}
    expected = {"upper/flex": 0.8, "upper/twin": 0.8 - 1 + 0.1, "leader/flex": 0.5}
    assert {name: headings[name] for name in expected} == pytest.approx(expected)


@pytest.mark.verify
@pytest.mark.parametrize(
    ("name", "base"), [("so_arm_description/urdf/so101.urdf", "fixed"), ("go2_description/urdf/go2.urdf", "free")]
)
def test_real_robots_agree_with_pinocchio(write, tmp_path, name, base):
    pin = pytest.importorskip("pinocchio")
    file = f"package://example-robot-data/robots/{name}"
    text = f"{{rate: 100 Hz, duration: 1 s, blocks: {{body: {{type: mujoco, file: '{file}', base: {base}}}}}}}"
    load(write("fall.yaml", text)).run(log=tmp_path / "run.mcap")
    topics = decoded(tmp_path / "run.mcap")
    path = str(FileRef(tmp_path, file).path)
    model = pin.buildModelFromXML(topics["/robot_description"][0].data)
    assert model == pin.buildModelFromUrdf(path)
    data = model.createData()
    state = topics["/joint_states"][-1]
    positions = dict(zip(state.name, state.position, strict=True))
    assert max(map(abs, state.position)) > 0.3
    pin.framesForwardKinematics(model, data, np.array([positions[joint] for joint in model.names[1:]]))
    links = {frame.name: data.oMf[i].homogeneous for i, frame in enumerate(model.frames) if frame.type == pin.BODY}
    frames = in_world(topics, -1)
    assert frames.keys() == links.keys()
    root = frames[next(iter(links))]
    for link, matrix in links.items():
        assert_allclose(frames[link], root @ matrix, atol=1e-9)
