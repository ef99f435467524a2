"""What the MIT, ODrive and moteus drivers must all do, each against its emulator."""

import math
import pickle
import random
import subprocess

import numpy as np
import pytest
from can_rigs import ARM, START, CanArm, arm, tapped
from one_joint import command, eventually

from blockrun.drivers.driver import POSITION, Setpoint
from blockrun.drivers.hardware import RigHardware
from blockrun.drivers.links import FD_LENGTHS, Frame
from blockrun.drivers.protocols.mit import codec as mit_codec
from blockrun.drivers.protocols.moteus import codec as moteus_codec
from blockrun.drivers.protocols.odrive import codec as odrive_codec
from blockrun.runtime import Fault, GraphError

RIGS = ["damiao", "cubemars", "odrive", "moteus"]
WATCHED = ["damiao", "odrive", "moteus"]
MODES = {"position": START, "velocity": 0, "torque": -0.41}  # each with a command that about keeps the arm up
every_rig, every_mode = pytest.mark.parametrize("rig", RIGS), pytest.mark.parametrize("mode", MODES)


def holding(rig, position):
    """What another program sends to have drive 3 hold a position with no watchdog."""
    if rig == "odrive":
        goal = odrive_codec.encode(3, odrive_codec.INPUT_POSITION, position / math.tau, 0, 0)
        return [goal, odrive_codec.encode(3, odrive_codec.SET_STATE, odrive_codec.CLOSED_LOOP)]
    if rig == "moteus":
        goal = moteus_codec.subframe(0, moteus_codec.FLOAT, 0x20, [position / math.tau, 0, 0, 1, 1, 9, 0, math.nan])
        return [moteus_codec.frame(3, moteus_codec.set_mode(10) + goal)]
    layout = mit_codec.DM4310 if rig == "damiao" else mit_codec.MitLayout([12.5, 50, 18])
    return [Frame(3, layout.encode(position, 0, 20, 1, 0)), Frame(3, mit_codec.ENABLE)]


def hold_under_gravity(can_arm):
    can_arm.tell(*holding(can_arm.rig, START))
    can_arm.emulated.go(can_arm.now())
    can_arm.wait(0.5)
    can_arm.drives.clear()


def assert_never_driven(can_arm):
    """An idle CubeMars answers only once it is enabled. Zero torque has no code, and the nearest is 18 / 4095."""
    enabled = [drive for drive in can_arm.drives if drive]
    assert all(
        can_arm.rig == "cubemars" and drive.kp == drive.kd == 0 and abs(drive.torque) < 0.005 for drive in enabled
    )
    assert can_arm.motor.drive is None


def anchor(result, mode):
    """A hold keeps the last goal, if that is a position."""
    return START if mode == "position" else result["arm.position"][-1, 0]


def fall_silent(can_arm, at, seconds):
    """The host's frames are lost for a while, from this long after now."""
    take, begins = can_arm.wire.take, can_arm.now() + at
    can_arm.wire.take = lambda: [frame for frame in take() if not begins <= can_arm.now() < begins + seconds]


@every_rig
@pytest.mark.parametrize(("mode", "goal"), [("position", 0.8), ("velocity", -0.5), ("torque", -0.6)])
def test_the_arm_moves_as_in_simulation(rig, mode, goal):
    params = {"mode": mode, "goal": goal, "sign": -1, "gear": 1.5}
    with CanArm(rig, **params) as can_arm:
        real = can_arm.run(0.5)
    simulated = arm("sim", **params).run(0.5, compiled=False)
    assert np.ptp(simulated["arm.position"]) > 0.03
    np.testing.assert_allclose(real["arm.position"][-1], simulated["arm.position"][-1], atol=0.03)
    np.testing.assert_allclose(real["arm.effort"][-1], simulated["arm.effort"][-1], atol=0.08)


@every_rig
@pytest.mark.parametrize(("mode", "goal"), [("position", -1), ("velocity", -6), ("torque", -9)])
def test_max_effort_holds_in_every_mode_and_in_the_stop(rig, mode, goal):
    with CanArm(rig, mode=mode, goal=goal, max_effort=0.8, kd=0.5) as can_arm:
        efforts = list(can_arm.run()["arm.effort"].ravel())
        for _ in range(5):
            can_arm.wait(0.01)
            efforts.append(can_arm.motor.sample[2])
    # An MIT drive's is cut at a sample that is a tick old, or older once nothing sends the stop.
    assert 0.75 < np.abs(efforts[:30]).max() < 0.8 * (1.3 if rig in RIGS[:2] else 1.001)
    assert rig in RIGS[:2] or np.abs(efforts).max() < 0.801


