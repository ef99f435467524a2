"""Replay of runs on emulated devices."""

from pathlib import Path

import pytest
from one_joint import ARM, MISHAPS

from blockrun.drivers.buses import bus
from blockrun.runtime import Fault, load, read_recording

GRAPHS = Path(__file__).parents[2] / "graphs"
EMULATED = {"emulate": True, "yes": True, "log": "run.mcap"}


@pytest.fixture
def arm(write):
    write("mishaps.py", MISHAPS)
    return write("arm.yaml", ARM)


def test_cbi_lift_on_can_replays_exactly_and_opens_nothing(command, monkeypatch):
    options = "--rig can --emulate --lock-step --yes --duration 0.2s --log run.mcap --at 0.1s R=9"
    assert command(GRAPHS / "cbi_lift.yaml", *options.split())[0] == 0
    monkeypatch.delattr(bus, "open_link")
    status, report = command("replay", "run.mcap", "--json")
    assert (status, report["ticks"], report["commands"], report["tolerance"]) == (0, 100, 4, 0)
    status, report = command("replay", "run.mcap", GRAPHS / "cbi_lift.yaml", "--set", "R=1", "--json")
    assert (status, report["difference"]["signal"]) == (1, "robot.drives.applied")


def test_limits_are_replayed_and_a_fault_is_recorded(arm):
    with pytest.raises(Fault):
        load(arm, rig="feetech", goal=0, mishap="nan").run(lock_step=True, **EMULATED)
    recording = read_recording("run.mcap")
    assert list(dict.fromkeys((event.tick, event.kind) for event in recording.events)) == [
        (0, "note"),
        (20, "fault"),
        (20, "stop"),
        (20, "end"),
    ]
    assert ("became NaN" in recording.events[1].text, recording.whole, recording.rig) == (True, True, "feetech")
    assert recording.replay().same
    assert recording.replay(goal=0.1).same  # as far beyond the speed limit
    difference = recording.replay(max_speed=0.5).difference
    assert difference[:3] == ("arm.applied", "elbow", 1)
    assert difference.replayed - difference.recorded == pytest.approx(0.005)


@pytest.mark.verify
def test_skipped_ticks_are_replayed_as_skipped(arm, write):
    write("mishaps.py", MISHAPS.replace("1.2", "0.05"))
    load(arm, rig="feetech", goal=0, mishap="stall").run(0.6, **EMULATED)
    recording = read_recording("run.mcap")
    skipped = recording.timing["skipped"]
    assert (skipped[21:24].all(), recording.fresh("arm.position")[skipped].any()) == (True, False)
    assert recording.replay().same
