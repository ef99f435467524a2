"""One servo block on a robot's file and a calibration: in simulation, and through the emulators."""

import json
import math

import numpy as np
import pytest
from in_process import InProcess
from numpy.testing import assert_allclose, assert_array_equal

from blockrun.drivers.protocols.registers import STEP
from blockrun.runtime import Fault, GraphError, load
from blockrun.runtime.record import command_sources

pytest.importorskip("mujoco")

LINK = """<link name="{0}"><inertial><origin xyz="0.05 0 0"/><mass value="0.05"/>
<inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{0}" type="revolute"><parent link="{1}"/><child link="{0}"/><origin xyz="0.1 0 0"/><axis xyz="0 1 0"/>
<limit lower="{2}" upper="{3}" effort="1.2" velocity="2"/></joint>"""
ROBOT = f"""<robot name="arm"><link name="base"/>
{LINK.format("lift", "base", -1, 1)}{LINK.format("flex", "lift", -2, 2)}{LINK.format("gripper", "flex", -0.2, 1.5)}
</robot>"""
CALIBRATION = {
    "gripper": {"id": 6, "drive_mode": 0, "homing_offset": 30, "range_min": 2000, "range_max": 3000},
    "lift": {"id": 2, "drive_mode": 0, "homing_offset": -900, "range_min": 500, "range_max": 3000},
    "flex": {"id": 3, "drive_mode": 1, "homing_offset": 7, "range_min": 1000, "range_max": 2000},
}
GRAPH = """
rate: 100 Hz
params: {type: feetech, speed: 9, kp: 18}
blocks:
  goal: {type: constant, value: [0.3, 0.4, -0.5], names: [flex, gripper, lift]}
rigs:
  sim:
    blocks:
      arm: &arm {type: $type, in: goal, robot: arm.urdf, calibration: arm.json, baud: 1000000, kp: $kp, kd: 0.6,
                 max_speed: $speed, max_effort: [1, 9, 9]}
      body: {type: mujoco, in: arm, file: arm.urdf}
  real:
    blocks:
      arm: {<<: *arm, port: /dev/ttyUSB0}
log: [arm.position, arm.velocity]
"""


@pytest.fixture
def path(write):
    write("arm.urdf", ROBOT)
    write("arm.json", json.dumps(CALIBRATION))
    return write("arm.yaml", GRAPH)


def servos(graph):
    return next(block for block in graph.plan.blocks if block.name == "arm").objects[0]


@pytest.mark.parametrize("rig", ["sim", "real"])
def test_each_limit_is_the_narrowest_of_the_robots_the_calibrations_and_the_users(path, rig):
    arm = servos(load(path, rig=rig))
    assert arm.joints == ("lift", "flex", "gripper")
    assert_allclose(arm.min, [-1, -500 * STEP, -0.2])
    assert_allclose(arm.max, [1, 500 * STEP, -0.2 + 1000 * STEP])
    assert_array_equal(arm.max_speed, 2)
    assert_array_equal(arm.max_effort, [1, 1.2, 1.2])


@pytest.mark.parametrize(("kind", "way"), [("feetech", -1), ("dynamixel", 1)])
def test_counts_become_the_angles_that_lerobot_gives(path, kind, way):
    group = servos(load(path, rig="real", type=kind)).group("arm")
    assert group.driver.ids == [2, 3, 6]
    read = [group.in_graph(i, (count * STEP, 0, 0))[0] for i, count in enumerate([2000, 1200, 2000])]
    degrees = [(2000 - 1750) * 360 / 4095, way * (1200 - 1500) * 360 / 4095]
    assert_allclose(read, [*map(math.radians, degrees), -0.2], rtol=3e-4)


def test_the_same_lines_run_in_simulation_and_through_the_emulators(path):
    simulated = load(path).run(1)
    emulated = load(path, rig="real").run(1, emulate=True, lock_step=True, compiled=False)
    assert_allclose(simulated["arm.position"][-1], [-0.5, 0.3, 0.4], atol=0.015)
    assert_allclose(emulated["arm.position"], simulated["arm.position"], atol=0.03)
    assert np.abs(emulated["arm.velocity"]).max() < 2.5
    slow = load(path).with_params(speed=0.1).run(1)
    assert_array_equal(slow["arm.position"], load(path, speed=0.1).run(1)["arm.position"])
    assert slow["arm.position"][-1, 2] == pytest.approx(0.1, abs=0.01)


