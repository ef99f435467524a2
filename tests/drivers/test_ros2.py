"""ROS 2 topics on loopback. The peer's bytes are made and read by mcap-ros2-support, from ROS's own definitions."""

import math
import os
import socket
import sys
import time

import pytest
from cyclonedds.core import Policy, Qos
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from endpoints import beside, changes_of
from mcap_ros2._dynamic import generate_dynamic, serialize_dynamic

import blockrun
from blockrun.drivers.outside import dds, ros2_types
from blockrun.drivers.outside.ros2_messages import VectorLayout, components
from blockrun.runtime.netlist import BadMessage

DOMAIN = 87
PREFIX = f"blockrun_test_{os.getpid()}"
PARTS = {
    "std_msgs/Header": "builtin_interfaces/Time stamp\nstring frame_id",
    "geometry_msgs/Vector3": "float64 x\nfloat64 y\nfloat64 z",
    "geometry_msgs/Quaternion": "float64 x\nfloat64 y\nfloat64 z\nfloat64 w",
    "std_msgs/MultiArrayLayout": "std_msgs/MultiArrayDimension[] dim\nuint32 data_offset",
    "std_msgs/MultiArrayDimension": "string label\nuint32 size\nuint32 stride",
}
DEFINITIONS = {
    "sensor_msgs/JointState": "std_msgs/Header header; string[] name; float64[] position; float64[] velocity; "
    "float64[] effort",
    "sensor_msgs/Imu": "std_msgs/Header header; geometry_msgs/Quaternion orientation; "
    "float64[9] orientation_covariance; geometry_msgs/Vector3 angular_velocity; "
    "float64[9] angular_velocity_covariance; geometry_msgs/Vector3 linear_acceleration; "
    "float64[9] linear_acceleration_covariance",
    "geometry_msgs/Twist": "geometry_msgs/Vector3 linear; geometry_msgs/Vector3 angular",
    "std_msgs/Float64MultiArray": "std_msgs/MultiArrayLayout layout; float64[] data",
}


