"""What a joint does at and after its stop, and what is said of it."""

import math
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from drivers.watched_joint import CAN_DRIVES, INERTIA, PROTOCOLS, WatchedJoint, graph_of

from blockrun.drivers.buses.can_link import CanLink
from blockrun.drivers.links import LinkFault
from blockrun.drivers.protocols.registers.feetech import FeetechDrives
from blockrun.drivers.rig import review
from blockrun.runtime import Fault, GraphError, Invalid
from blockrun.runtime.system.interrupts import POLL, ctrl_c_in_thread
from blockrun.runtime.system.priority import realtime_priority


def mostly_verify(values, *quick):
    return [value if value in quick else pytest.param(value, marks=pytest.mark.verify) for value in values]


@pytest.mark.parametrize("protocol", mostly_verify(PROTOCOLS, "feetech", "damiao"))
def test_a_hold_that_runs_away_gives_way_and_says_so(protocol):
    with WatchedJoint(protocol, "j.a=reversed", command=0.5) as joint:
        joint.run(3)
    assert "past its max_speed" in joint.fault
    assert "could NOT be stopped" in joint.failures
    assert ("short its windings" if protocol == "feetech" else "go limp") in joint.failures
    said = float(re.search(r"came to rest at (\S+) deg", joint.failures)[1])
    assert said == pytest.approx(math.degrees(joint.trace().position[-1]), abs=2)
    assert not joint.report
    assert np.abs(joint.trace().speed).max() < 5 * 2
    assert np.abs(joint.trace().torque).max() < 1.1


@pytest.mark.parametrize("mode", ["position", "velocity"])
def test_a_fault_that_begins_with_the_stop_is_seen_too(mode):
    with WatchedJoint("odrive", "j.a=reversed@0.3s", mode=mode, command=1) as joint:
        joint.run(0.3)
    assert (joint.fault, joint.motor.drive) == ("the run ended, but its stop is not confirmed.", None)
    assert "could NOT be stopped" in joint.failures


def test_a_hold_is_not_given_up_while_it_catches_a_falling_load():
    with WatchedJoint("odrive", mode="torque", weight=0.8, max_speed=0.5, kp=2, kd=0.1) as joint:
        joint.run(1)
    assert np.abs(joint.trace(joint.stop_began).speed).max() > 3 * 0.5
    assert (joint.failures, "j holds its position" in joint.report) == ("", True)
    assert np.ptp(joint.trace(joint.stop_ended).position) < math.radians(1.5)


def test_a_hold_is_not_given_up_for_a_blow_that_overpowers_it_briefly():
    with WatchedJoint("odrive", blow=5, max_speed=1, kp=20, kd=1) as joint:
        joint.run(0.1)
    trace = joint.trace(joint.stop_began, joint.stop_ended)
    assert (trace.speed.max() > 3, trace.torque.min()) == (True, pytest.approx(-1))
    assert (joint.failures, "j holds its position" in joint.report) == ("", True)


@pytest.mark.parametrize("protocol", mostly_verify(PROTOCOLS, "odrive"))
def test_a_load_that_sags_far_from_its_goal_does_not_drop_again_at_the_stop(protocol):
    with WatchedJoint(protocol, weight=0.7) as joint:
        joint.run(1.5)
    assert (joint.fault, joint.failures) == ("", "")
    np.testing.assert_allclose(joint.trace(joint.stop_began).position, 0.7 / 5, atol=0.01)


@pytest.mark.parametrize("protocol", ["moteus", "odrive"])
def test_an_emulated_drive_with_no_gains_is_refused_only_if_its_stop_needs_them(protocol):
    no_gains = {"mode": "torque", "kp": "unset", "kd": "unset"}
    with pytest.raises(GraphError, match=r"to hold a at a stop.*its emulator has none. Give `kp` and `kd`"):
        WatchedJoint(protocol, **no_gains)
    with WatchedJoint(protocol, stop="release", **no_gains) as joint:
        assert not joint.run(0.02).failures


