import json
import math

import pytest
from can_rigs import AXIS, PORT, CanArm, arm, examples, tapped

from blockrun.drivers.driver import POSITION, TORQUE, Setpoint
from blockrun.drivers.protocols.odrive import codec
from blockrun.drivers.protocols.odrive.driver import OdriveDrives
from blockrun.runtime import Fault, GraphError
from blockrun.tools.cli.dispatch import main

MEANINGS = {
    "closed_loop": (codec.SET_STATE, codec.CLOSED_LOOP),
    "controller_mode": (codec.SET_MODE, codec.POSITION_CONTROL, codec.PASSTHROUGH),
    "input_pos": (codec.INPUT_POSITION, 1.5, 500, -250),
    "input_torque": (codec.INPUT_TORQUE, 0.5),
    "heartbeat": (codec.HEARTBEAT, codec.WATCHDOG_EXPIRED, codec.IDLE, 3, 0),
    "encoder": (codec.ESTIMATES, 1.5, -2),
    "estop": (codec.ESTOP,),
    "clear_errors": (codec.CLEAR_ERRORS, 0),
}


def endpoints(write, firmware="0.6.10", first=200):
    numbers = {name: {"id": number} for number, name in enumerate(codec.SETTINGS, first)}
    content = {"fw_version": firmware, "hw_version": "4.4.58", "endpoints": numbers}
    return write(f"{firmware}.json", json.dumps(content)).name


def settings_in_a_run(can_arm):
    seen, cycle = [], can_arm.firmware.cycle

    def watched(now):
        if can_arm.motor.drive and can_arm.device.settings[codec.WATCHDOG_ON]:
            seen.append(dict(can_arm.device.settings))
        return cycle(now)

    can_arm.firmware.cycle = watched
    can_arm.run()
    return seen[-1]


@pytest.mark.parametrize(("name", "frame"), examples("odrive").items())
def test_every_example_frame(name, frame):
    command, *values = MEANINGS[name]
    assert codec.encode(1, command, *values) == frame
    assert codec.values_in(frame) == tuple(values)


def test_the_driver_speaks_in_turns():
    frames, driver = examples("odrive"), OdriveDrives(PORT, [1], POSITION, [AXIS], 0.3)
    sent = tapped(driver)
    driver.command([Setpoint(POSITION, 3 * math.pi)])
    driver.command([Setpoint(TORQUE, 0.5)])
    assert [frame.data for frame in sent] == [frames["input_pos"].data[:4] + bytes(4), frames["input_torque"].data]
    driver.decode(frames["encoder"])
    assert driver.samples[0][:2] == pytest.approx((3 * math.pi, -4 * math.pi))


def test_a_setting_is_addressed_as_the_manual_lays_out():
    table = codec.Endpoints((4, 4, 58), (0, 6, 10), {codec.WATCHDOG_TIME: 0x1C8})
    assert table.access(1, codec.WATCHDOG_TIME)[:2] == (0x24, bytes.fromhex("00 C8 01 00"))
    assert table.access(1, codec.WATCHDOG_TIME, 0.5).data == bytes.fromhex("01 C8 01 00 00 00 00 3F")


def test_a_drive_is_armed_by_the_numbers_of_its_own_build(write):
    with CanArm("odrive", endpoints=endpoints(write), stop="release") as can_arm:
        settings = settings_in_a_run(can_arm)
    wanted = {codec.WATCHDOG_ON: True, codec.WATCHDOG_TIME: 0.3, codec.LEAST_TORQUE: -1.5, codec.MOST_TORQUE: 1.5}
    assert {name: settings[name] for name in wanted} == pytest.approx(wanted)


def test_a_released_drive_is_as_it_was_found():
    with CanArm("odrive", stop="release") as can_arm:
        can_arm.device.settings |= {codec.SPEED_LIMIT: 4, codec.VELOCITY_GAIN: 0.25, codec.INTEGRATOR_GAIN: 0.5}
        found = dict(can_arm.device.settings)
        assert settings_in_a_run(can_arm) != found
        can_arm.wait(1)
    assert (can_arm.device.settings, can_arm.device.errors) == (pytest.approx(found), 0)


