"""The faults that users of serial servos meet, numbered as in the protocols' fact sheet."""

import numpy as np
import pytest
from drivers.serial_rigs import ELBOW, POSE, SerialArm, both, driver_for, serial_arm  # noqa: F401
from numpy.testing import assert_allclose

from blockrun.drivers.protocols.registers import DynamixelDrives
from blockrun.drivers.protocols.registers import dynamixel_codec as dynamixel
from blockrun.drivers.protocols.registers import feetech_codec as feetech
from blockrun.drivers.protocols.registers.table import STEP, Register
from blockrun.drivers.stop.stopping import Stopping
from blockrun.runtime import Fault, GraphError

# ruff: noqa: F811
only_dynamixel = pytest.mark.parametrize("protocol", ["dynamixel"])
DROOP = np.radians(3)  # of the servos' own loops, under gravity


@both
@pytest.mark.parametrize("fault", ["drop", "corrupt"])
def test_fault_01_one_bad_reply_is_held_over_and_counted(serial_arm, fault):
    result = serial_arm(f"arm.elbow_flex={fault}@0.1s").run()
    position = result["arm.position"]
    assert result.ticks == 20
    assert position[10, ELBOW] == position[9, ELBOW] != position[11, ELBOW]
    assert (position[10, ELBOW + 1 :] != position[9, ELBOW + 1 :]).any()
    assert any("lost or late: elbow_flex 1." in line for line in result.stopped.report)


@both
def test_fault_01_many_in_a_row_stop_the_run(serial_arm):
    with pytest.raises(Fault, match=r"nothing has come from arm.elbow_flex \(id 3\) for 0.1 s") as caught:
        serial_arm("arm.elbow_flex=silent@0.1s").run(1)
    assert 19 <= caught.value.result.ticks <= 21


@both
def test_fault_02_missing_servos_are_named_and_nothing_is_written(serial_arm):
    arm = serial_arm()
    for index, number in ((1, 20), (3, 21)):  # and each servo waits for the one before it
        arm.servos[index].memory[arm.elbow.id_register] = number
    with pytest.raises(Fault) as caught:
        arm.run()
    assert str(caught.value).startswith(
        f"no answer from arm.shoulder_lift (id 2), arm.wrist_flex (id 4) on {arm.wire.path} at 1,000,000 baud. "
        "Check the power, the baud and the ids"
    )
    assert arm.written() == []


@both
def test_fault_03_replies_are_matched_by_id_and_a_gap_stays_a_gap(protocol):
    driver = driver_for(protocol, ids=(7, 3, 5))
    table = driver.table

    def reply(number, count):
        data = bytearray(len(table.sample))
        at = table.position.address - table.sample.start
        data[at : at + table.position.size] = table.position.pack(count)
        return table.codec.reply(number, 0, bytes(data))

    driver.decode(reply(5, 500) + reply(3, 300)[:-3] + reply(9, 900) + reply(7, 700))
    assert [sample and round(sample[0] / STEP) for sample in driver.samples] == [700, None, 500]


@only_dynamixel
def test_fault_04_a_stuffed_reply_from_a_servo_at_rest_is_read(serial_arm):
    arm = serial_arm(**{"in": []})
    arm.emulated.going = True  # so that nothing overwrites the samples
    for servo in arm.servos:
        servo.motor.sample = (np.pi, -3 * dynamixel.SPEED_UNIT, -servo.unit)
    put, sent = arm.wire.put, []
    arm.wire.put = lambda frame: (sent.append(frame), put(frame))
    result = arm.run()
    assert all(dynamixel.STUFFED in frame for frame in sent)
    assert_allclose(result["arm.velocity"], -3 * 0.023981, rtol=1e-4)
    assert_allclose(result["arm.effort"], -0.00269 * 4.1 / 2.3)
    assert not result.stopped.report


def test_fault_04_a_feetech_header_within_the_data_is_data():
    driver = driver_for("feetech")
    driver.decode(feetech.packet(1, bytes([0, 0xFF, 0x0F, 0xFF, 0xFF, 2, 0])) + feetech.packet(2, bytes(7)))
    assert [sample[0] for sample in driver.samples] == [4095 * STEP, 0]


@both
def test_fault_05_enabling_moves_nothing(serial_arm):
    arm = serial_arm(goal=POSE)
    for servo in arm.servos:
        servo.memory[arm.table.modes["position"][1]] = 0
    aims, receive = [], arm.emulated.firmware[arm.emulated.groups[0]].handle

    def watch(*packet):
        replies = receive(*packet)
        on = [servo for servo in arm.servos if servo.memory[arm.table.torque]]
        aims.extend(servo.memory[arm.table.modes["position"][1]] - servo.count() for servo in on)
        return replies

    arm.emulated.firmware[arm.emulated.groups[0]].handle = watch
    assert_allclose(arm.run(0.5)["arm.position"], np.tile(POSE, (50, 1)), atol=1.5 * DROOP)
    assert 0 < max(map(abs, aims)) * STEP < 1.5 * DROOP