@pytest.mark.parametrize("mode", mostly_verify(["torque", "velocity"], "torque"))
def test_an_emulated_drive_with_only_kd_holds_its_load(mode):
    with WatchedJoint("moteus", mode=mode, kp="unset", weight=0.05) as joint:
        joint.run(0.1)
    assert (joint.failures, joint.trace().torque[-1]) == ("", pytest.approx(-0.05, abs=0.005))


def test_a_blocked_joint_stops_pushing_at_the_stop():
    with WatchedJoint("odrive", command=0.9, let_go=100) as joint:
        joint.run(0.5)
    assert joint.trace(until=joint.stop_began).torque[-1] > 0.94
    assert abs(joint.trace().torque[-1]) < 0.1


def test_a_slow_moteus_joint_does_not_lose_its_load_each_time_that_it_rebounds():
    with WatchedJoint("moteus", weight=0.7, max_speed=0.1, kd=0.1) as joint:
        joint.run(1.5)
    assert joint.result["j.position"][-1, 0] == pytest.approx(0.7 / 5, abs=0.02)


@pytest.mark.parametrize("protocol", mostly_verify(CAN_DRIVES, "moteus"))
def test_a_wheel_is_held_where_it_has_braked_and_the_distance_is_said(protocol):
    with WatchedJoint(protocol, mode="velocity", command=3, max_speed=4, max_effort=0.2, limit=12) as joint:
        joint.run(1.5)
    trace, friction = joint.trace(joint.stop_began), 0.05
    speed, moved = trace.speed[0], trace.position - trace.position[0]
    braking = INERTIA / friction * (speed - 0.2 / friction * math.log(1 + friction * speed / 0.2))
    assert moved.max() == pytest.approx(braking, rel=0.15)
    assert moved[-1] == pytest.approx(moved.max() - 0.2 / 5, abs=0.02)
    said = float(re.search(r"moved (\d+) deg during its stop", joint.report)[1])
    assert (joint.failures, said) == ("", pytest.approx(math.degrees(moved[-1]), abs=2))


def test_a_joint_that_brakes_past_the_end_of_its_range_is_held_at_that_end():
    with WatchedJoint("odrive", mode="torque", command=0.2, max_effort=0.2, max_speed=2.2, limit=0.6) as joint:
        joint.run(1)
    position = joint.trace(joint.stop_began).position
    assert position[0] < 0.55
    assert position.max() > 0.68
    assert position[-1] == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize("protocol", mostly_verify(("moteus", "dbc"), "moteus"))
def test_a_drive_that_restarts_stops_the_run_though_a_queued_command_enables_it(protocol):
    with WatchedJoint(protocol, "j=power_off@0.1s", "j=power_on@0.15s") as joint:
        joint.run(0.5)
    assert "stopped driving by itself" in joint.fault


def test_a_damped_load_that_still_sinks_is_reported_as_seen():
    with WatchedJoint("moteus", stop="damp", weight=0.1) as joint:
        joint.run(0.05)
    assert not joint.failures
    assert f"was last seen moving at {math.degrees(0.1 / (0.3 + 0.05)):.0f} deg/s" in joint.report


@pytest.mark.parametrize("protocol", mostly_verify(CAN_DRIVES, "odrive"))
def test_a_silent_joint_is_not_driven_back_to_where_it_was_last_heard(protocol):
    with WatchedJoint(protocol, "j.a=silent@0.2s", mode="velocity", command=2, limit=2) as joint:
        joint.run(1)
    position = joint.trace(joint.stop_began).position
    assert position[-1] > position[0] - math.radians(0.5)
    assert abs(joint.trace().speed[-1]) < 0.03  # a MIT frame has no exact zero
    told = {"odrive": "keep to zero speed", "moteus": "hold wherever it is"}.get(protocol, "damp, so a load sinks")
    assert f"is NOT confirmed. It was told to {told}." in joint.failures


