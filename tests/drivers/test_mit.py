import math
import random
from itertools import pairwise

import pytest
from can_rigs import ARM, AXIS, PORT, START, CanArm, arm, examples, tapped

from blockrun.drivers.driver import DAMP, POSITION, RELEASE, TORQUE, VELOCITY, Setpoint
from blockrun.drivers.links import Frame
from blockrun.drivers.protocols.mit import codec
from blockrun.drivers.protocols.mit.cubemars import CubeMars
from blockrun.drivers.protocols.mit.damiao import Damiao
from blockrun.runtime import Fault, GraphError, Invalid
from blockrun.tools.cli.dispatch import main


def test_every_example_frame():
    frames, driver = examples("mit"), Damiao(PORT, [1], TORQUE, [AXIS], 0.3)
    sent = tapped(driver)
    driver.ask()
    driver.switch_on(0, Setpoint(TORQUE))
    driver.command([Setpoint(RELEASE)])
    assert sent == [frames[name] for name in ("refresh", "all_zero", "enable", "all_zero", "disable")]
    assert frames["set_zero"].data == codec.SPECIAL + b"\xfe"
    assert frames["command"].data == codec.DM4310.encode(1, -2, 20, 1, 0.5)
    driver.decode(frames["reply"])
    assert driver.samples == [pytest.approx((0.9997, -2, 0.4957), abs=1e-4)]
    assert len(frames) == 7


@pytest.mark.parametrize("below", range(20))
def test_a_saturated_command_is_never_a_special_one(below):
    torque = 10 - below * codec.DM4310.command[-1].step
    data = codec.DM4310.encode(99, 99, 999, 99, torque)
    assert not data.startswith(codec.SPECIAL)
    assert codec.unpack(data, codec.DM4310.command) == pytest.approx((12.5, 30, 500, 5, torque), abs=4e-4)


def test_a_value_out_of_range_stays_in_its_field():
    assert codec.DM4310.encode(-99, 99, -1, 99, -99).hex() == "0000fff000fff000"


def test_no_command_gives_more_than_max_effort_at_the_last_sample():
    rng, driver = random.Random(0), Damiao(PORT, [1], POSITION, [AXIS], 0.3)
    for _ in range(2000):
        q, v, _ = driver.latest[0] = rng.uniform(-2, 2), rng.uniform(-8, 8), 0
        setpoint = Setpoint(rng.choice([POSITION, VELOCITY]), rng.uniform(-2, 2))
        position, velocity, kp, kd, torque = codec.unpack(driver.frame(0, setpoint).data, codec.DM4310.command)
        assert abs(kp * (position - q) + kd * (velocity - v) + torque) < 1.5 + 0.07  # and the fields' rounding


def test_damping_from_an_old_sample_still_aims_at_rest():
    driver = Damiao(PORT, [1], VELOCITY, [AXIS], 0.3)
    driver.latest[0] = 0, 8, 0
    _, velocity, _, kd, _ = codec.unpack(driver.frame(0, Setpoint(DAMP)).data, codec.DM4310.command)
    assert (velocity, kd) == pytest.approx((0, 1.5 / 8), abs=0.01)


def test_a_cubemars_reply_of_six_bytes_is_matched_by_its_first():
    driver = CubeMars(PORT, [1, 2], POSITION, [AXIS] * 2, 0.3, stated=[codec.DM4310] * 2)
    driver.decode(Frame(0, bytes.fromhex("02 8A 3C 77 78 65")))
    assert driver.samples == [None, pytest.approx((0.9997, -2, 0.4957), abs=1e-4)]


def test_a_damiaos_ranges_are_read_from_it():
    with CanArm("damiao", ranges=[[6, 10, 28]], gravity=0) as can_arm:
        assert can_arm.run(params={"ranges": "unset"})["arm.position"] == pytest.approx(START, abs=0.003)
        with pytest.raises(Fault, match=r"has the ranges \[6, 10, 28\], which are not the rig's"):
            can_arm.run(params={"ranges": [[12.5, 10, 28]]})
        with pytest.raises(Fault, match="min or max of 7 rad at the drive, whose range ends at 6"):
            can_arm.run(params={"ranges": "unset", "max": 7})