@both
def test_fault_06_an_old_goal_speed_does_not_resume(serial_arm):
    arm = serial_arm(mode="velocity", goal=0)
    code, goal = arm.table.modes["velocity"]
    for servo in arm.servos:
        servo.memory[arm.table.mode], servo.memory[goal] = code, 100
    speeds, drive = set(), arm.elbow.drive

    def watch(seconds):
        speeds.add((driving := drive(seconds)) and driving.velocity)
        return driving

    arm.elbow.drive = watch
    arm.run()
    assert speeds == {None, 0}


@both
def test_fault_07_feedback_is_unwrapped_across_the_seam(serial_arm):
    arm = serial_arm(mode="velocity", goal=[0, 0, 0, 0, -1, 0], offset=[-np.pi] * 4 + [-0.1, -np.pi], max_effort=1.4)
    roll = arm.run(0.6)["arm.position.wrist_roll"]
    assert roll[-1] < -0.4
    assert np.abs(np.diff(roll)).max() < 0.02


@both
def test_fault_07_a_range_across_the_seam_is_refused(protocol, tmp_path):
    with pytest.raises(GraphError, match=r"shoulder_pan travels from -110.0 to 110.0 deg at the device"):
        SerialArm(tmp_path, protocol).load(offset=0)


@both
def test_fault_07_a_joint_just_over_the_seam_is_not_sent_the_long_way_round(serial_arm):
    arm = serial_arm(offset=[-np.pi] * 4 + [0.02, -np.pi], min=[-1, -1, -1, -1, 0.02, 0])
    with pytest.raises(Fault, match=r"wrist_roll \(id 5\) counts 358.9 deg, a turn away from its range"):
        arm.run()
    assert not any(arm.values(arm.table.torque))


@both
def test_fault_08_a_range_beyond_the_servos_own_is_refused_before_any_write(serial_arm):
    arm = serial_arm()
    arm.elbow.memory[arm.table.greatest] = 3072
    with pytest.raises(Fault, match=r"elbow_flex \(id 3\) travels from 85.0 to 275.0 deg .* are 0.0 to 270.0 deg"):
        arm.run()
    assert arm.written() == []


@pytest.mark.parametrize(
    ("register", "fits", "too_much"),
    [
        (Register("offset", 31, 2, sign_bit=11), -2047, -2048),
        (feetech.GOAL_SPEED, 32767, 32768),
        (feetech.TORQUE_LIMIT, 0, -1),
        (dynamixel.GOAL_CURRENT, -32768, 32768),
    ],
)
def test_fault_08_a_value_that_does_not_fit_is_never_encoded(register, fits, too_much):
    assert register.unpack(register.pack(fits)) == fits
    with pytest.raises(ValueError, match=f"{too_much} does not fit the {register.name}"):
        register.pack(too_much)


@both
def test_fault_09_an_overload_is_named_and_cleared_only_when_asked(serial_arm):
    arm = serial_arm("arm.gripper=overload@0.1s")
    for _ in range(2):  # in the run, and at the next start
        with pytest.raises(Fault, match=r"arm.gripper \(id 6\) reports overload.*`clear_faults=True`"):
            arm.run(1)
        assert arm.values(arm.table.errors) == [0, 0, 0, 0, 0, 32]
    assert arm.run(clear_faults=True).ticks == 20
    assert_allclose(arm.angles()[:3], POSE[:3], atol=np.radians(15))


@both
@pytest.mark.parametrize("fault", ["silent", "overload"])
def test_fault_10_the_others_are_stopped_and_the_faulted_one_is_reported(serial_arm, fault):
    arm = serial_arm(f"arm.shoulder_pan={fault}@0.1s", stop=["hold"] + ["release"] * 5)
    with pytest.raises(Fault) as caught:
        arm.run(1)
    (failure,) = caught.value.result.stopped.failures
    assert failure.startswith("The stop of arm.shoulder_pan (id 1) is NOT confirmed")
    assert arm.values(arm.table.torque)[1:] == [0] * 5


@both
@pytest.mark.parametrize("mode", ["position", "velocity"])
def test_fault_12_a_held_arm_is_still_up_after_five_seconds(serial_arm, mode):
    arm = serial_arm(mode=mode, goal=None if mode == "position" else -0.2)
    assert arm.run(0.5).passed
    stopped_at = arm.angles()
    arm.wait(5)
    assert_allclose(arm.angles(), stopped_at, atol=DROOP)
    assert max(abs(servo.motor.sample[2]) for servo in arm.servos) > 0.3  # it does bear a load


@both
def test_fault_12_a_released_arm_drops(serial_arm):
    arm = serial_arm(stop="release")
    assert arm.run().passed
    arm.wait(0.7)
    assert not any(arm.values(arm.table.torque))
    assert np.abs(arm.angles() - POSE).max() > np.radians(45)


