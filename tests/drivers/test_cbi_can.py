"""The lift through DBC drives and a gyro on CAN."""

import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from dbc_rigs import DbcRig
from one_joint import command, eventually

from blockrun.drivers.rig.groups import device_groups
from blockrun.runtime import Fault, load
from blockrun.runtime.execute import DeviceOptions
from blockrun.runtime.execute.session import RunOptions, Session

LIFT = Path(__file__).parents[2] / "graphs/cbi_lift.yaml"


@pytest.mark.parametrize(("seconds", "payload_at"), [(2, 0.5), pytest.param(10, 3, marks=pytest.mark.verify)])
def test_the_lift_through_the_wire_is_the_lift_in_sim(seconds, payload_at):
    wired = load(LIFT, rig="can", payload_at=payload_at).run(seconds, emulate=True, lock_step=True)
    simulated = load(LIFT, payload_at=payload_at).run(seconds)
    assert wired.metrics["peak_pitch"] < np.radians(1)
    assert wired["weights"][-1, 1] > 0.99
    # What is left is the gyro's own noise, of 1 mrad.
    assert np.std(wired["robot.pitch"].ravel() - simulated["robot.pitch"].ravel()) < 1.2e-3


@pytest.mark.verify
def test_the_lift_keeps_upright_on_the_wall_clock():
    result = load(LIFT, rig="can").run(emulate=True)
    assert result.metrics["peak_pitch"] < np.radians(2)
    assert result.timing["skipped"] < 0.01 * result.ticks


@pytest.mark.parametrize("faults", [(), pytest.param(["robot.gyro=silent@0.7s"], marks=pytest.mark.verify)])
def test_the_default_stop_keeps_the_humanoid_standing_with_its_payload(monkeypatch, faults):
    pitches = []

    def watch(emulated):
        pitches.append(emulated.physics.motors[gyro][0].sample[0])

    with ExitStack() as stack:
        dbc_rig = DbcRig(monkeypatch, stack, load(LIFT, rig="can", payload_at=0.2), *faults, held=5, watch=watch)
        gyro = dbc_rig.emulated.groups[1]
        if faults:
            with pytest.raises(Fault, match=r"nothing has come from robot\.gyro"):
                dbc_rig.run(1)
        else:
            dbc_rig.run(1)
        assert dbc_rig.now() > 5.7
        assert all(motor.drive for motor in dbc_rig.motors)
        assert np.abs(pitches).max() < np.radians(2)


@pytest.mark.verify
def test_the_guardian_keeps_the_humanoid_standing_after_a_kill(serve):
    emulated = serve(load(LIFT, rig="can", payload_at=0.2))
    drives, (gyro, _) = (emulated.physics.motors[group] for group in emulated.groups)
    with subprocess.Popen(command(LIFT, "--rig", "can", "--yes", port=emulated.port)) as run:
        eventually(lambda: emulated.going)
        time.sleep(1)
        assert run.poll() is None
        run.kill()
    for _ in range(500):
        time.sleep(0.01)
        assert all(motor.drive for motor in drives)
        assert abs(gyro.sample[0]) < np.radians(2.5)  # it holds the measured angles, so it sags once more


def test_a_tick_takes_one_sync_and_two_commands(monkeypatch):
    with ExitStack() as stack:
        dbc_rig = DbcRig(monkeypatch, stack, load(LIFT, rig="can"))
        dbc_rig.run(0.2)
        assert [frame[:3] for frame in dbc_rig.sent()[-150:-30]].count("080") == 40
        assert {frame[:3] for frame in dbc_rig.sent()} == {"080", "100", "101"}


def test_a_lost_frame_is_no_sample_for_the_filters(monkeypatch):
    with ExitStack() as stack:
        dbc_rig = DbcRig(monkeypatch, stack, load(LIFT, rig="can"), "robot.gyro=silent@20ms")
        with Session(dbc_rig.graph.plan, RunOptions(0, False, device_options=DeviceOptions(True, True))) as session:
            session.run(20, [], [])
            innovation = session.simulation["estimators.innovation"][0]
    assert (innovation != 0).tolist() == [True, False, True, False]


def test_both_rigs_have_the_same_limits():
    twin = next(block for block in load(LIFT).plan.blocks if block.name == "servo").objects[0]
    drives = next(iter(device_groups(load(LIFT, rig="can").plan.devices).values()))
    assert [*map(list, drives.limits)] == np.column_stack(
        [twin.min, twin.max, twin.max_speed, twin.max_effort]
    ).tolist()
