import struct
from types import SimpleNamespace

import dynamixel_sdk as sdk
import numpy as np
import pytest
from drivers.serial_rigs import EXAMPLE, POSE, SerialArm, driver_for, firmware_for, frames, serial_arm  # noqa: F401
from numpy.testing import assert_allclose

from blockrun.drivers.driver import Setpoint
from blockrun.drivers.emulators.built_in import firmware_of
from blockrun.drivers.emulators.firmware import Motor
from blockrun.drivers.hardware import RigHardware
from blockrun.drivers.protocols.registers import dynamixel_codec as x
from blockrun.drivers.protocols.registers.driver import Goal, Rating
from blockrun.drivers.protocols.registers.table import STEP
from blockrun.drivers.stop.stopping import Stopping
from blockrun.runtime import Fault, GraphError, load

# ruff: noqa: F811
FRAMES, CODEC = frames("dynamixel"), x.TABLE.codec
HOLDING = {"mode": "torque", "goal": [-0.4, -0.4, -0.2, 0, 0, 0], "kp": 18, "kd": 0.6, "max_speed": 3}


@pytest.fixture
def protocol():
    return "dynamixel"


def write(address, value, size=1):
    return x.packet(1, struct.pack("<BH", 3, address) + value.to_bytes(size, "little", signed=value < 0))


def test_every_frame_of_the_fact_sheet():
    firmware, fast = firmware_for("dynamixel", ids=(1,), at=166 * STEP), firmware_for("dynamixel", ids=(3, 7, 4))
    firmware.servos[0].memory.data[:7] = struct.pack("<H4xB", 1030, 38)
    for motor, count in zip(fast.motors, (166, 2079, 1023), strict=True):
        motor.sample = (count * STEP, 0, 0)
    ours = {
        "ping": x.packet(1, b"\x01"),
        "ping_reply": firmware.receive(FRAMES["ping"], 0)[0].frame,
        "write": x.packet(1, b"\x03\x74\x00" + x.GOAL_POSITION.pack(512)),
        "read": x.packet(1, b"\x02" + CODEC.span_format.pack(132, 4)),
        "read_reply": firmware.receive(FRAMES["read"], 1)[0].frame,
        "sync_write": CODEC.sync_write(116, {1: x.GOAL_POSITION.pack(150), 2: x.GOAL_POSITION.pack(170)}),
        "sync_read": CODEC.sync_read(x.TABLE.sample, [1, 2]),
        "sync_read_reply_stuffed": CODEC.reply(1, 0, struct.pack("<hii", -1, -3, 2048)),
        "sync_read_reply_alert": CODEC.reply(2, x.ALERT, struct.pack("<hii", 10, 0, 1000)),
        "fast_sync_read": x.packet(254, b"\x8a" + CODEC.span_format.pack(132, 4) + bytes([3, 7, 4])),
        "fast_sync_read_reply": b"".join(reply.frame for reply in fast.receive(FRAMES["fast_sync_read"], 0)),
        "write_stuffed": x.packet(1, b"\x03\x74\x00" + x.GOAL_POSITION.pack(-131073)),
    }
    assert ours == FRAMES


def test_the_driver_sends_and_reads_the_fact_sheets_frames():
    driver, sent = driver_for("dynamixel"), []
    driver.bus = SimpleNamespace(send=sent.append)
    driver.goals, driver.ratings = [Goal(STEP, 0, 4095)] * 2, [Rating(x.SPEED_UNIT, 0.5, 1)] * 2
    driver.ask()
    driver.command([Setpoint("position", 150 * STEP), Setpoint("position", 170 * STEP)])
    driver.decode(FRAMES["sync_read_reply_stuffed"] + FRAMES["sync_read_reply_alert"])
    assert sent == [FRAMES["sync_read"], FRAMES["sync_write"]]
    assert_allclose(driver.samples, [(np.pi, -3 * 0.023981, -0.5), (1000 * STEP, 0, 5)], rtol=1e-4)


@pytest.mark.parametrize("data", ["FF FF FD", "FF FF FD FF FD FD", "FF FF FD 00 FF FF FD FD", "FF FF FF FD"])
def test_stuffing_is_undone_exactly(data):
    body = b"\x55\x00" + bytes.fromhex(data)
    assert x.split(x.packet(1, body), 20) == ([(1, body)], [], b"")