HAND = ROBOT.replace('"gripper" type="revolute"', '"gripper" type="prismatic"')
REACH = """
rate: 100 Hz
blocks:
  tip:  {type: kinematics, in: arm.position, robot: arm.urdf, frame: flex}
  goal: {type: constant, value: [0.2, -0.2]}
  arm:  {type: servos, in: {u: goal, feedforward: tip.gravity}, robot: arm.urdf, kp: 2, kd: 0.1}
  body: {type: mujoco, in: arm, file: arm.urdf}
log: [arm.position]
"""


def test_an_arm_with_a_sliding_finger_needs_no_list_of_joints(write):
    write("arm.urdf", HAND.replace('lower="-0.2" upper="1.5"', 'lower="0" upper="0.001"'))
    result = load(write("arm.yaml", REACH)).run(0.5, compiled=False)
    assert_allclose(result["arm.position"][-1], [0.2, -0.2], atol=0.003)


@pytest.mark.parametrize(
    ("robot", "keys", "said"),
    [
        (HAND, "joints: [lift, gripper], kp", "gripper is a slide joint"),
        (
            ROBOT.replace('"flex" type="revolute"', '"flex" type="continuous"')
            .replace('"gripper" type="revolute"', '"gripper" type="fixed"')
            .replace('lower="-2" upper="2"', ""),
            "kp",
            "`min: -.inf, max: .inf`",
        ),
    ],
    ids=["slide", "endless"],
)
def test_a_joint_that_a_servo_cannot_take_as_it_is_gets_one_message(write, robot, keys, said):
    write("arm.urdf", robot)
    with pytest.raises(GraphError, match=said) as refusal:
        load(write("arm.yaml", REACH.replace("kp", keys)))
    assert len(refusal.value.problems) == 1


def test_a_mimic_joint_limits_its_leader(write):
    tie = '<mimic joint="flex" multiplier="-2" offset="0.1"/><limit lower="-0.2"'
    write("arm.urdf", ROBOT.replace('<limit lower="-0.2"', tie))
    arm = servos(load(write("arm.yaml", REACH)))
    assert_allclose([arm.min[1], arm.max[1], arm.max_speed[1]], [-0.7, 0.15, 1])


def both_rigs(write, kind, keys):
    """The positions of one loaded joint, in simulation and through the emulators."""
    write("one.urdf", f'<robot name="one"><link name="base"/>{LINK.format("lift", "base", -0.1, 2)}</robot>')
    text = f"""
        rate: 250 Hz
        blocks:
          zero: {{type: constant, value: [0]}}
          push: {{type: step, at: 0.2 s, before: 0.1, after: -0.3}}
        rigs:
          sim:
            blocks:
              arm: &arm {{type: {kind}, robot: one.urdf, ids: [1], offset: -3, baud: 1000000, kd: 0.02, {keys}}}
              body: {{type: mujoco, in: arm, file: one.urdf, armature: 0.0005}}
          real:
            blocks:
              arm: {{<<: *arm, port: /dev/ttyUSB0}}
        log: [arm.position]
    """
    path = write("one.yaml", text)
    emulated = load(path, rig="real").run(0.6, emulate=True, lock_step=True, compiled=False)
    return load(path).run(0.6, compiled=False)["arm.position"], emulated["arm.position"]


WEIGHT = 0.05 * 9.81 * 0.05  # of a level link, at its joint


@pytest.mark.parametrize("kind", ["feetech", "dynamixel"])
def test_a_simulated_feedforward_is_a_goal_that_moves_within_the_speed_and_the_range(write, kind):
    simulated, emulated = both_rigs(write, kind, "in: {u: zero, feedforward: push}, kp: 0.4")
    assert simulated[-1, 0] == pytest.approx(-0.1 + WEIGHT / 0.4, abs=0.003)
    assert_allclose(simulated, emulated, atol=0.012)


@pytest.mark.parametrize(("kind", "keys", "gain"), [("feetech", ", kp: 0.4", 0.4), ("dynamixel", "", 0.2)])
def test_a_simulated_velocity_loop_holds_a_load_by_its_integral(write, kind, keys, gain):
    simulated, emulated = both_rigs(write, kind, f"in: zero, mode: velocity{keys}")
    assert simulated[-1, 0] == pytest.approx(WEIGHT / gain, abs=0.003)
    assert_allclose(simulated, emulated, atol=0.012)