class Peer:
    """Publishes to one of the graph's topics, and subscribes to the answer."""

    def __init__(self, name, reliability):
        package, kind = name.split("/")
        text = DEFINITIONS[name].replace("; ", "\n")
        text += "".join(f"\n{'=' * 80}\nMSG: {part}\n{fields}" for part, fields in PARTS.items())
        self.encode = serialize_dynamic(name, text)[name]
        self.decode = generate_dynamic(name, text)[name]
        self.type = ros2_types.TYPES[kind]
        member = dds.participant(DOMAIN, None)
        to, back = (Topic(member, f"rt/{PREFIX}/{way}/{kind}", self.type) for way in ("to", "back"))
        assert to.typename == f"{package}::msg::dds_::{kind}_"
        self.writer = DataWriter(member, to, Qos(reliability, Policy.History.KeepLast(10)))
        self.reader = DataReader(member, back, Qos(reliability, Policy.History.KeepLast(1)))

    def publish(self, **message):
        sample = object.__new__(self.type)
        sample.serialize = lambda **_: self.encode(message)
        self.writer.write(sample)

    def answer(self, wanted, **message):
        for _ in range(3000):
            self.publish(**message)
            time.sleep(0.01)
            for sample in self.reader.take():
                if wanted(answer := self.decode(sample.cdr)):
                    return answer
        raise TimeoutError


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def test_each_message_goes_in_and_out_and_bad_ones_are_counted(graph, tmp_path):
    def topic(way, kind):
        return f"topic: {PREFIX}/{way}/{kind}, message: {kind}, domain: {DOMAIN}"

    def source(kind, keys):
        return f"{{type: ros2_in, {topic('to', kind)}, on_silence: hold, {keys}}}"

    made = graph(f"""
        rate: 50 Hz
        duration: forever
        blocks:
          arm: {source("JointState", "joints: [hip, knee], initial: [8, 9]")}
          imu: {source("Imu", "fields: [orientation, angular_velocity], initial: 0")}
          twist: {source("Twist", "fields: [angular.z, linear.x], initial: 0")}
          array: {source("Float64MultiArray", "initial: [0, 0, 0]")}
          a: {{type: ros2_out, {topic("back", "JointState")}, in: {{effort: arm}}, joints: [knee, hip], frame: base}}
          b: {{type: ros2_out, {topic("back", "Imu")}, in: imu, fields: [orientation, angular_velocity]}}
          c: {{type: ros2_out, {topic("back", "Twist")}, in: twist, fields: [angular.y, linear.z]}}
          d: {{type: ros2_out, {topic("back", "Float64MultiArray")}, in: {{u: [array, twist.y.linear_x]}}}}
        log: [arm.y, imu.y]
    """)
    reliable = Policy.Reliability.Reliable(0)
    arm, imu, twist, array = map(Peer, DEFINITIONS, [reliable, Policy.Reliability.BestEffort, reliable, reliable])

    def talk():
        joints = {"name": ["knee", "other", "hip"], "position": [2.0, 5.0, 1.0]}
        state = arm.answer(lambda message: message.effort != [9, 8], **joints)
        assert (state.name, state.position, state.effort) == (["knee", "hip"], [], [2, 1])
        assert state.header.frame_id == "base"
        assert abs(state.header.stamp.sec - time.time()) < 60
        arm.publish(name=["hip"], position=[3.0])
        arm.publish(name=["hip", "knee"], position=[3.0])
        arm.publish(name=["hip", "knee", "hip"], position=[3.0] * 3)
        arm.publish(name=["hip", "knee"], position=[3.0, math.nan])

        turned = {"orientation": {"x": 0.6, "y": 0.0, "z": 0.0, "w": 0.8}, "angular_velocity": {"z": 3.0}}
        sample = imu.answer(lambda message: message.orientation.w, **turned)
        assert (xyz(sample.orientation), sample.orientation.w) == ([0.6, 0, 0], 0.8)
        assert xyz(sample.angular_velocity) == [0, 0, 3]
        assert (sample.orientation_covariance[0], sample.linear_acceleration_covariance[0]) == (0, -1)
        imu.publish(orientation_covariance=[-1.0] * 9)

        layout = {"dim": [{"label": "q", "size": 3, "stride": 3}], "data_offset": 1}
        array.answer(lambda message: message.data[:3] == [1, 2, 3], layout=layout, data=[0.0, 1.0, 2.0, 3.0])
        array.publish(data=[1.0, 2.0])
        array.publish(data=[1.0] * 3000)

        command = twist.answer(lambda message: message.linear.z, linear={"x": 0.5}, angular={"z": -1.0})
        assert (xyz(command.linear), xyz(command.angular)) == ([0, 0, 0.5], [0, -1, 0])

    with beside(talk):
        result = made.run(log=tmp_path / "ros.mcap")
    assert changes_of(result["arm.y"]) in ([[8, 9], [1, 2]], [[1, 2]])  # one may come before tick 0
    assert result["imu.y"][-1].tolist() == [0.8, 0.6, 0, 0, 0, 0, 3]
    reasons = ["without knee", "without each joint's position", "with hip twice", "not finite"]
    assert result.traffic["arm"].dropped == dict.fromkeys(reasons, 1)
    assert result.traffic["imu"].dropped == {"without orientation": 1}
    assert result.traffic["array"].dropped == {"without 3 values": 1, "too long": 1}
    assert blockrun.read_recording(tmp_path / "ros.mcap").replay().same


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tie a socket to an interface")
def test_every_socket_is_tied_to_loopback():
    before = dds._descriptors()
    dds.participant(DOMAIN + 1, None)
    opened = dds._descriptors() - before
    assert opened
    for descriptor in opened:
        with socket.socket(fileno=os.dup(descriptor)) as same:
            assert same.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"lo\0"


IN = "ros2_in, on_silence: hold, topic: t"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (f"{IN}, initial: 0, message: JointState", "Add `joints"),
        (f"{IN}, initial: 0, message: Twist", "needs `fields`"),
        (f"{IN}, initial: 0, message: Twist, fields: [orientation]", "has no orientation"),
        (f"{IN}, initial: 0, message: Twist, fields: [linear], quantity: effort", "has no `quantity`"),
        (f"{IN}, initial: 1 rad/s, message: Twist, fields: [linear.x]", "m/s"),
        ("ros2_out, in: q, topic: a b, message: Float64MultiArray", "not a ROS 2 topic"),
        ("ros2_out, in: q, topic: t, message: JointState", "position or velocity"),
        ("ros2_out, in: {position: q}, topic: t, message: JointState, joints: [toe, hip]", "toe"),
        ("ros2_out, in: q, topic: t, message: Twist, fields: [linear.x, linear.y]", "m/s"),
    ],
)
def test_a_mistake_is_explained(refused, entry, words):
    q = "{type: constant, value: [1 rad, 2 rad], names: [hip, knee]}"
    [problem] = refused(f"rate: 50 Hz\nblocks:\n  q: {q}\n  it: {{type: {entry}}}")
    assert words in problem.message


@pytest.mark.parametrize("w", [0.0, 0.5, 2.0])
def test_a_quaternion_that_is_no_rotation_is_dropped_and_is_sent_as_absent(w):
    whole = VectorLayout("Imu", [*components("orientation"), "angular_velocity.z"])
    message = whole.pack(ros2_types, None, [w, 0, 0, 0, 3])
    assert (message.orientation_covariance[0], message.angular_velocity_covariance[0]) == (-1, 0)
    message.orientation_covariance[0] = 0.0
    with pytest.raises(BadMessage, match="no unit quaternion"):
        whole.unpack(message)
    assert VectorLayout("Imu", ["angular_velocity.z"]).unpack(message) == [3]
