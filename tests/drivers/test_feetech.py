import numpy as np
import pytest
import scservo_sdk as sdk
from drivers.serial_rigs import EXAMPLE, POSE, SerialArm, driver_for, firmware_for, frames, serial_arm  # noqa: F401
from numpy.testing import assert_allclose

from blockrun.drivers.driver import Setpoint
from blockrun.drivers.protocols.registers import feetech_codec as sts
from blockrun.drivers.protocols.registers.driver import Rating
from blockrun.drivers.protocols.registers.table import STEP
from blockrun.drivers.rig.groups import device_groups, open_bus
from blockrun.drivers.stop.stopping import Stopping, release
from blockrun.runtime import Fault, GraphError, load
from blockrun.tools.terminal import TerminalOperator

# ruff: noqa: F811
FRAMES, CODEC = frames("feetech"), sts.TABLE.codec


@pytest.fixture
def protocol():
    return "feetech"


def test_every_frame_of_the_fact_sheet():
    firmware = firmware_for("feetech", at=1304 * STEP)
    (read_reply,) = firmware.receive(FRAMES["read"], 0)
    firmware.motors[0].sample, firmware.motors[1].sample = (2048 * STEP, -100 * STEP, 0), (1000 * STEP, 0, 0)
    firmware.overload(1)
    first, second = firmware.receive(FRAMES["sync_read"], 1)
    ours = {
        "read": sts.packet(1, b"\x02" + CODEC.span_format.pack(56, 2)),
        "read_reply": read_reply.frame,
        "sync_write": CODEC.sync_write(42, {1: sts.GOAL_POSITION.pack(2048), 2: sts.GOAL_POSITION.pack(1000)}),
        "sync_read": CODEC.sync_read(range(56, 60), [1, 2]),
        "sync_read_reply": first.frame,
        "sync_read_reply_overload": second.frame,
        "torque_off": sts.packet(1, b"\x03\x28\x00"),
    }
    assert ours == FRAMES


def test_the_driver_reads_the_fact_sheets_replies_with_a_load_behind_them():
    driver = driver_for("feetech")
    driver.ratings = [Rating(STEP, 0.002, 2)] * 2
    packets, _, _ = sts.split(FRAMES["sync_read_reply"] + FRAMES["sync_read_reply_overload"], 20)
    for (number, body), load_bytes in zip(packets, (b"\x64\x04", b"\x64\x00"), strict=True):
        driver.decode(sts.packet(number, body + load_bytes))
    assert_allclose(driver.samples, [(np.pi, -100 * STEP, 0.2), (1000 * STEP, 0, -0.2)])
    assert driver.faults == ["", "overload"]


def test_a_release_needs_no_knowledge_of_the_servos_and_writes_no_goal():
    assert driver_for("feetech").command_packets([Setpoint("release")] * 2) == CODEC.sync_write(
        40, {1: b"\0", 2: b"\0"}
    )


def test_the_vendors_sdk_drives_the_emulator(serve, monkeypatch):
    monkeypatch.setattr(sdk.port_handler, "LATENCY_TIMER", 5000)
    emulated = serve(load(EXAMPLE, rig="feetech"))
    port = sdk.PortHandler(emulated.port)
    servos = sdk.sms_sts(port)
    assert port.openPort()
    assert servos.ping(3) == (777, 0, 0)
    reader = sdk.GroupSyncRead(servos, 56, 4)
    assert all(reader.addParam(number) for number in range(1, 7))
    assert reader.txRxPacket() == 0
    positions = [reader.getData(number, 56, 2) for number in range(1, 7)]
    assert positions == [2048, 2389, 2560, 2276, 2048, 2162]
    assert all(servos.SyncWritePosEx(number, at, 1000, 0) for number, at in enumerate(positions, 1))
    assert servos.groupSyncWrite.txPacket() == 0
    assert servos.WritePosEx(6, 2400, 1000, 0) == (0, 0)
    assert any(abs(servos.ReadPos(6)[0] - 2400) < 20 for _ in range(20_000))
    assert servos.WheelMode(6) == servos.WriteSpec(6, -300, 0) == (0, 0)
    assert any(abs(servos.ReadSpeed(6)[0] + 300) < 20 for _ in range(20_000))
    emulated.firmware[emulated.groups[0]].overload(5)
    assert servos.ReadPos(6)[1:] == (0, 32)
    port.closePort()


def test_the_emulator_jumps_to_zero_if_enabled_carelessly_and_overloads_when_it_strains():
    firmware = firmware_for("feetech")
    motor = firmware.motors[0]
    firmware.receive(sts.packet(1, b"\x03\x28\x01"), 0)
    motor.sample = (3, 0, -1.8)
    firmware.cycle(1.9)
    assert (motor.drive.position, motor.drive.limit) == pytest.approx((0, 1.912), abs=1e-3)
    firmware.cycle(2.1)
    assert (firmware.servos[0].status(), motor.drive.limit) == pytest.approx((32, 0.382), abs=1e-3)


@pytest.mark.parametrize("phase", [0, sts.FINE_SPEED, sts.FINE_SPEED | sts.ZERO_IS_FULL_SPEED])
def test_the_speed_unit_is_read_and_zero_is_a_stop(serial_arm, phase):
    arm = serial_arm(mode="velocity", goal=[0, 0, 0, 0, 0.46, 0])
    for servo in arm.servos:
        servo.memory[sts.PHASE], servo.memory[sts.LOCK] = phase, 0
    result = arm.run(0.8)
    assert result["arm.velocity.wrist_roll"][-1] == pytest.approx(0.46, abs=0.08)
    assert np.diff(result["arm.position.wrist_roll"][-31:]).mean() == pytest.approx(0.0046, rel=0.1)
    assert [servo.motor.drive.velocity for servo in arm.servos] == [0] * 6
    assert arm.written()[0] == sts.LOCK.address