@pytest.mark.parametrize("rig", ["sim", "real"])
def test_two_blocks_drive_one_plant_at_stiff_gains_and_follow_a_leader_that_is_only_read(path, write, rig):
    text = """
        rate: 100 Hz
        blocks:
          hand: {type: constant, value: [0.1, 0.2, 0.3], names: [gripper, flex, lift]}
        rigs:
          sim:
            blocks:
              leader: &leader {type: feetech, in: {q: hand}, robot: arm.urdf, calibration: arm.json}
              arm:  &arm {<<: *leader, in: {u: [leader.position.lift, leader.position.flex]}, joints: [lift, flex],
                          kp: 500, kd: 5}
              jaw:  &jaw {<<: *arm, in: leader.position.gripper, joints: [gripper]}
              body: {type: mujoco, in: {u: [jaw, arm]}, file: arm.urdf}
          real:
            blocks:
              leader: {<<: *leader, in: {}, port: /dev/ttyUSB0}
              arm: {<<: *arm, port: /dev/ttyUSB1}
              jaw: {<<: *jaw, port: /dev/ttyUSB1}
        log: [arm.position, jaw.position]
    """
    options = {"emulate": True, "lock_step": True} if rig == "real" else {}
    result = load(write("two.yaml", text), rig=rig).run(0.4, compiled=False, **options)
    assert_allclose([*result["arm.position"][-1], *result["jaw.position"][-1]], [0.3, 0.2, 0.1], atol=0.004)


def test_emulated_dynamixels_apply_the_calibrations_homing_offsets(path):
    result = load(path, rig="real", type="dynamixel").run(0.02, emulate=True, lock_step=True, compiled=False)
    assert_allclose(result["arm.position"][0], 0, atol=STEP)


def test_a_plant_with_position_actuators_of_its_own_follows_the_emulated_goal(write):
    write(
        "arm.xml",
        """<mujoco><worldbody><body><joint name="j" range="-90 90" damping="1"/><geom size="0.1"/></body></worldbody>
        <actuator><position joint="j" kp="20"/></actuator></mujoco>""",
    )
    text = GRAPH.replace("arm.urdf", "arm.xml").replace("in: arm,", "in: arm.applied,").replace("[1, 9, 9]", "1")
    text = text.replace("calibration: arm.json", "ids: [1], offset: -180 deg")
    graph = write("arm.yaml", text.replace("[0.3, 0.4, -0.5], names: [flex, gripper, lift]", "[0.3]"))
    result = load(graph, rig="real", speed=1).run(0.8, emulate=True, lock_step=True, compiled=False)
    assert result["arm.position"][-1, 0] == pytest.approx(0.3, abs=0.005)


def test_the_calibration_of_another_arm_is_refused_before_anything_is_enabled(path, write):
    with InProcess() as emulators:
        emulators.power_up(load(path, rig="real"))
        write("arm.json", json.dumps(CALIBRATION).replace("-900", "-800"))
        with emulators.standing_in(), pytest.raises(Fault, match=r"lift \(id 2\) has -900 .* but -800 in the calib"):
            load(path, rig="real").run(1, emulate=True, lock_step=True, compiled=False)
        assert not emulators.firmware.is_driving()


def test_the_optional_inputs_are_recorded_only_if_one_is_wired(path):
    assert [*command_sources(load(path, rig="real").plan)] == ["arm.applied"]
    path.write_text(GRAPH.replace("in: goal,", "in: {u: goal, limp: goal},"))
    assert [*command_sources(load(path, rig="real").plan)] == ["arm.applied", "arm.terms"]


def test_a_calibration_may_be_saved_with_a_byte_order_mark(path):
    path.with_name("arm.json").write_text(json.dumps(CALIBRATION, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert servos(load(path, rig="real")).ids.tolist() == [2, 3, 6]


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("arm.json", '"flex"', '"flux"', "flux, which is no hinge of arm.urdf. Did you mean flex"),
        ("arm.json", "3000", "100", "gives gripper the range 2000 to 100"),
        ("arm.json", '"id": 6', '"id": "6"', "no whole number as the id of gripper"),
        ("arm.json", "{", "[", "is not JSON"),
        ("arm.json", '"flex"', '"motor_names"', "an older LeRobot"),
        ("arm.yaml", "kd: 0.6", "kd: 0.6, ids: [1, 2, 3]", "the calibration gives the ids"),
        ("arm.yaml", "kd: 0.6", "kd: 0.6, min: 1.2", "overlaps those of its files"),
        ("arm.yaml", "kd: 0.6", "kd: 0.6, joints: [flex, gripper, lyft]", "has no joint lyft|lacks lyft"),
    ],
)
def test_files_and_keys_that_do_not_agree_are_refused(path, file, old, new, said):
    edited = path.with_name(file)
    edited.write_text(edited.read_text().replace(old, new))
    with pytest.raises(GraphError, match=said):
        load(path, rig="real")
