"""What both register protocols must survive, and the limits that they must keep."""

import pickle
import random

import numpy as np
import pytest
from drivers.serial_rigs import POSE, both, driver_for, firmware_for, frames, serial_arm  # noqa: F401

from blockrun.drivers.protocols.registers.table import STEP
from blockrun.runtime import Fault

# ruff: noqa: F811


def answer(firmware, request, now):
    return b"".join(reply.frame for reply in firmware.receive(request, now))


def sample_request(protocol):
    table = driver_for(protocol).table
    return table.codec.sync_read(table.sample, [1, 2])


def junk(protocol, rng):
    """Noise, cut frames, and sound packets that say anything."""
    codec, known = driver_for(protocol).table.codec, list(frames(protocol).values())
    frame = rng.choice(known)
    instruction = rng.choice([1, 2, 3, 0x82, 0x83, 0x8A, rng.randrange(256)])
    params = bytes(rng.choice([0, 0, 1, 2, 4, 255, rng.randrange(256)]) for _ in range(rng.randrange(14)))
    sound = codec.packet(rng.choice([1, 2, 254]), bytes([instruction]) + params)
    return rng.choice([rng.randbytes(rng.randrange(40)), frame[: rng.randrange(len(frame))], b"\xff" * 5, sound, sound])


@both
def test_the_driver_survives_junk_and_then_reads_true(protocol):
    rng, driver = random.Random(1), driver_for(protocol)
    replies = answer(firmware_for(protocol), sample_request(protocol), 0.0)
    for _ in range(3000):
        driver.decode(junk(protocol, rng))
        assert len(driver._unread) < 40
    driver.samples[:] = [None, None]
    driver.decode(replies * 2)
    assert [sample[0] for sample in driver.samples] == pytest.approx([3, 3], abs=STEP)


@both
def test_the_firmware_survives_junk(protocol):
    rng, firmware = random.Random(2), firmware_for(protocol)
    replies = [reply for step in range(4000) for reply in firmware.receive(junk(protocol, rng), step * 0.001)]
    assert len(replies) > 100


@both
def test_a_reply_may_come_a_byte_at_a_time_behind_the_echo_of_its_request(protocol):
    driver, request = driver_for(protocol), sample_request(protocol)
    for frame in (request, frames(protocol)["sync_write"], frames(protocol)["read"]):
        driver.decode(frame)
    assert driver.samples == [None, None]
    for byte in answer(firmware_for(protocol), request, 0.0):
        driver.decode(bytes([byte]))
    assert [sample[0] for sample in driver.samples] == pytest.approx([3, 3], abs=STEP)