@every_rig
def test_fault_05_enabling_does_not_jump_to_zero(rig):
    with CanArm(rig, gravity=0) as can_arm:
        assert np.abs(can_arm.run()["arm.position"] - START).max() < 0.003
    assert all(abs(drive.position - START) < 0.003 for drive in can_arm.drives if drive and drive.kp)


@every_rig
def test_fault_05_a_drive_that_gives_no_feedback_is_not_driven(rig):
    with CanArm(rig, "arm=silent") as can_arm, pytest.raises(Fault, match=r"no answer from arm\.elbow \(\w+ 3\)"):
        can_arm.run()
    assert can_arm.drives
    assert_never_driven(can_arm)


@every_rig
@every_mode
def test_fault_06_the_last_runs_setpoint_does_not_resume(rig, mode):
    with CanArm(rig, gravity=0, mode="velocity", goal=0.3, stop="release") as can_arm:
        can_arm.run(0.05)
        can_arm.wait(3)  # it coasts nearly to rest
        can_arm.tell(*holding(rig, -1)[: rig != "moteus"])
        can_arm.drives.clear()
        here, _, _ = can_arm.motor.sample
        can_arm.run(0.05, {"mode": mode, "goal": here if mode == "position" else 0})
    torques = [d.torque + d.kp * (d.position - here) + d.kd * d.velocity for d in can_arm.drives if d]
    assert max(map(abs, torques)) < 0.05


@every_rig
@pytest.mark.parametrize("stop", ["hold", "release"])
def test_fault_09_an_overload_stops_the_run_and_stays_until_it_is_cleared_on_request(rig, stop):
    with CanArm(rig, "arm=overload@0.1s", gravity=0, stop=stop) as can_arm:
        for _ in range(2):
            with pytest.raises(
                Fault, match=r"arm\.elbow \(\w+ 3\) reports .*(overload|overheat|overcurrent)"
            ) as caught:
                can_arm.run()
            assert "`clear_faults=True`" in str(caught.value)
            assert can_arm.motor.drive is None
        if rig == "cubemars":
            with pytest.raises(Fault, match="Cycle its power"):
                can_arm.run(clear_faults=True)
        else:
            assert can_arm.run(clear_faults=True).ticks == 30


@pytest.mark.parametrize("rig", ["odrive", "moteus"])
@every_mode
def test_fault_12_a_hold_outlasts_the_host_under_gravity(rig, mode):
    with CanArm(rig, mode=mode, goal=MODES[mode]) as can_arm:
        left_at = anchor(can_arm.run(), mode)
        can_arm.wait(5)
        assert can_arm.motor.sample[:2] == pytest.approx((left_at + 0.41 / 20, 0), abs=0.005)


@pytest.mark.parametrize("rig", RIGS[:2])
@every_mode
def test_fault_12_an_mit_hold_is_a_spring_that_is_declared_to_need_the_host(rig, mode):
    with CanArm(rig, mode=mode, goal=MODES[mode]) as can_arm:
        left_at = anchor(can_arm.run(), mode)
        can_arm.wait(0.25)
        assert can_arm.motor.sample[0] == pytest.approx(left_at + 0.41 / 20, abs=0.015)
        assert can_arm.emulated.groups[0].stop_of(0).live


@every_rig
@every_mode
@pytest.mark.parametrize("stop", ["damp", "release"])
def test_fault_12_a_damped_load_sinks_and_a_released_one_drops(rig, mode, stop):
    with CanArm(rig, mode=mode, goal=MODES[mode], stop=stop) as can_arm:
        samples = can_arm.trace()
        can_arm.run(0.1)
        assert (can_arm.motor.drive is None) == (stop == "release")
    speed = next(speed for position, speed, _ in samples if position > START + 0.15)
    assert speed > 1.2 if stop == "release" else speed == pytest.approx(0.42 / 1.05, abs=0.04)


@every_rig
@every_mode
def test_enabling_keeps_up_a_load_that_is_already_held(rig, mode):
    with CanArm(rig, mode=mode, goal=MODES[mode], stop="hold") as can_arm:
        hold_under_gravity(can_arm)
        assert can_arm.run(0.05)["arm.position"].max() < START + 0.07
    assert all(can_arm.drives)


@every_rig
def test_a_held_load_that_is_more_than_max_effort_is_not_taken_over(rig):
    with CanArm(rig, max_effort=0.2) as can_arm:
        hold_under_gravity(can_arm)
        with pytest.raises(Fault, match="would drop that load"):
            can_arm.run()
        can_arm.wait(1)
        assert can_arm.motor.sample[0] < START + 0.03