def test_a_damiao_may_answer_on_another_id():
    with CanArm("damiao", reply_ids=0x234) as can_arm:
        assert can_arm.run().ticks == 30


@pytest.mark.parametrize(("stored", "given"), [(0, "unset"), (0, 0), (3, 3)])
def test_a_damiao_without_a_master_id_of_its_own_is_read_but_not_driven(stored, given):
    with CanArm("damiao", reply_ids=stored, gravity=0) as can_arm:
        with pytest.raises(Fault, match=f"has the master id {stored}, .* Set it to 0x13"):
            can_arm.run(params={"reply_ids": given})
        assert can_arm.run(params={"reply_ids": given}, read_only=True).ticks == 30
    assert not any(can_arm.drives)


def test_two_damiaos_with_one_master_id_are_refused():
    text = ARM.replace("[elbow]", "[hip, knee, ankle]").replace("ids: [3]", "ids: [3, 4, 5]")
    text = text.replace("mass: 0.3", "mass: [1, 1, 1]")
    with (
        CanArm("damiao", text=text, reply_ids=20, goal=[1.2] * 3) as can_arm,
        pytest.raises(Fault, match=r"knee .* 0x14"),
    ):
        can_arm.run()


@pytest.mark.parametrize(("stop", "left"), [("release", 70_000), ("hold", 6000)])
def test_a_released_damiao_gets_its_own_watchdog_back(stop, left):
    with CanArm("damiao", stop=stop, gravity=0) as can_arm:
        can_arm.device.registers[codec.TIMEOUT] = 70_000
        can_arm.run()
    assert can_arm.device.registers[codec.TIMEOUT] == pytest.approx(left, abs=1)


def test_a_damiao_on_can_fd_is_found_by_a_scan_and_runs(monkeypatch, capsys):
    with CanArm("damiao", data_bitrate=5_000_000) as can_arm:
        monkeypatch.setattr("blockrun.drivers.buses.bus.Clock", lambda: can_arm)
        assert main(["scan", can_arm.wire.stand_in.name, "--protocol", "mit"]) == 0
        assert "data_bitrate: 5000000" in capsys.readouterr().out
        assert can_arm.run().ticks == 30


@pytest.mark.parametrize("maker", [Damiao, CubeMars])
@pytest.mark.parametrize("kind", [POSITION, DAMP])
def test_a_runaway_gets_no_more_than_max_effort_wherever_it_goes(maker, kind):
    """The motor turns against its encoder, so every torque adds to its speed."""
    driver, layout = maker(PORT, [1], POSITION, [AXIS], 0.3, stated=[codec.DM4310]), codec.DM4310
    q, v, torques = 0.0, 0.5, []
    while q < 12:
        sample = q, v, 0.0
        position, velocity, kp, kd, torque = codec.unpack(driver.frame(0, Setpoint(kind)).data, layout.command)
        for _ in range(5):
            torques.append(torque + kp * (position - q) + kd * (velocity - v))
            v -= torques[-1] / 0.06 * 0.001
            q += v * 0.001
        driver.decode(Frame(0, bytes([1, *codec.pack(sample, layout.reply), 30, 0])))
    assert max(map(abs, torques)) == pytest.approx(1.5, abs=0.06)


@pytest.mark.parametrize("gains", [{}, {"kp": "unset", "kd": "unset"}])
def test_reading_a_cubemars_leaves_a_load_where_another_program_holds_it(gains):
    with CanArm("cubemars") as can_arm:
        can_arm.tell(Frame(3, codec.MitLayout([12.5, 50, 18]).encode(START, 0, 20, 1, 0)), Frame(3, codec.ENABLE))
        can_arm.emulated.go(can_arm.now())
        can_arm.wait(1)
        held_at, can_arm.text = can_arm.motor.sample[0], ARM.replace("in: goal, ", "")
        positions = can_arm.run(params=gains)["arm.position"]
        can_arm.wait(1)
    assert [*positions.ravel(), can_arm.motor.sample[0]] == pytest.approx([held_at] * 31, abs=0.003)