def test_each_joint_takes_its_own_stop_though_a_goal_turns_the_torque_on(serial_arm):
    arm = serial_arm(stop=["hold", "damp", "release"] * 2)
    assert arm.run().passed
    assert arm.values(sts.TABLE.torque) == [1, 2, 0] * 2


def test_a_damped_arm_sinks_slowly(serial_arm, monkeypatch):
    arm = serial_arm(stop="damp", goal=POSE)
    sunk, take = [], Stopping.take

    def take_and_look(stopping):
        stopping.watched = False  # or it would be watched all the way down
        take(stopping)
        arm.wait(0.3)
        sunk.append(np.abs(arm.angles() - POSE).max())

    monkeypatch.setattr(Stopping, "take", take_and_look)
    arm.run()
    assert np.radians(5) < sunk[0] < np.radians(25)


def test_a_count_of_many_turns_is_refused(serial_arm):
    arm = serial_arm()
    arm.elbow.memory[sts.PHASE] |= sts.MANY_TURNS
    arm.elbow.count_offset = -4096
    with pytest.raises(Fault, match=r"elbow_flex .id 3. counts 585.0 deg"):
        arm.run()
    assert arm.written() == []


def test_there_is_no_torque_mode(tmp_path):
    with pytest.raises(GraphError, match=r"no torque mode. Use position or velocity"):
        SerialArm(tmp_path, "feetech").load(mode="torque", goal=0)


def store_as_lerobot_does(servo):
    servo.memory[sts.MAX_TORQUE], servo.memory[sts.OVERLOAD_LEVEL] = 500, 25
    servo.restart()


def test_the_stored_torque_limit_is_kept_to(serial_arm):
    arm = serial_arm()
    store_as_lerobot_does(arm.servos[5])
    limits, drive = set(), arm.servos[5].drive
    arm.servos[5].drive = lambda seconds: limits.add(arm.values(sts.TORQUE_LIMIT)[5]) or drive(seconds)
    arm.run()
    assert max(limits) == 500
    assert arm.values(sts.TORQUE_LIMIT)[:5] == [732] * 5  # 1.4 N m of 19.5 kg cm


def test_a_servo_that_holds_more_than_its_stored_limit_is_not_taken_over(serial_arm):
    arm = serial_arm(goal=POSE)
    arm.run(0.5)
    arm.servos[0].memory[sts.MAX_TORQUE] = 50
    with pytest.raises(Fault, match=r"shoulder_pan .id 1. holds .* more than its maximum torque"):
        arm.run()


def test_a_gripper_squeezes_for_ever_below_its_overload_protection(serial_arm):
    arm = serial_arm(goal=[*POSE[:5], 1.5], rate="50 Hz")
    gripper, torques = arm.servos[5], []
    store_as_lerobot_does(gripper)
    gripper.memory[sts.OVERLOAD_TIME] = 50
    at, advance = gripper.motor.sample[0], gripper.advance

    def blocked(now):
        drive = gripper.motor.drive
        torques.append(min(drive.kp * (drive.position - at), drive.limit) if drive else 0)
        gripper.motor.sample = (at, 0, torques[-1])
        advance(now)

    gripper.advance = blocked
    assert arm.run(1.2)["arm.effort.gripper"][-1] == pytest.approx(0.24 * gripper.stall)
    arm.wait(1)
    assert (gripper.status(), gripper.motor.drive.limit) == (0, pytest.approx(0.24 * gripper.stall))
    assert max(torques) == pytest.approx(0.5 * gripper.stall)


@pytest.mark.parametrize("first", ["release", "hold"])
def test_a_release_puts_back_the_limits_of_power_up_and_drives_nothing_meanwhile(serial_arm, first):
    arm = serial_arm(stop=first)
    store_as_lerobot_does(arm.servos[5])
    before = arm.values(sts.GOAL_SPEED), arm.values(sts.TORQUE_LIMIT)
    unlimited, drive = [], arm.elbow.drive

    def watch(seconds):
        if (driving := drive(seconds)) and driving.limit:
            unlimited.append(driving.limit > 1.4 or not arm.elbow.memory[sts.GOAL_SPEED])
        return driving

    arm.elbow.drive = watch
    arm.run()
    if first == "hold":
        (group,) = device_groups(arm.graph.plan.devices).values()  # as `blockrun release` does
        with open_bus(arm.ports()[group.driver.port], [group], arm):
            assert not release([group], arm, TerminalOperator()).failures()
    arm.wait(0.01)
    assert (arm.values(sts.GOAL_SPEED), arm.values(sts.TORQUE_LIMIT)) == before
    assert not any(arm.values(sts.TABLE.torque) + unlimited)


def test_a_speed_limit_that_the_servo_cannot_resolve_is_not_taken_for_none(serial_arm):
    arm = serial_arm(max_speed="2 deg/s")
    arm.run(0.02)
    assert arm.values(sts.GOAL_SPEED) == [50] * 6


def test_a_scan_shows_the_firmware_and_a_stored_torque_limit():
    driver, memory = driver_for("feetech"), firmware_for("feetech").servos[0].memory
    assert [*filter(None, driver.remarks(memory))] == ["firmware 3.10"]
    memory[sts.FIRMWARE[1]], memory[sts.MAX_TORQUE] = 9, 500
    assert [*filter(None, driver.remarks(memory))] == [
        "torque limited to 50%",
        "firmware 3.9, which is reported to garble replies: update it with the maker's tool",
    ]
