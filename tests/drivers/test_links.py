"""Faults of the bus itself. Each test makes its own pseudo-terminal or virtual CAN channel."""

import os
import select
import time
import uuid
from contextlib import closing

import can
import numpy as np
import pytest

from blockrun.drivers.buses.adapters import open_link
from blockrun.drivers.buses.bus import Bus
from blockrun.drivers.buses.can_link import CanLink
from blockrun.drivers.buses.guardian_state import GuardianField, GuardianState, check_free
from blockrun.drivers.links import Frame, LinkFault, Port
from blockrun.runtime import Fault, load
from blockrun.runtime.system.clock import Clock

LOCK_STEP = {"emulate": True, "lock_step": True}


@pytest.fixture
def virtual():
    """A bus of ours, and the far end of it, which has room for three frames."""
    channel = uuid.uuid4().hex
    with can.Bus(channel, "virtual", rx_queue_size=3) as far, Bus(Port(f"virtual:{channel}", 1_000_000), []) as bus:
        yield bus, far


@pytest.fixture
def pty():
    far, near = os.openpty()
    with open(far, "r+b", buffering=0) as file, open(near), Bus(Port(os.ttyname(near), 1_000_000), []) as bus:
        yield bus, file


def test_fault_14_a_full_transmit_buffer_drops_and_counts_and_queues_nothing(virtual):
    bus, far = virtual
    for number in range(5):
        bus.send(Frame(number, b""))
    assert (bus.dropped, bus.refused_since is None) == (2, False)
    assert [far.recv(0).arbitration_id for _ in range(3)] == [0, 1, 2]
    bus.send(Frame(9, b""))
    assert (far.recv(0).arbitration_id, bus.refused_since) == (9, None)


def test_fault_14_a_bus_that_stays_full_trips_and_points_to_the_cause(arm, monkeypatch):
    send = CanLink.send
    monkeypatch.setattr(CanLink, "send", lambda link, frame: not os.path.exists("running") and send(link, frame))
    with pytest.raises(Fault, match=r"takes no frames, and \d+ were dropped.*power, termination and bit rate"):
        load(arm, rig="mit").run(2, **LOCK_STEP)


def test_fault_15_bus_off_is_a_fault_that_lasts_after_the_bus_recovers(virtual):
    bus, far = virtual
    far.send(can.Message(arbitration_id=0x04, is_error_frame=True))  # only a warning from the controller
    bus.take_in()
    far.send(can.Message(arbitration_id=0x40, is_error_frame=True))
    with pytest.raises(LinkFault, match="bus-off"):
        bus.take_in()
    far.send(can.Message(arbitration_id=0x100, is_error_frame=True))  # restarted
    with pytest.raises(LinkFault, match="bus-off"):
        bus.send(Frame(1, bytes(8)))
    assert far.recv(0) is None


def test_fault_16_old_feedback_is_marked_and_then_trips(arm):
    arm.write_text(arm.read_text().replace("log: [", "log: [kf.innovation, ").replace("\nrigs:", KALMAN))
    with pytest.raises(Fault, match=r"nothing has come from arm.elbow \(id 1\) for 0.1 s") as caught:
        load(arm, rig="mit", goal=0, timeout=0.1).run(2, inject=["arm=silent@0.5s"], **LOCK_STEP)
    result = caught.value.result
    assert result.ticks in (60, 61)
    assert np.ptp(result["arm.position"][50:]) == 0 < result["arm.position"][-1, 0]
    assert result["kf.innovation"][10:50].all()
    assert not result["kf.innovation"][51:].any()


KALMAN = "\n  kf: {type: kalman, in: arm.position, A: 1, process_noise: 1, sensor_noise: 1}\nrigs:"


def test_fault_16_a_device_never_heard_is_not_taken_as_zero(arm):
    with pytest.raises(Fault, match=r"no answer from arm.elbow \(id 1\)"):
        load(arm, rig="mit").run(1, inject=["arm=silent"], **LOCK_STEP)