@pytest.mark.parametrize("protocol", mostly_verify(PROTOCOLS, "damiao"))
def test_a_blocked_joint_is_squeezed_with_its_full_effort_and_does_not_lunge_when_it_is_let_go(protocol):
    with WatchedJoint(protocol, command=0.9, let_go=1, max_speed=1, kp=10) as joint:
        joint.run(2.2)
    check_no_lunge(joint.result)
    assert joint.trace().speed.max() < 2.5


def test_simulated_servos_do_not_lunge_either():
    check_no_lunge(graph_of("sim", command=0.9, let_go=1, max_speed=1, kp=10).run(2.2))


def check_no_lunge(result):
    position, applied, effort = (result[f"j.{name}"][:, 0] for name in ("position", "applied", "effort"))
    blocked = (result.t > 0.5) & (result.t < 0.99)
    assert result.passed
    assert effort[blocked].min() > 0.94
    assert (applied - position)[blocked].max() < 1.2 * 1 / 10
    assert result["j.velocity"].max() < 2.5
    assert position[-1] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("mode", ["position", "velocity"])
def test_a_joint_may_yield_to_a_blow_far_faster_than_max_speed_as_a_leg_that_lands(mode):
    result = graph_of("sim", mode=mode, blow=7, max_speed=1, max_effort=3, kp=20, weight=0.5 * (mode == "position"))
    speed = result.run(1.5)["j.velocity"]
    assert speed.max() > 4
    assert speed.min() > -2
    assert abs(speed[-1, 0]) < 0.01


@pytest.mark.parametrize(("mode", "weight"), [("position", 2), ("velocity", 0.9)])
def test_a_joint_that_its_load_keeps_far_over_max_speed_stops_the_run(mode, weight):
    with pytest.raises(Fault, match=r"a moves at .* past its max_speed of 1"):
        graph_of("sim", mode=mode, weight=weight, max_speed=1, limit=100).run(1)


def test_in_a_read_only_run_the_goal_does_not_wait_and_no_hold_is_promised():
    with WatchedJoint("odrive", command=0.9, blow=5, max_speed=1) as joint:
        joint.run(0.6, read_only=True)
    assert (joint.fault, joint.report, joint.motor.drive) == ("", "", None)
    np.testing.assert_allclose(joint.result["j.applied"][:, 0], joint.result.t, atol=1e-6)
    notes = review.notes(joint.graph.plan, read_only=True)
    assert ("nothing is enabled" in notes[-1], any("hold" in note for note in notes)) == (True, False)


def test_a_drive_that_reading_may_move_is_not_read_unasked(monkeypatch):
    monkeypatch.setattr("builtins.input", lambda: "n")
    with WatchedJoint("cubemars") as joint:
        with pytest.raises(Invalid, match="nothing was sent"):
            joint.run(0.1, read_only=True)
        joint.wait(0.01)
    assert not joint.wire.received


def test_a_reading_that_set_up_moves_is_refused(monkeypatch):
    with WatchedJoint("feetech") as joint:

        def shifting(driver):
            configure(driver)
            joint.emulated.firmware[joint.group].servos[0].count_offset -= 114  # counts, or 10 deg

        configure = FeetechDrives.configure
        monkeypatch.setattr(FeetechDrives, "configure", shifting)
        joint.run(0.1)
    assert "read 0.0 deg, and 10.0 once it was set up, so nothing was enabled" in joint.fault
    assert joint.motor.drive is None


def test_commands_queued_in_a_power_cut_are_warned_of():
    with WatchedJoint("moteus", "j=power_off@0.1s", weight=0.02) as joint:
        joint.run(1)
        assert "Before you restore it, run `sudo ip link set can0 down` and then `up`" in joint.failures
        joint.inject("j=power_on")
        joint.wait(0.02)
    assert joint.motor.drive.kp  # the danger, with no program running