def test_the_vendors_sdk_drives_the_emulator(serve, monkeypatch):
    monkeypatch.setattr(sdk.port_handler, "LATENCY_TIMER", 5000)
    emulated = serve(load(EXAMPLE, rig="dynamixel"))
    port, handler = sdk.PortHandler(emulated.port), sdk.PacketHandler(2.0)
    assert port.setBaudRate(1_000_000)
    assert handler.ping(port, 3) == (1020, 0, 0)
    for fast in (False, True):
        reader = sdk.GroupSyncRead(port, handler, 126, 10)
        assert all(reader.addParam(number) for number in (3, 1, 2))
        assert (reader.fastSyncRead() if fast else reader.txRxPacket()) == 0
        assert [reader.getData(number, 132, 4) for number in (1, 2, 3)] == [2048, 2389, 2560]
    assert handler.write4ByteTxRx(port, 3, 116, 5000) == (0, sdk.ERRNUM_DATA_LIMIT)
    assert handler.write2ByteTxRx(port, 3, 116, 5) == (0, sdk.ERRNUM_DATA_LENGTH)
    assert handler.write1ByteTxRx(port, 3, 11, 2) == (0, sdk.ERRNUM_DATA_RANGE)
    writer = sdk.GroupSyncWrite(port, handler, 64, 1)
    assert all(writer.addParam(number, [1]) for number in range(1, 7))
    assert writer.txPacket() == 0
    assert handler.write1ByteTxRx(port, 3, 11, 1) == (0, sdk.ERRNUM_ACCESS)
    assert handler.write4ByteTxRx(port, 6, 116, 2600) == (0, 0)
    assert any(abs(handler.read4ByteTxRx(port, 6, 132)[0] - 2600) < 20 for _ in range(20_000))
    emulated.firmware[emulated.groups[0]].overload(5)
    assert handler.read1ByteTxRx(port, 6, 70) == (32, 0, 128)
    assert handler.reboot(port, 6) == (0, 0)
    port.closePort()


def error_of(firmware, request, now):
    (reply,) = firmware.receive(request, now)
    return reply.frame[8]


def test_the_emulators_watchdog_latches_until_it_is_cleared():
    firmware = firmware_for("dynamixel")
    assert [error_of(firmware, request, 0) for request in (write(11, 1), write(98, 5), write(64, 1))] == [0, 0, 0]
    assert error_of(firmware, write(104, 50, 4), 0.09) == 0
    firmware.cycle(0.18)
    assert firmware.motors[0].drive.velocity == 50 * x.SPEED_UNIT
    firmware.cycle(0.2)
    assert firmware.motors[0].drive.velocity == 0
    requests = write(104, 150, 4), write(98, 0), write(104, 150, 4)
    assert [error_of(firmware, request, 0.3) for request in requests] == [4, 0, 0]


def test_the_emulator_waits_checks_the_crc_folds_and_restarts():
    firmware = firmware_for("dynamixel")
    servo = firmware.servos[0]
    assert firmware.receive(FRAMES["ping"], 0)[0].pause == pytest.approx(500e-6)
    assert error_of(firmware, FRAMES["ping"][:-1] + b"\0", 0.1) == 3
    servo.motor.sample = (5000 * STEP, 0, 0)
    assert servo.count() == 5000
    assert error_of(firmware, write(64, 1), 0.2) == 0
    assert servo.count() == 5000 - 4096
    firmware.overload(0)
    assert (error_of(firmware, write(64, 1), 0.3), servo.motor.drive) == (x.ALERT, None)
    firmware.receive(x.packet(1, b"\x08"), 0.4)
    assert firmware.receive(FRAMES["ping"], 0.5) == []
    assert error_of(firmware, FRAMES["ping"], 1) == 0


def test_a_drive_mode_that_would_defeat_the_limits_is_cleared_before_any_goal(serial_arm):
    arm = serial_arm()
    arm.elbow.memory[x.DRIVE_MODE] = x.TIMED_PROFILE | x.GOAL_ENABLES
    arm.run()
    assert arm.elbow.memory[x.DRIVE_MODE] == 0
    assert arm.written().index(x.DRIVE_MODE.address) < arm.written().index(x.GOAL_POSITION.address)


def test_a_servo_that_has_counted_past_a_turn_starts_where_it_is(serial_arm):
    arm = serial_arm(goal=POSE)
    arm.elbow.count_offset = -4096
    assert_allclose(arm.run()["arm.position.elbow_flex"], POSE[2], atol=0.05)


def test_a_servo_that_answers_no_writes_is_driven(serial_arm):
    arm = serial_arm()
    for servo in arm.servos:
        servo.memory.data[68] = 1
    assert arm.run().passed