@pytest.mark.parametrize("rig", WATCHED)
def test_fault_18_the_watchdog_stops_a_drive_that_hears_nothing_and_the_next_run_clears_it(rig):
    with CanArm(rig, gravity=0, mode="velocity", goal=0.3) as can_arm:
        fall_silent(can_arm, 0.3, 4)  # for longer than the stop is tried
        with pytest.raises(Fault):
            can_arm.run(1)
        can_arm.wait(4)
        assert not can_arm.motor.drive or can_arm.motor.drive[:3] == (0, 0, 0)
        assert can_arm.run()["arm.velocity"][-1, 0] == pytest.approx(0.3 / 1.05, abs=0.04)  # less its friction


@pytest.mark.parametrize("rig", WATCHED)
def test_fault_18_a_watchdog_that_runs_out_in_a_run_is_reported(rig):
    with CanArm(rig, gravity=0) as can_arm:
        cycle = can_arm.firmware.cycle

        def starve(now):
            if 0.4 < now < 0.41:
                can_arm.device.fed_at = -1
            return cycle(now)

        can_arm.firmware.cycle = starve
        with pytest.raises(Fault, match="reports that its watchdog ran out"):
            can_arm.run(1)
        assert rig != "moteus" or can_arm.motor.drive.kp == 20  # it only damped, so it can still take its hold


@pytest.mark.parametrize("rig", WATCHED)
def test_fault_18_no_watchdog_runs_out_at_start_behind_a_slow_adapter(rig):
    with CanArm(rig, "arm=slow", text=ARM.replace("100 Hz", "25 Hz"), gravity=0, kp=2, kd=0.2) as can_arm:
        assert can_arm.run(1).ticks == 25


@every_rig
@pytest.mark.parametrize("how", ["unwired", "read_only"])
def test_joints_that_are_only_read_are_never_driven(rig, how):
    text = ARM.replace("in: goal, ", "") if how == "unwired" else ARM
    with CanArm(rig, text=text) as can_arm:
        result = can_arm.run(read_only=how == "read_only")
    assert result["arm.position"].max() > START + 0.01
    assert_never_driven(can_arm)


@every_rig
def test_the_guardians_copy_asks_and_holds_without_letting_go(rig):
    with CanArm(rig) as can_arm:
        hold_under_gravity(can_arm)
        driver = can_arm.emulated.groups[0].driver
        driver.latest[0] = (-1.0, 0.0, 0.0)  # long ago
        copy = pickle.loads(pickle.dumps(driver))
        copy.driving, sent = True, tapped(copy)
        copy.ask()
        copy.halt([Setpoint(POSITION, START)])
        can_arm.tell(*sent)
    assert can_arm.drives
    assert all(drive.kp > 19 and abs(drive.position - START) < 0.001 for drive in can_arm.drives)


@pytest.mark.verify
@every_rig
@pytest.mark.parametrize(("mode", "goal"), [("position", 1.1), ("torque", -0.42)])
def test_the_load_is_still_up_after_the_run_is_killed(serve, rig, mode, goal):
    emulated = serve(arm(rig, mode=mode))
    (motor,) = emulated.physics.motors[emulated.groups[0]]
    arm(rig, ARM.replace("virtual:arm", emulated.port).replace("0.3 s", "forever"))
    with subprocess.Popen(command("arm.yaml", "--rig", rig, "--yes", mode=mode, goal=goal)) as run:
        try:
            eventually(lambda: emulated.going or run.poll() is not None)
            began = emulated.now
            eventually(lambda: emulated.now > began + 0.3)
            assert run.poll() is None
        finally:
            run.kill()
    left_at, killed = motor.sample[0], emulated.now
    eventually(lambda: emulated.now > killed + 5)
    assert motor.drive.kp > 19
    assert motor.sample[:2] == pytest.approx((left_at, 0), abs=0.1)


@every_rig
def test_three_joints_at_500_hz_each_take_their_own_command_and_stop(rig):
    text = ARM.replace("[elbow]", "[hip, knee, ankle]").replace("ids: [3]", "ids: [3, 9, 1]")
    text = text.replace("100 Hz", "500 Hz").replace("mass: 0.3", "mass: [0.03, 0.03, 0.03]")
    goals = [1.1, 1.2, 1.3]
    with CanArm(rig, text=text, goal=goals, gravity=0, stop=["damp", "release", "hold"]) as can_arm:
        assert can_arm.run()["arm.position"][-1] == pytest.approx(goals, abs=0.01)
        damped, released, held = (motor.drive for motor in can_arm.firmware.motors)
    assert (damped.kp, released) == (0, None)
    assert (damped.kd, held.position) == pytest.approx((1, 1.3), abs=0.01)