def test_case_8_each_tick_sees_the_newest_of_a_fast_stream_and_silence_stops_the_robot(acme):
    with pytest.raises(Fault, match=r"nothing has come from arm\.elbow") as caught:
        load(acme, rig="mit", goal=0, timeout=0.1).run(3, inject=["arm=silent@1s"], **LOCK_STEP)
    result = caught.value.result
    # Taking one report a tick from a queue would lag by up to 0.9 s, and so by 0.9 rad.
    assert (
        np.abs(result["arm.position"] - load(acme, goal=0).run(result.ticks / 100)["arm.position"])[:100].max() < 0.02
    )
    assert result.ticks in (110, 111)


def test_fault_17_an_unplugged_port_is_one_link_fault(pty):
    bus, far = pty
    far.close()
    for use in (bus.take_in, lambda: bus.link.send(b"x"), bus.link.receive):
        with pytest.raises(LinkFault, match="is lost"):
            use()
    bus.close()


def test_fault_17_the_other_buses_are_still_stopped(arm, serve, capsys):
    twin = "      other: {type: servos, in: [command, body.position, body.velocity], <<: *joints}\n"
    second = (
        "      other: {type: feetech, in: command, port: $serial, ids: [1], offset: -3.2, timeout: 1, <<: *joints}\n"
    )
    arm.write_text(arm.read_text().replace("  mit:\n    blocks:\n", f"{twin}  mit:\n    blocks:\n{second}"))
    emulated = serve(load(arm, rig="mit"), "other=unplug@0.3s")
    serial, port = (each.name for each in emulated.ports().values())
    with pytest.raises(Fault, match=f"the link {serial} is lost"):
        load(arm, rig="mit", port=port, serial=serial, stop="release").run(30, yes=True)
    assert "other.elbow (id 1) is NOT confirmed" in capsys.readouterr().err
    assert emulated.physics.motors[emulated.groups[1]][0].drive is None


def test_fault_20_a_wait_for_a_reply_is_one_sleep_in_the_kernel(pty, monkeypatch):
    bus, _ = pty
    waits, real = [], select.select
    monkeypatch.setattr(Clock, "wait_for_input", lambda clock, port, until: waits.append(real([port], [], [], 0.02)))
    assert not bus.wait(lambda: False, 0.015)
    assert len(waits) <= 1


@pytest.mark.parametrize("prefix", ["", "slcan:", "serial:", "fdcanusb:"])
def test_a_port_that_nobody_reads_refuses_frames_and_does_not_hang(prefix):
    (far, near), frame = os.openpty(), Frame(1, bytes(8)) if prefix else bytes(100)
    with open(far), open(near), closing(open_link(Port(prefix + os.ttyname(near), 1_000_000))) as link:
        taken = [link.send(frame) for _ in range(20_000)]
    assert taken[0]
    assert sum(taken) < 10_000


def test_a_frame_passes_both_ways_through_the_serial_interface_of_python_can():
    far, near = os.openpty()
    with open(far), open(near), closing(open_link(Port(f"serial:{os.ttyname(near)}", 1_000_000))) as link:
        assert link.send(Frame(2, b"\x07"))
        os.write(far, os.read(far, 100))
        select.select([near], [], [], 5)
        assert link.receive() == [Frame(2, b"\x07")]


def test_a_guarded_can_bus_is_taken_however_its_interface_is_spelled():
    channel = uuid.uuid4().hex
    state = GuardianState.create([Port(f"virtual:{channel}", 1_000_000)], 1)
    try:
        state.values[GuardianField.GUARDIAN_SEEN] = time.monotonic()
        with pytest.raises(Fault, match="another run is using"):
            check_free([Port(f"Virtual:{channel}", 1_000_000)])
    finally:
        state.remove()


def test_noise_from_an_slcan_adapter_costs_only_its_own_line():
    far, near = os.openpty()
    with open(far), open(near), closing(open_link(Port(f"slcan:{os.ttyname(near)}", 1_000_000))) as link:
        os.write(far, b"t0011\xff\xfe\r\x80\rt002107\r")
        select.select([near], [], [], 5)
        assert link.receive() == [Frame(2, b"\x07")]