def test_a_cubemars_is_sent_nothing_until_the_operator_agrees(monkeypatch, capsys):
    monkeypatch.setattr("builtins.input", lambda: "n")
    with CanArm("cubemars") as can_arm, pytest.raises(Invalid, match="nothing was sent"):
        can_arm.run(read_only=True, yes=False)
    assert "Support the load" in capsys.readouterr().err
    assert not can_arm.wire.received


def test_asking_a_cubemars_that_was_released_never_enables_it():
    driver = CubeMars(PORT, [1], POSITION, [AXIS], 0.3, stated=[codec.DM4310])
    sent = tapped(driver)
    driver.halt([Setpoint(RELEASE)])
    for _ in range(10):
        driver.ask()
    assert sent == [Frame(1, codec.DISABLE)] * 11


def test_no_frame_to_a_cubemars_can_meet_its_reply_to_the_last():
    with CanArm("cubemars") as can_arm:
        can_arm.run(0.05)
    times = [time for time, _ in can_arm.wire.received]
    assert min(b - a for a, b in pairwise(times)) > 1.99 * PORT.frame_seconds(Frame(3, bytes(8)))


def test_a_cubemars_speed_that_wraps_is_read_on():
    layout, speeds = codec.MitLayout([12.5, 8, 144]), [6, 7, 7.9, 8.5, 9.5, 8.2, 7, -3, -7.5, -8.5, 0, 5]
    driver, position, read = CubeMars(PORT, [1], POSITION, [AXIS], 0.3, stated=[layout]), 0, []
    for speed in speeds:
        position += 0.01 * speed
        driver.decode(Frame(1, bytes([1, *codec.pack((position, math.remainder(speed, 16), 0), layout.reply)])))
        read.append(driver.samples[0][1])
    assert read == pytest.approx(speeds, abs=0.005)


def test_a_damiao_in_another_mode_is_switched_only_while_it_is_disabled():
    with CanArm("damiao", stop="release", gravity=0) as can_arm:
        can_arm.tell(codec.service(3, codec.WRITE, codec.CONTROL_MODE, 2))
        can_arm.run()
        assert can_arm.device.registers[codec.CONTROL_MODE] == codec.MIT_MODE
        can_arm.tell(
            codec.service(3, codec.WRITE, codec.TIMEOUT, 0), codec.service(3, codec.WRITE, codec.CONTROL_MODE, 2)
        )
        can_arm.tell(Frame(3, codec.ENABLE))
        with pytest.raises(Fault, match="is driving in control mode 2"):
            can_arm.run()
        assert can_arm.motor.drive


@pytest.mark.parametrize(
    ("rig", "params", "message"),
    [
        ("damiao", {"kp": 501}, "has a kp of 501 at the drive. Keep it from 0.122 to 500"),
        ("damiao", {"kp": 1, "gear": 4}, "has a kp of 0.0625 at the drive"),
        ("damiao", {"kd": 6}, "has a kd of 6 at the drive"),
        ("damiao", {"kd": "unset"}, "needs kd in position mode"),
        ("damiao", {"kp": "unset", "mode": "torque"}, "needs kp to hold at a stop"),
        ("damiao", {"ranges": [[1, 2, 3]] * 2}, "found 2 rows for 1 joints"),
        ("cubemars", {"max_effort": 19}, "max_effort of 19 N m at the drive, whose range ends at 18"),
        ("cubemars", {"max_effort": 17}, "Reduce it to 16.2 or less"),
        ("cubemars", {"max": 13}, "min or max of 13 rad"),
    ],
)
def test_what_the_fields_cannot_carry_is_refused_at_load(rig, params, message):
    with pytest.raises(GraphError, match=message):
        arm(rig, **params)


def test_a_cubemars_needs_its_ranges():
    with pytest.raises(GraphError, match="does not tell the ranges"):
        arm("cubemars", ARM.replace("ranges: [[12.5, 50, 18]], ", ""))