def test_a_model_with_no_current_sensor_has_limits_but_no_torque_mode(serial_arm):
    arm = serial_arm(emulated_model="XL430-W250", max_effort=1)
    with pytest.raises(Fault, match="is an XL430-W250, which has no torque mode"):
        arm.run(graph=arm.load(**HOLDING))
    arm.run()
    arm.wait(2)
    bearing = [servo.motor.sample[2] for servo in arm.servos]
    assert_allclose(arm.run(0.02, read_only=True)["arm.effort"][0], bearing, atol=0.01)
    assert arm.values(x.GOAL_PWM) == [590] * 6


def test_a_limit_above_the_servos_own_is_refused(serial_arm):
    with pytest.raises(Fault, match=r"max_speed of 8.99 .* its velocity limit .register 44. is 4.82"):
        serial_arm(mode="velocity", goal=0, max_speed=9).run()


def test_torque_is_commanded_in_newton_metres_and_the_hosts_loop_holds_the_arm_up(serial_arm, monkeypatch):
    arm, take, seen = serial_arm(**HOLDING), Stopping.take, {}

    def take_and_keep(stopping):
        seen.update(currents=arm.values(x.GOAL_CURRENT), angles=arm.angles())
        take(stopping)
        until = arm.now() + 5
        stopping.keep(lambda: arm.now() < until)

    monkeypatch.setattr(Stopping, "take", take_and_keep)
    assert arm.run(0.05).passed
    assert seen["currents"] == [-83, -83, -42, 0, 0, 0]  # of 2.69 mA, at 4.1 N m for 2.3 A
    assert_allclose(arm.angles(), seen["angles"], atol=np.radians(3))
    assert arm.values(x.WATCHDOG) == [15] * 6


def test_a_stall_of_the_host_does_not_turn_its_hold_into_a_release(serial_arm, monkeypatch):
    arm, write = serial_arm(**HOLDING), RigHardware.write
    monkeypatch.setattr(RigHardware, "write", lambda robot, tick: (arm.wait(0.12 * (tick == 2)), write(robot, tick)))
    with pytest.raises(Fault, match="the loop stalled") as caught:
        arm.run(0.1)
    assert (arm.values(x.TABLE.torque), caught.value.result.stopped.failures) == ([1] * 6, [])


def test_a_spinning_servo_that_misses_its_stop_keeps_its_watchdog(serial_arm):
    arm = serial_arm(mode="velocity", goal=[0, 0, 0, 0, 0.5, 0])
    roll = arm.servos[4]
    store = roll.store
    roll.store = lambda address, data: None if address == 104 and arm.now() > 0.2 else store(address, data)
    with pytest.raises(Fault, match="stop is not confirmed") as caught:
        arm.run(0.3)
    (failure,) = caught.value.result.stopped.failures
    assert "wrist_roll" in failure
    arm.wait(0.4)
    assert (arm.values(x.WATCHDOG), roll.motor.drive.velocity) == ([0, 0, 0, 0, -1, 0], 0)


def test_a_stop_that_the_servo_lacks_is_refused_at_load(tmp_path):
    with pytest.raises(GraphError, match="cannot damp in position mode"):
        SerialArm(tmp_path, "dynamixel").load(stop="damp")


def test_an_alert_that_leaves_the_torque_on_is_named_and_the_hold_confirmed(serial_arm):
    arm = serial_arm(mode="velocity", goal=0)
    status = arm.elbow.status
    arm.elbow.status = lambda error=0: status(error) | x.ALERT * (arm.now() > 0.2)
    with pytest.raises(Fault, match=r"elbow_flex .id 3. reports a hardware error"):
        arm.run(1)
    assert (arm.values(x.TABLE.torque), arm.values(x.WATCHDOG)) == ([1] * 6, [0] * 6)


@pytest.mark.parametrize(
    ("found", "mode"), [(x.MANY_TURNS, "position"), (x.BY_CURRENT, "position"), (1, "position"), (3, "velocity")]
)
@pytest.mark.parametrize("homing", [1138, -1025])
def test_a_homing_offset_that_the_change_of_mode_would_move_is_refused_before_any_write(
    serial_arm, found, mode, homing
):
    arm = serial_arm(mode=mode, goal=0)
    arm.elbow.memory[x.TABLE.mode], arm.elbow.memory[x.HOMING_OFFSET] = found, homing
    arm.elbow.count_offset = homing * (found != 3)
    assert arm.run(0.02, read_only=True)["arm.position.elbow_flex"][0] == pytest.approx(POSE[2], abs=0.01)
    with pytest.raises(Fault, match=f"elbow_flex .id 3. has {homing} as its homing offset .* Set it to 0"):
        arm.run()
    assert arm.written() == []