@both
def test_no_flipped_bit_or_cut_changes_a_value_or_costs_the_next_reply(protocol):
    replies = answer(firmware_for(protocol), sample_request(protocol), 0.0)
    first, second = replies[: len(replies) // 2], replies[len(replies) // 2 :]
    flipped = [(int.from_bytes(first) ^ 1 << bit).to_bytes(len(first)) for bit in range(8 * len(first))]
    for damaged in [*flipped, *(first[:size] for size in range(len(first)))]:
        driver = driver_for(protocol)
        driver.decode(damaged + second)
        assert driver.samples[0] is None
        assert driver.samples[1][0] == pytest.approx(3, abs=STEP)


@both
def test_half_a_frame_swallows_the_next_unless_the_line_rests(protocol):
    half, request = frames(protocol)["sync_write"][:8], frames(protocol)["read"]
    hurried, rested = firmware_for(protocol), firmware_for(protocol)
    assert answer(hurried, half, 0.0) == answer(rested, half, 0.0) == b""
    assert answer(hurried, request[:4], 0.0002) == b""
    assert answer(hurried, request[4:-3], 0.0003) == b""
    assert answer(rested, request, 0.003) == answer(firmware_for(protocol), request, 0.0) != b""


@both
def test_an_adapter_that_echoes_changes_nothing(serial_arm, protocol):
    arm = serial_arm()
    plain = arm.run().stopped.report
    take = arm.wire.take
    arm.wire.take = lambda: [arm.wire.put(frame) or frame for frame in take()]
    result = arm.run()
    assert (result.ticks, result.stopped.report, result.stopped.failures) == (20, plain, [])
    assert len(plain) == {"dynamixel": 1, "feetech": 2}[protocol]  # Feetech adds that it keeps the run's limits


@both
@pytest.mark.parametrize(("mode", "goal"), [("position", -1.5), ("velocity", -1.0)])
def test_the_servo_itself_keeps_to_max_effort(serial_arm, mode, goal):
    """The wrist can carry its load with this effort, but needs more to get up to speed."""
    goals = POSE.copy() if mode == "position" else np.zeros(6)
    goals[3] = goal
    arm = serial_arm(mode=mode, goal=goals, max_effort=[1.4, 1.4, 1.4, 0.3, 1.4, 1.4])
    effort = np.abs(arm.run(0.4)["arm.effort.wrist_flex"])
    assert 0.29 < effort.max() <= 0.303
    assert 0.29 < arm.servos[3].motor.drive.limit <= 0.3


@both
def test_a_higher_supply_gets_less_of_the_duty(serial_arm):
    arm = serial_arm(max_effort=1)
    arm.elbow.memory[arm.table.voltage] = round(1.2 * arm.elbow.memory[arm.table.voltage])
    arm.elbow.stall *= 1.2
    arm.run()
    assert arm.elbow.motor.drive.limit == pytest.approx(1, abs=0.01)


@both
def test_the_servo_itself_keeps_to_max_speed(serial_arm):
    arm = serial_arm(goal=POSE, max_speed=0.5)
    arm.run()
    goal, before = arm.table.modes["position"][1], arm.servos[4].motor.drive.position
    arm.servos[4].memory[goal] += 1000
    arm.wait(0.5)
    assert 0.45 < (arm.servos[4].motor.drive.position - before) / 0.5 <= 0.501


@both
def test_a_limit_that_would_round_to_no_limit_is_refused(serial_arm):
    with pytest.raises(Fault, match=r"shoulder_pan .id 1. has a max_speed of 0.001 .* can keep to none below"):
        serial_arm(max_speed=0.001).run()


@both
def test_an_unknown_model_needs_its_figures(serial_arm, protocol):
    arm = serial_arm()
    arm.elbow.memory[arm.table.model] = 1111
    with pytest.raises(Fault, match=r"elbow_flex .id 3. is model 1111.*`stall_torque`"):
        arm.run()
    stalls = [servo.stall * (2 if servo is arm.elbow else 1) for servo in arm.servos]
    figures = {"stall_torque": stalls} | ({"effort_unit": 0.005} if protocol == "dynamixel" else {})
    arm.run(0.05, arm.load(**figures))
    assert arm.elbow.motor.drive.limit == pytest.approx(0.7, abs=0.01)


@both
def test_a_write_that_does_not_take_enables_nothing(serial_arm):
    arm = serial_arm(mode="velocity", goal=0)
    arm.elbow.store = lambda *_: None
    with pytest.raises(Fault, match=r"elbow_flex .id 3. keeps \d as its operating mode .*where 1 was written"):
        arm.run()
    assert not any(arm.values(arm.table.torque))


@both
def test_the_guardians_copy_can_stop_what_was_enabled_after_it_was_made(serial_arm, protocol, monkeypatch):
    arm, kind, copies = serial_arm(mode="velocity", goal=0.3), type(driver_for(protocol)), []
    enable, halt = kind.enable, kind.halt

    def copy_and_enable(driver, setpoints):
        copies.append(pickle.loads(pickle.dumps(driver)))
        enable(driver, setpoints)

    def halt_as_the_copy(driver, setpoints):
        vars(driver).update(vars(copies.pop()) if copies else {})
        halt(driver, setpoints)

    monkeypatch.setattr(kind, "enable", copy_and_enable)
    monkeypatch.setattr(kind, "halt", halt_as_the_copy)
    arm.run()
    assert arm.values(arm.table.modes["velocity"][1]) == [0] * 6


@both
def test_two_blocks_share_a_line_in_different_modes(graph, protocol):
    text = f"""
        rate: 100 Hz
        blocks: {{angle: {{type: constant, value: 3.2}}, speed: {{type: constant, value: 0.5}}}}
        rigs:
          sim:
            blocks:
              arm: {{type: servos, in: [angle, a, a.velocity], kp: 18, kd: 0.6, <<: &arm {{joints: [elbow], <<: &limits
                      {{min: 1, max: 5, max_speed: 1, max_effort: 1}}}}}}
              wheel: {{type: servos, in: [speed, b, b.velocity], kd: 0.6,
                      <<: &wheel {{joints: [hub], mode: velocity, <<: *limits}}}}
              a: {{type: planar_chain, in: arm.torque, <<: &link {{mass: 0.1, length: 0.1, armature: 0.03, q0: 3}}}}
              b: {{type: planar_chain, in: wheel.torque, <<: *link}}
          real:
            blocks:
              arm: {{type: {protocol}, in: angle, port: /dev/ttyUSB0, baud: 1000000, ids: [1], <<: *arm}}
              wheel: {{type: {protocol}, in: speed, port: /dev/ttyUSB0, baud: 1000000, ids: [2], <<: *wheel}}
        log: [arm.position, wheel.velocity]
    """
    result = graph(text, rig="real").run(1, emulate=True, lock_step=True, compiled=False)
    assert (result["arm.position"][-1], result["wheel.velocity"][-1]) == pytest.approx((3.2, 0.5), abs=0.03)
