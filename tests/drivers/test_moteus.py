import asyncio
import math

import moteus
import pytest
from can_rigs import ARM, AXIS, PORT, START, CanArm, arm, examples, tapped
from moteus import Register

from blockrun.drivers.buses.bus import Bus
from blockrun.drivers.driver import POSITION, RELEASE, STAY, TORQUE, VELOCITY, Setpoint
from blockrun.drivers.protocols.moteus import codec
from blockrun.drivers.protocols.moteus.commands import Commands, StoredSettings
from blockrun.drivers.protocols.moteus.driver import MoteusDrives
from blockrun.drivers.stop.stopping import release
from blockrun.runtime import Fault
from blockrun.tools.terminal import TerminalOperator


def test_every_example_frame():
    frames, driver = examples("moteus"), MoteusDrives(PORT, [1], POSITION, [AXIS], 0.3)
    sent = tapped(driver)
    driver.ask()
    assert sent == [frames["query"]]
    assert codec.frame(1, codec.set_mode(codec.STOPPED)) == frames["stop"]
    goal = codec.subframe(codec.WRITE, codec.FLOAT, codec.GOAL_POSITION, [0.5, 0, 0.25])
    assert codec.frame(0x8001, codec.set_mode(codec.POSITION_MODE) + goal + codec.QUERY) == frames["position"]
    driver.decode(frames["reply"])
    assert (driver.samples, driver.enabled, driver.faults) == ([(math.pi, -math.tau, 0.25)], [True], [""])
    assert len(frames) == 4


def test_an_active_limit_is_no_fault():
    reply, driver = examples("moteus")["reply"], MoteusDrives(PORT, [1], POSITION, [AXIS], 0.3)
    driver.decode(reply._replace(data=reply.data[:21] + bytes([102]) + reply.data[22:]))
    assert (driver.enabled, driver.faults) == ([True], [""])


@pytest.mark.parametrize(
    ("setpoint", "registers"),
    [
        (Setpoint(POSITION, math.pi), {Register.COMMAND_POSITION: 0.5}),
        (Setpoint(VELOCITY, math.pi), {Register.COMMAND_VELOCITY: 0.5, Register.COMMAND_KD_SCALE: 1}),
        (Setpoint(TORQUE, 0.5), {Register.COMMAND_FEEDFORWARD_TORQUE: 0.5, Register.COMMAND_KD_SCALE: 0}),
    ],
)
def test_the_vendors_parser_reads_our_commands(setpoint, registers):
    driver = MoteusDrives(PORT, [1], setpoint.kind, [AXIS], 0.25)
    driver._commands = [Commands(AXIS, 0.25, StoredSettings(acceleration=50))]
    sent = tapped(driver)
    driver.command([setpoint])
    written = {
        each.register: moteus.protocol.scale_register(each.register, each.resolution, each.value)
        for each in moteus.multiplex.parse_frame(sent[0].data)
        if each.type == moteus.multiplex.SubframeType.WRITE
    }
    wanted = {Register.MODE: 10, Register.COMMAND_POSITION_MAX_TORQUE: 1.5, Register.COMMAND_TIMEOUT: 0.25}
    wanted[Register.COMMAND_VELOCITY_LIMIT] = 8 / math.tau
    if setpoint.kind != POSITION:
        wanted |= {Register.COMMAND_POSITION: math.nan, Register.COMMAND_KP_SCALE: 0, Register.COMMAND_ILIMIT_SCALE: 0}
    assert written == pytest.approx(wanted | registers, nan_ok=True)