def test_a_drive_whose_power_returns_during_the_stop_is_not_enabled_by_it():
    with WatchedJoint("moteus", "j=power_off@0.1s", "j=power_on@1s") as joint:
        joint.wire.keep_unheard = lambda frame: None  # as when another node acknowledges them
        joint.run(1)
    assert (joint.motor.drive, "it is off" in joint.failures) == (None, True)


@pytest.mark.parametrize("reported", [False, True])
def test_the_stop_gets_through_a_bus_that_restarts(monkeypatch, reported):
    """Without a watchdog the drive would turn for ever. SocketCAN reports a bus-off, and other interfaces do not."""
    with WatchedJoint("dbc", "j=bus_off@0.1s", mode="velocity", command=0.5, watchdog="off") as joint:

        def receive(link):
            if reported and joint.now() < joint.wire.off_until:
                raise LinkFault("can0 went bus-off.")
            return real(link)

        real = CanLink.receive
        monkeypatch.setattr(CanLink, "receive", receive)
        joint.run(1)
    assert ("bus-off" if reported else "nothing has come") in joint.fault
    assert joint.trace(until=joint.wire.off_until).speed[-1] > 0.4
    assert (joint.failures, abs(joint.trace().speed[-1]) < 0.05) == ("", True)


def test_a_stop_that_needs_a_host_fails_if_its_port_goes_while_it_is_watched():
    with WatchedJoint("damiao", "j=unplug@0.3s", stop="damp", weight=0.1) as joint:
        joint.run(0.1)
    assert (joint.report, "is NOT confirmed: the link" in joint.failures) == ("", True)


def test_a_faulted_drive_that_tells_no_state_is_not_said_to_hold():
    with WatchedJoint("cubemars", "j=overload@0.1s", mode="velocity", command=2) as joint:
        joint.run(1)
    assert (joint.report, "is NOT confirmed: it reports" in joint.failures) == ("", True)


def test_a_port_that_has_gone_is_said_to_have_got_nothing():
    with WatchedJoint("odrive", "j=unplug@0.1s") as joint:
        joint.run(1)
    assert "Nothing could be sent to it. It may still be driving: cut its power." in joint.failures


THREADED = """
import os, signal, threading, time
from blockrun.runtime import Interrupted, load
from one_joint import eventually

def run():
    try:
        load("arm.yaml", rig="feetech").run(1000, compiled=False, emulate=True, lock_step=True)
    except Interrupted as interrupted:
        print(*interrupted.result.stopped.report)

threading.Thread(target=run).start()
eventually(lambda: os.path.exists("running"))
try:
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)
except KeyboardInterrupt:
    print("main")
"""


@pytest.mark.verify
def test_ctrl_c_stops_a_run_in_another_thread_and_still_reaches_the_main_one(arm):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", THREADED], env=environment, capture_output=True, text=True, timeout=90)
    assert ("main" in done.stdout, "arm holds its position" in done.stdout) == (True, True), done.stderr


def test_threads_see_ctrl_c_even_after_the_main_one_has_set_a_new_handler():
    caught, listening = [], threading.Barrier(3)

    def listen():
        with ctrl_c_in_thread() as pressed:
            listening.wait()
            return pressed.wait(30)

    before = signal.getsignal(signal.SIGINT)
    try:
        with ThreadPoolExecutor() as pool:
            seen = [pool.submit(listen) for _ in range(2)]
            listening.wait()
            signal.signal(signal.SIGINT, lambda *_: caught.append(1))
            while not all(each.done() for each in seen):
                signal.raise_signal(signal.SIGINT)
                threading.Event().wait(2 * POLL)
        assert [each.result() for each in seen] == [True, True]
        caught.clear()
        signal.raise_signal(signal.SIGINT)
        assert caught == [1]
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_real_time_loop_may_leave_a_core_that_another_has_taken():
    cores = os.sched_getaffinity(0)
    with realtime_priority():
        assert os.sched_getaffinity(0) == cores