@pytest.mark.parametrize(("found", "homing"), [(x.MANY_TURNS, 1024), (x.BY_CURRENT, -300), (3, 1138)])
def test_any_other_homing_offset_keeps_the_joints_zero(serial_arm, found, homing):
    arm = serial_arm(goal=POSE, min=-1, max=1)
    arm.elbow.memory[x.TABLE.mode], arm.elbow.memory[x.HOMING_OFFSET] = found, homing
    arm.elbow.count_offset = homing * (found != 3)
    arm.run(0.4)
    assert_allclose(arm.angles(), POSE, atol=np.radians(5))


@pytest.mark.parametrize(("found", "gain"), [(x.MANY_TURNS, 1500), (1, 1500), (x.BY_CURRENT, 800)])
def test_gains_outlast_the_change_of_mode_unless_they_were_for_another_loop(serial_arm, found, gain):
    arm = serial_arm()
    arm.elbow.memory[x.TABLE.mode], arm.elbow.memory[x.POSITION_GAIN] = found, 1500
    arm.run(0.02)
    assert arm.values(x.POSITION_GAIN) == [800, 800, gain, 800, 800, 800]


def test_the_emulated_xl330_regulates_its_supply_current():
    driver = driver_for("dynamixel")
    driver.emulated = "XL330-M288"
    firmware = firmware_of(driver)(driver, [Motor((3.0, 0.0, 0.0))], 0.01)
    for now, request in enumerate([write(11, 0), write(102, 147, 2), write(64, 1)]):
        firmware.receive(request, now)
    assert firmware.motors[0].drive.torque == pytest.approx(0.52 * 0.1**0.5)  # a tenth of the current at stall


@pytest.mark.parametrize("model", ["XL330-M288", "XC330-T288"])
def test_a_servo_that_senses_its_supply_has_no_torque_mode_but_reports_its_torque(serial_arm, model):
    arm = serial_arm(emulated_model=model, **{"in": []})
    with pytest.raises(Fault, match=f"is an {model}, which regulates its supply's current"):
        arm.run(graph=arm.load(**HOLDING))
    assert arm.written() == []
    arm.emulated.going = True  # so that nothing overwrites the samples
    speeds, efforts = [0, 0, 0, 2, -4, 3], [0.05, -0.2, 0.45, 0.1, -0.15, 0]
    for servo, speed, effort in zip(arm.servos, speeds, efforts, strict=True):
        servo.motor.sample = (np.pi, speed, effort)
    assert_allclose(arm.run(0.02)["arm.effort"][0], efforts, atol=0.004)


def test_an_xl330_that_holds_more_than_max_effort_is_not_taken_over(serial_arm):
    arm = serial_arm(emulated_model="XL330-M288", max_effort=0.1)
    arm.emulated.going = True
    arm.elbow.memory[x.TABLE.torque], arm.elbow.motor.sample = 1, (np.pi, 0, 0.2)
    with pytest.raises(Fault, match=r"elbow_flex .id 3. holds 0.2 N m"):
        arm.run()


@pytest.mark.parametrize(("deaf", "heard_again"), [(0.003, False), (0.02, True)])
def test_a_silent_servo_in_torque_mode_holds_its_load_with_no_host(serial_arm, deaf, heard_again):
    arm, seen = serial_arm(**HOLDING), {}
    lift = arm.servos[1]
    store = lift.store

    def store_slowly(address, data):
        store(address, data)
        if address == x.TABLE.mode.address and lift.mode == "velocity":
            lift.deaf_until, seen["angle"] = lift.now + deaf, arm.angles()[1]

    lift.store = store_slowly
    lift.answers = lambda _: not arm.emulated.going or (heard_again and bool(seen))
    with pytest.raises(Fault, match=r"nothing has come from arm.shoulder_lift") as caught:
        arm.run(1)
    assert bool(caught.value.result.stopped.failures) != heard_again
    arm.wait(1)
    assert arm.angles()[1] == pytest.approx(seen["angle"], abs=np.radians(5))
    assert 1.39 < lift.motor.drive.limit <= 1.4


def test_a_stop_gives_its_limits_back_to_a_servo_that_has_restarted_with_its_torque_on(serial_arm, monkeypatch):
    arm, take = serial_arm(), Stopping.take

    def restart_and_take(stopping):
        arm.elbow.restart()
        arm.elbow.memory[x.TABLE.torque] = 1
        take(stopping)

    monkeypatch.setattr(Stopping, "take", restart_and_take)
    arm.run(0.05)
    assert (arm.values(x.GOAL_PWM), arm.values(x.PROFILE_VELOCITY)) == ([302] * 6, [43] * 6)