@both
def test_fault_13_a_held_arm_is_taken_over_without_letting_go(serial_arm):
    arm = serial_arm()
    arm.run()
    arm.wire.received.clear()
    torques, drive = set(), arm.elbow.drive
    arm.elbow.drive = lambda seconds: torques.add(arm.elbow.memory[arm.table.torque]) or drive(seconds)
    assert arm.run().ticks == 20
    assert torques == {1}
    assert min(arm.written()) >= arm.table.torque.address  # and so nothing in the EEPROM


@both
@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mode": "velocity", "goal": 0}, "has its torque on, and its operating mode .* would let go"),
        ({"max_effort": 0.1}, "holds 0.* N m at its shaft, more than its max_effort allows"),
    ],
)
def test_fault_13_what_would_drop_a_held_arm_is_refused(serial_arm, keys, words):
    arm = serial_arm(goal=POSE)
    arm.run(0.5)
    arm.wire.received.clear()
    with pytest.raises(Fault, match=f"shoulder_pan .id 1. {words}.*blockrun release"):
        arm.run(graph=arm.load(**keys))
    assert arm.written() == []


@only_dynamixel
@pytest.mark.parametrize("mode", ["position", "velocity"])
def test_fault_18_the_watchdog_stops_a_servo_whose_host_has_gone_and_the_next_run_recovers(
    serial_arm, mode, monkeypatch
):
    arm = serial_arm(mode=mode, goal=None if mode == "position" else -0.2)
    with monkeypatch.context() as dead, pytest.raises(Fault, match="not confirmed"):  # noqa: PT012
        dead.setattr(Stopping, "take", lambda _: None)
        arm.run()
    assert arm.values(dynamixel.WATCHDOG) == [15] * 6
    arm.wait(1.5)
    assert arm.values(dynamixel.WATCHDOG) == [-1] * 6
    assert max(abs(servo.motor.sample[1]) for servo in arm.servos) < 0.02
    result = arm.run(0.5)
    assert np.ptp(result["arm.position.wrist_roll"]) > np.radians(4)
    assert arm.values(dynamixel.WATCHDOG) == [0] * 6


@only_dynamixel
def test_fault_18_a_stop_gets_past_a_watchdog_that_has_fired(serial_arm, monkeypatch):
    arm, halt, seen = serial_arm(), DynamixelDrives.halt, []

    def late(driver, setpoints):
        if not seen:
            arm.wait(0.4)
            seen.extend(arm.values(dynamixel.WATCHDOG))
        halt(driver, setpoints)

    monkeypatch.setattr(DynamixelDrives, "halt", late)
    assert arm.run().passed
    assert (seen, arm.values(dynamixel.WATCHDOG)) == ([-1] * 6, [0] * 6)


@both
def test_fault_19_a_slow_baud_is_refused_at_load(protocol, tmp_path):
    with pytest.raises(GraphError, match=r"cannot carry 100 Hz.*lower the rate to \d\d Hz, or raise the baud to"):
        SerialArm(tmp_path, protocol).load(baud=57600)


@both
def test_fault_19_an_adapters_latency_is_named_before_anything_is_enabled(serial_arm):
    arm = serial_arm("arm=slow")
    with pytest.raises(Fault, match=r"takes 1\d.\d ms to answer.*latency timer"):
        arm.run()
    assert not any(arm.values(arm.table.torque))


@only_dynamixel
def test_fault_19_return_delays_are_named_or_removed(serial_arm):
    arm = serial_arm(rate="250 Hz")
    with pytest.raises(Fault, match=r"return delays add 3.0 ms"):
        arm.run(read_only=True)
    assert arm.written() == []
    assert arm.run().ticks == 50
    assert arm.values(dynamixel.RETURN_DELAY) == [0] * 6


def restart_briefly(arm, servo, at):
    """A dip in its supply, which is over before the timeout."""
    advance, memory = servo.advance, servo.memory
    stored = {
        register: memory[register] for register in (arm.table.mode, feetech.PHASE)[: 2 * (arm.protocol == "feetech")]
    }

    def dip(now):
        if servo.now < at <= now:
            for register, value in stored.items():
                servo.memory[register] = value
            servo.restart()
            servo.deaf_until = now + 0.035
        advance(now)

    servo.advance = dip


@only_dynamixel
def test_a_restart_that_is_shorter_than_the_timeout_stops_the_run(serial_arm):
    arm = serial_arm()
    restart_briefly(arm, arm.servos[4], at=0.2)
    with pytest.raises(Fault, match=r"arm.wrist_roll \(id 5\) stopped driving by itself"):
        arm.run(0.5)


@pytest.mark.parametrize("protocol", ["feetech"])
@pytest.mark.parametrize("seconds", [0.2, 0.4], ids=["in the stop", "in the run"])
def test_a_feetech_that_restarts_in_velocity_mode_is_not_sent_to_position_0(serial_arm, seconds):
    arm = serial_arm(mode="velocity", goal=0)
    restart_briefly(arm, arm.servos[4], at=0.2)
    arm.run(seconds)
    arm.wait(0.2)
    assert abs(arm.angles()[4]) < np.radians(10)
    assert arm.values(arm.table.mode) == [1] * 6