def test_the_speed_limit_leaves_all_of_max_effort_and_trips_no_sooner_and_ends_with_the_run():
    with CanArm("odrive") as can_arm:
        can_arm.device.settings[codec.SPEED_LIMIT] = 4
        settings = settings_in_a_run(can_arm)
    assert settings[codec.SPEED_LIMIT] * math.tau == pytest.approx(8 + 1.5 / 1)
    assert settings[codec.SPEED_LIMIT] * settings[codec.SPEED_TOLERANCE] == pytest.approx(4 * 1.2)
    assert [can_arm.device.settings[name] for name in (codec.SPEED_LIMIT, codec.SPEED_TOLERANCE)] == pytest.approx(
        [4, 1.2]
    )


def test_a_drive_with_an_automatic_bit_rate_is_woken_by_a_run():
    with CanArm("odrive") as can_arm:
        can_arm.device.detecting = 1
        assert can_arm.run().ticks == 30


def test_a_drive_with_an_automatic_bit_rate_is_woken_only_by_a_scan_that_names_it(monkeypatch, capsys):
    with CanArm("odrive") as can_arm:
        can_arm.device.detecting = 1
        monkeypatch.setattr("blockrun.drivers.buses.bus.Clock", lambda: can_arm)
        assert main(["scan", can_arm.wire.stand_in.name]) == 3
        assert ("wake them with --protocol odrive" in capsys.readouterr().err, list(can_arm.wire.received)) == (
            True,
            [],
        )
        assert main(["scan", can_arm.wire.stand_in.name, "--protocol", "odrive"]) == 0
    assert "ids: [3]" in capsys.readouterr().out
    assert not any(can_arm.drives)


def test_every_error_of_the_firmware_has_a_name():
    assert "0x" not in codec.show_errors(0x5E01FF7F)


def test_without_those_numbers_it_can_be_read_but_is_neither_written_to_nor_enabled(write):
    with CanArm("odrive", endpoints=endpoints(write), gravity=0) as can_arm:
        for given, message in [("unset", "watchdog .* cannot be set"), (endpoints(write, "0.6.9", 7), "with 0.6.9")]:
            with pytest.raises(Fault, match=f"is hardware 4.4.58 with firmware 0.6.10, .*{message}.*`endpoints`"):
                can_arm.run(params={"endpoints": given})
        assert can_arm.run(params={"endpoints": "unset"}, read_only=True).ticks == 30
    assert all(frame.remote for _, frame in can_arm.wire.received)


def test_firmware_of_another_series_is_refused(write):
    with (
        CanArm("odrive", endpoints=endpoints(write, "0.5.6")) as can_arm,
        pytest.raises(Fault, match=r"firmware 0\.5\.6"),
    ):
        can_arm.run(read_only=True)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        (codec.SPEED_LIMIT, 1, "vel_limit of 1 turn/s, past which it goes limp"),
        (codec.CIRCULAR, True, "wraps its setpoints"),
        (codec.HEARTBEAT_MS, 0, "sends no heartbeat"),
    ],
)
def test_a_setting_that_would_spoil_the_run_is_named(name, value, message):
    with CanArm("odrive") as can_arm:
        can_arm.device.settings[name] = value
        with pytest.raises(Fault, match=f"{message}.*{name}"):
            can_arm.run()
    assert not any(can_arm.drives)


def test_an_emergency_stop_is_not_cleared_along_with_the_watchdog():
    with CanArm("odrive") as can_arm:
        can_arm.device.disarm(codec.WATCHDOG_EXPIRED)
        can_arm.tell(codec.encode(3, codec.ESTOP))
        with pytest.raises(Fault, match="reports an emergency stop"):
            can_arm.run()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<html>", "cannot read bad.json"),
        ("[]", "cannot read bad.json"),
        ('{"hw_version": "4.4.58", "fw_version": "0.6.1", "endpoints": {}}', "bad.json has no entry 'axis0"),
    ],
)
def test_a_bad_endpoints_file_is_refused_at_load(write, text, message):
    with pytest.raises(GraphError, match=message):
        arm("odrive", endpoints=write("bad.json", text).name)


def test_kp_needs_kd():
    with pytest.raises(GraphError, match="there is no kd"):
        arm("odrive", kd="unset")