@pytest.mark.parametrize("kind", [moteus.F32, moteus.INT16, moteus.INT32])
def test_the_vendors_package_drives_the_emulator(serve, kind):
    emulated = serve(arm("moteus", gravity=0))
    (motor,) = emulated.physics.motors[emulated.groups[0]]
    query, command = moteus.QueryResolution(), moteus.PositionResolution()
    query.position = query.velocity = query.torque = command.position = command.maximum_torque = kind

    async def until(ask, done):
        while not done(values := (await ask()).values):
            await asyncio.sleep(0.005)
        return values

    async def drive():
        channel = emulated.port.partition(":")[2]
        transport = moteus.PythonCan(interface="slcan", channel=channel, sleep_after_open=0, ignore_config=True)
        try:
            servo = moteus.Controller(3, query, command, transport=transport)
            values = (await servo.query()).values
            assert (values[Register.MODE], values[Register.VOLTAGE]) == (0, 24)
            assert values[Register.POSITION] == pytest.approx(START / math.tau, abs=1e-4)
            stream = moteus.Stream(servo, use_flow_control=False)
            stored = await stream.command(b"conf get servo.pid_position.kp", allow_any_response=True)
            assert float(stored) == pytest.approx(20 * math.tau)
            await servo.set_position(position=0.15, maximum_torque=1, watchdog_timeout=math.nan)
            await until(servo.query, lambda values: abs(values[Register.POSITION] - 0.15) < 0.002)
            assert (motor.drive.position, motor.drive.limit) == pytest.approx((0.15 * math.tau, 1), abs=1e-3)
            await servo.set_position(position=math.nan)
            await until(servo.query, lambda values: values[Register.MODE] == moteus.Mode.TIMEOUT)
            await servo.set_position(position=math.nan, watchdog_timeout=math.nan)
            assert (await servo.query()).values[Register.MODE] == moteus.Mode.TIMEOUT
            await servo.set_stop()
            assert (await servo.query()).values[Register.MODE] == moteus.Mode.STOPPED
        finally:
            transport.close()

    asyncio.run(asyncio.wait_for(drive(), 60))
    assert motor.drive is None


def test_gains_that_are_not_the_stored_ones_are_refused():
    with CanArm("moteus") as can_arm:
        can_arm.device.printed = b"7\r\n"  # another program left it unread
        with pytest.raises(Fault, match=r"stores a servo.pid_position.kp of 125.7.*conf set \S+ 188.5"):
            can_arm.run(params={"kp": 30})
        assert not any(can_arm.drives)
        assert can_arm.run(params={"kp": "unset", "kd": "unset"}).ticks == 30


def test_a_drive_that_shows_that_it_has_stopped_is_not_enabled_by_a_later_command():
    reply, driver = examples("moteus")["reply"], MoteusDrives(PORT, [1], POSITION, [AXIS], 0.3)
    sent = tapped(driver)
    driver.decode(reply._replace(data=b"\x21\x00\x00" + reply.data[3:]))
    driver.command([Setpoint(POSITION, 1)])
    driver.halt([Setpoint(POSITION, 1)])
    assert sent == [examples("moteus")["query"]] * 2


def test_releasing_from_the_command_line_leaves_a_fault_latched():
    with CanArm("moteus", "arm=overload", stop=RELEASE) as can_arm:
        group = can_arm.emulated.groups[0]
        with Bus(can_arm.wire.stand_in, [group.driver], can_arm):
            assert not release([group], can_arm, TerminalOperator()).failures()
    assert can_arm.device.fault == codec.TOO_HOT


STORED = pytest.mark.parametrize("acceleration", [math.nan, 50, 2])


@STORED
@pytest.mark.parametrize(("mode", "goal", "gravity"), [("torque", -0.1, 0), ("velocity", -0.8, 9.81)])
def test_a_hold_does_not_pull_towards_the_drives_stale_control_position(acceleration, mode, goal, gravity):
    with CanArm("moteus", mode=mode, goal=goal, gravity=gravity) as can_arm:
        can_arm.device.settings[codec.STORED_ACCELERATION] = acceleration
        samples = can_arm.trace()
        left_at = can_arm.run(1)["arm.position"][-1, 0]
        can_arm.wait(0.5)
    arrived = next(i for i, (position, _, _) in enumerate(samples) if position <= left_at)
    assert left_at < START - 0.3
    swing = [position - left_at for position, _, _ in samples[arrived:]]
    assert -0.12 < min(swing) <= max(swing) < 0.04  # its braking distance, and its sag