@every_rig
def test_decoders_survive_random_and_truncated_frames(rig):
    rng = random.Random(0)
    with CanArm(rig) as can_arm:
        can_arm.run(0.05)
        driver, frames = can_arm.emulated.groups[0].driver, [frame for _, frame in can_arm.wire.received]
        frames += [reply.frame for frame in frames for reply in can_arm.firmware.receive(frame, 0)]
        for frame in frames:
            for size in range(min(len(frame.data), 6)):
                driver.decode(frame._replace(data=frame.data[:size]))
        assert (driver.samples, driver.faults) == ([None], [""])
        for _ in range(5000):
            frame = rng.choice(frames)
            changed = bytes(byte if rng.random() < 0.8 else rng.randrange(256) for byte in frame.data)
            data = rng.choice([changed, changed[: rng.randrange(len(changed) + 1)], rng.randbytes(rng.randrange(65))])
            frame = frame._replace(data=data, id=rng.choice([frame.id, frame.id ^ rng.randrange(32)]))
            driver.decode(frame)
            for reply in [*can_arm.firmware.receive(frame, 1), *can_arm.firmware.cycle(1)]:
                assert len(reply.frame.data) in FD_LENGTHS
        assert len(driver.samples[0]) == 3


@pytest.mark.parametrize(("rig", "kind"), [("damiao", "mit"), ("odrive", "odrive"), ("moteus", "moteus")])
def test_a_scan_finds_the_drive_and_enables_nothing(rig, kind, monkeypatch):
    scanner = type(arm(rig).plan.devices[0].objects[0]).scanner
    with CanArm(rig) as can_arm:
        monkeypatch.setattr("blockrun.drivers.buses.bus.Clock", lambda: can_arm)
        (found,) = scanner.scan(can_arm.wire.stand_in)
    assert (found.id, found.position) == (3, pytest.approx(START, abs=1e-3))
    assert not any(can_arm.drives)
    assert getattr(scanner, "scans_silently", False) == (not can_arm.wire.received) == (kind == "odrive")


def two(first, second):
    blocks = "\n".join(
        f"      {name}: {{type: {kind}, port: 'virtual:a', joints: [j], ids: [{number}]{''.join(more)}}}"
        for name, (kind, number, *more) in (("a", first), ("b", second))
    )
    return arm("real", f"rate: 100\nduration: 1\nblocks: {{}}\nrigs:\n  real:\n    blocks:\n{blocks}\n")


CUBEMARS = ", maker: cubemars, ranges: [[12.5, 50, 18]]"


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        (("mit", 1), ("odrive", 5), "0x7FF"),
        (("mit", 40, CUBEMARS), ("odrive", 1), "0x028"),
        (("mit", 1), ("mit", 17, CUBEMARS), "0x011"),
        (("mit", 1), ("mit", 1), "0x001"),
        (("moteus", 2), ("moteus", 2), "0x002"),
    ],
)
def test_can_ids_that_clash_are_refused(first, second, clash):
    with pytest.raises(GraphError, match=f"b and a both use CAN id {clash}"):
        two(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [*(((kind, 1), (kind, 2)) for kind in ("mit", "odrive", "moteus")), (("mit", 1, CUBEMARS), ("odrive", 1))],
)
def test_blocks_whose_ids_differ_share_a_bus(first, second):
    assert len(two(first, second).plan.devices) == 2


@every_rig
def test_after_a_stall_a_moving_joint_is_held_where_it_is_and_not_where_it_was(rig, monkeypatch):
    with CanArm(rig, mode="velocity", goal=-4, gravity=0) as can_arm:
        write, reached = RigHardware.write, []

        def stall_and_write(robot, tick):
            can_arm.wait(0.12 * (tick == 30))
            reached.append(can_arm.motor.sample[0])
            write(robot, tick)

        monkeypatch.setattr(RigHardware, "write", stall_and_write)
        with pytest.raises(Fault, match="the loop stalled"):
            can_arm.run(1)
        # It moved 0.48 in the stall. It then brakes over J v² / 2 T, and its spring stays wound by T / kp.
        held = reached[-1] - 0.059 * 4**2 / (2 * 1.5) + 1.5 / 20
        assert can_arm.motor.drive.position == pytest.approx(held, abs=0.15)