@STORED
def test_a_position_run_starts_from_where_a_damped_load_has_sunk(acceleration):
    with CanArm("moteus", stop="damp") as can_arm:
        can_arm.device.settings[codec.STORED_ACCELERATION] = acceleration
        can_arm.run(0.05)
        can_arm.wait(1.5)
        sunk_to = can_arm.motor.sample[0]
        positions = can_arm.run(params={"goal": sunk_to})["arm.position"]
    assert sunk_to > START + 0.5
    assert positions == pytest.approx(sunk_to, abs=0.06)


def test_a_loaded_joint_in_velocity_mode_does_not_stall_when_its_control_position_reaches_a_bound():
    with CanArm("moteus", text=ARM.replace("min: -2", "min: 0"), mode="velocity", goal=-1, kd=0.6) as can_arm:
        can_arm.device.settings |= {"servopos.position_min": -0.05 / math.tau, "servopos.position_max": 0.5}
        result = can_arm.run(1.8)
    # Gravity takes at most 0.44 of the 0.6 N m that the loop gives at rest.
    assert result["arm.velocity"][20:].max() < -0.15


def test_a_joint_that_was_held_back_does_not_chase_the_control_position():
    text = ARM.replace("max_speed: 8", "max_speed: 0.5").replace("100 Hz", "200 Hz")
    with CanArm("moteus", text=text, goal=2.5, gravity=0, kp=10, kd=0.6) as can_arm:
        can_arm.device.settings[codec.STORED_ACCELERATION] = 2
        cycle = can_arm.firmware.cycle

        def held_back(now):
            replies = cycle(now)
            if (
                can_arm.motor.drive
                and can_arm.motor.drive.position < START + 0.14
                and can_arm.motor.sample[0] < START + 0.01
            ):
                can_arm.motor.drive = can_arm.motor.drive._replace(limit=0.0)
            return replies

        can_arm.firmware.cycle = held_back
        assert 0.7 < can_arm.run(0.8)["arm.velocity"].max() < 2 * 0.5


def test_the_recapture_is_the_vendors():
    assert moteus.Controller().make_recapture_position_velocity().data == codec.RECAPTURING


@pytest.mark.parametrize(("stored", "sent"), [(math.nan, 8 / math.tau), (9, 8 / math.tau), (0.5, 0.5)])
def test_the_speed_limit_is_the_lesser_of_the_rigs_and_the_stored_one(stored, sent):
    with CanArm("moteus") as can_arm:
        can_arm.device.settings[codec.STORED_SPEED] = stored
        can_arm.run(0.05)
    assert can_arm.device.command[codec.VELOCITY_LIMIT] == pytest.approx(sent)


@pytest.mark.parametrize("lost", [0, 2, 20])
@pytest.mark.parametrize("heard", [True, False])
def test_told_to_stay_it_neither_goes_back_nor_creeps_whatever_frames_are_lost(lost, heard):
    driver = MoteusDrives(PORT, [3], TORQUE, [AXIS], 1)
    driver.driving, sent = True, tapped(driver)
    with CanArm("moteus") as can_arm:
        can_arm.emulated.go(can_arm.now())
        driver.enable([Setpoint(TORQUE, -0.6)])
        can_arm.tell(sent[-1])
        can_arm.wait(0.5)
        goals = []
        for number in range(60):
            driver.halt([Setpoint(STAY)])
            for reply in can_arm.firmware.receive(sent[-1], can_arm.now()) if number >= lost else ():
                if heard:
                    driver.decode(reply.frame)
            can_arm.wait(0.01)
            goals += [can_arm.motor.drive.position] if can_arm.motor.drive.kp else []
    assert bool(goals) == (heard or lost < 3)  # or else its watchdog stops it
    assert all(goal < START - 0.3 for goal in goals)
    assert len(set(goals[3:])) <= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda device: setattr(device, "can_recapture", False), "firmware from before 2024-01-06"),
        (
            lambda device: device.settings.update({"servopos.position_max": 0.3}),
            r"range reaches 0.4775. Run `conf set servopos.position_max 0.497`",
        ),
    ],
)
def test_a_drive_that_could_not_follow_is_not_enabled(change, message):
    with CanArm("moteus") as can_arm:
        change(can_arm.device)
        with pytest.raises(Fault, match=message):
            can_arm.run()
    assert not any(can_arm.drives)
