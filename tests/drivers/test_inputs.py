"""The optional inputs of a servo block, in simulation and through each protocol's emulator."""

import math
import subprocess

import numpy as np
import pytest
from in_process import InProcess
from numpy.testing import assert_allclose
from one_joint import command, eventually, motor

from blockrun.runtime import Fault, GraphError, load

# One joint. From `start` to `end` it is given the values of `then`, and otherwise those of `first`.
JOINT = """
rate: 200 Hz
duration: forever
params:
  first: [0.5, 0, 0, 20, 1, 0]
  then:  [0.5, 0, 0, 20, 1, 0]
  start: 0.1
  end: 99
  gravity: 0
  port: PORT
blocks:
  clock: {type: formula, y: "1 if start <= t < end else 0", let: {start: $start, end: $end}}
  first: {type: constant, value: $first}
  then:  {type: constant, value: $then}
  asked: {type: formula, in: {a: first, b: then, late: clock}, y: a + late * (b - a)}
rigs:
  sim:
    blocks:
      arm: &arm {type: TYPE, in: {u: asked.y.0, INPUTS}, joints: [elbow], ids: [1], min: -2, max: 2, max_speed: 4,
                 max_effort: 1.5, timeout: 1 s, KEYS}
      body: {type: planar_chain, in: arm, mass: 0.1, length: 0.3, armature: 0.03, friction: 0.05, q0: 0.5,
             gravity: $gravity}
  real:
    blocks:
      arm: {<<: *arm, port: $port}
log: [arm.position, arm.velocity, arm.effort, arm.applied]
"""
ORDER = ["u", "speed", "feedforward", "kp", "kd", "limp"]
GEARED = "sign: -1, gear: 2, offset: 0.1"
SERIAL = ("/dev/ttyUSB0", ["feedforward", "limp"], "kp: 20, kd: 1, baud: 1000000, sign: -1, offset: 180 deg")
PROTOCOLS = {
    "mit": ("socketcan:can0", ORDER[1:], f"max_kp: 20, max_kd: 1, {GEARED}"),
    "moteus": ("socketcan:can0", ORDER[1:], f"max_kp: 20, max_kd: 1, {GEARED}"),
    "odrive": ("socketcan:can0", ["speed", "feedforward"], f"kp: 20, kd: 1, {GEARED}"),
    "feetech": SERIAL,
    "dynamixel": SERIAL,
}


def asking(**changes):
    return list((dict(zip(ORDER, [0.5, 0, 0, 20, 1, 0], strict=True)) | changes).values())


@pytest.fixture
def joint(write):
    def joint(protocol, inputs=None, keys=None):
        port, taken, usual = PROTOCOLS[protocol]
        wires = ", ".join(f"{name}: asked.y.{ORDER.index(name)}" for name in inputs or taken)
        text = JOINT.replace("TYPE", protocol).replace("PORT", port).replace("INPUTS", wires)
        return write("joint.yaml", text.replace("KEYS", keys or usual))

    return joint


@pytest.fixture
def run(joint):
    """run(where, seconds, **params) gives the result, and the emulated motor once the run has stopped."""

    def run(where, seconds, **params):
        if where == "sim":
            return load(joint("mit"), **params).run(seconds, compiled=False), None
        graph = load(joint(where), rig="real", **params)
        with InProcess() as emulators:
            emulators.power_up(graph)
            with emulators.standing_in():
                result = graph.run(seconds, emulate=True, lock_step=True, compiled=False)
            return result, motor(emulators.emulated)

    return run


@pytest.mark.parametrize("where", ["sim", *PROTOCOLS])
def test_a_feedforward_winds_the_spring_and_a_hold_stays_there(run, where):
    result, stopped = run(where, 0.6, then=asking(feedforward=1))
    assert result["arm.position"][-1, 0] == pytest.approx(0.5 + 1 / 20, abs=0.004)
    if stopped:
        assert "moved" not in " ".join(result.stopped.report)
        at = stopped.sample[0] / -2 + 0.1 if GEARED in PROTOCOLS[where][2] else math.pi - stopped.sample[0]
        assert at == pytest.approx(0.55, abs=0.004)


@pytest.mark.parametrize("where", ["sim", "mit", "moteus"])
def test_with_no_spring_a_joint_turns_at_its_target_speed_against_friction(run, where):
    result, _ = run(where, 0.5, then=asking(kp=0, kd=0.5, speed=1))
    assert result["arm.velocity"][-1, 0] == pytest.approx(0.5 / (0.5 + 0.05), abs=0.03)


def test_an_odrive_takes_a_target_speed(run):
    result, _ = run("odrive", 0.5, then=asking(speed=1))
    assert result["arm.position"][-1, 0] == pytest.approx(0.5 + 1 / 20, abs=0.004)


@pytest.mark.parametrize("where", ["sim", "mit"])
def test_each_input_and_the_whole_torque_stay_within_their_limits(run, where):
    result, _ = run(where, 0.2, then=asking(u=2, speed=99, feedforward=99, kp=999, kd=-3))
    assert 1.3 < result["arm.effort"].max() < 1.53


def test_the_terms_are_clipped_and_the_speed_falls_to_zero_at_a_limit(joint):
    with load(joint("mit"), start=0, then=asking(u=2, speed=99, feedforward=-9, kp=999, kd=-3)).start(
        compiled=False
    ) as simulation:
        simulation.step()
        assert_allclose(simulation["arm.terms"], [[4, -1.5, 20, 0, 0]])
    result = load(joint("mit"), then=asking(kp=0, speed=2)).run(2, compiled=False)
    assert 1.9 < result["arm.position"].max() < 2.03


@pytest.mark.parametrize("where", ["sim", "mit", "moteus", "feetech", "dynamixel"])
def test_a_limp_joint_falls_and_comes_back_slowly_from_where_it_lies(run, where):
    result, _ = run(where, 1.8, gravity=9.81, then=asking(limp=1), end=0.7)
    position, applied = result["arm.position"][:, 0], result["arm.applied"][:, 0]
    assert np.abs(result["arm.effort"][25:140]).max() < 0.02
    assert applied[140] == position[140] > 0.75
    assert_allclose(np.diff(applied[160:180]), -math.radians(60) / 200)
    assert result["arm.velocity"].min() > -1.6
    assert position[-1] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("where", "then"),
    [(where, asking(limp=1)) for where in ("mit", "moteus", "feetech", "dynamixel")] + [("mit", asking(kp=0, kd=0))],
)
def test_a_stop_leaves_a_limp_joint_limp(run, where, then):
    result, stopped = run(where, 0.15, then=then)
    assert stopped.drive is None
    assert "arm goes limp, so a load drops." in result.stopped.report


@pytest.mark.parametrize("where", ["mit", "moteus"])
def test_a_stop_leaves_a_damped_joint_damped(run, where):
    _, stopped = run(where, 0.15, then=asking(kp=1e-9))
    assert stopped.drive.kp == 0 < stopped.drive.kd


@pytest.mark.parametrize("where", ["mit", "moteus"])
def test_a_hold_does_not_haul_a_soft_joint_to_its_goal(run, where):
    result, stopped = run(where, 1.5, gravity=9.81, then=asking(kp=0.5, kd=0.2))
    sagged = result["arm.position"][-1, 0]
    assert sagged > 0.6
    assert stopped.sample[0] / -2 + 0.1 == pytest.approx(sagged, abs=0.02)


def test_a_limp_joint_may_leave_its_range_but_is_not_driven_there(joint):
    graph = load(joint("mit"), rig="real", gravity=30, then=asking(limp=1), end=1.2)
    with pytest.raises(Fault, match="outside its range") as caught:
        graph.run(2, emulate=True, lock_step=True, compiled=False)
    assert len(caught.value.result.t) >= 240
    assert "arm goes limp, so a load drops." in caught.value.result.stopped.report


def test_a_servo_that_was_moved_across_the_end_of_its_count_while_limp_is_not_woken(joint):
    path = joint("feetech", ["limp"], "kp: 20, kd: 1, offset: -1.5, margin: 10")
    path.write_text(path.read_text().replace("min: -2", "min: -1.5").replace("q0: 0.5", "q0: -1.4"))
    graph = load(path, rig="real", gravity=9.81, start=0, then=asking(limp=1), end=0.5)
    with pytest.raises(Fault, match="would swing right round") as caught:
        graph.run(1, emulate=True, lock_step=True, compiled=False)
    assert "arm goes limp, so a load drops." in caught.value.result.stopped.report


def test_a_cubemars_takes_the_inputs_too(joint):
    path = joint("mit", keys="max_kp: 20, max_kd: 1, maker: cubemars, ranges: [[12.5, 50, 18]]")
    graph = load(path, rig="real", then=asking(kp=10, feedforward=1))
    result = graph.run(0.6, emulate=True, lock_step=True, compiled=False)
    assert result["arm.position"][-1, 0] == pytest.approx(0.5 + 1 / 10, abs=0.004)


@pytest.mark.parametrize(
    ("protocol", "then"),
    [("feetech", asking(limp=1)), pytest.param("mit", asking(kp=0, kd=0), marks=pytest.mark.verify)],
)
def test_the_guardian_leaves_a_limp_joint_limp_after_a_kill(joint, serve, protocol, then):
    path = joint(protocol)
    path.write_text(path.read_text().replace("200 Hz", "50 Hz"))
    emulated = serve(load(path, rig="real"))
    words = command(path, "--rig", "real", "--yes", "--no-compile", port=emulated.port, then=then, start=0.3)
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: getattr(motor(emulated).drive, "kp", 0))
            eventually(lambda: not getattr(motor(emulated).drive, "kp", 0))
        finally:
            process.kill()
        errors = process.communicate(timeout=60)[1]
    assert "its guardian took the stop" in errors
    assert "goes limp" in errors
    assert motor(emulated).drive is None


@pytest.mark.parametrize("rig", ["sim", "real"])
@pytest.mark.parametrize(
    ("protocol", "inputs", "keys", "said"),
    [
        ("feetech", ["kp"], "max_kp: 20, kd: 1", "cannot be sent kp .* Give kp as a number. To go limp, wire `limp`"),
        ("odrive", ["limp"], None, "cannot be sent limp .* only with `stop: release`"),
        ("mit", ["kp"], "kd: 1", "a wired kp needs its limit"),
        ("mit", ["limp"], "kp: 0, kd: 1", "kp must be above 0"),
        ("mit", ["speed"], "kd: 1, mode: velocity", "position mode only"),
    ],
)
def test_an_input_that_cannot_work_is_refused_in_simulation_too(joint, rig, protocol, inputs, keys, said):
    with pytest.raises(GraphError, match=said):
        load(joint(protocol, inputs, keys), rig=rig)


def test_a_gain_past_the_protocols_field_is_refused(joint):
    with pytest.raises(GraphError, match="max_kp of 600 at the drive"):
        load(joint("mit", ["kp"], "max_kp: 600, kd: 1"), rig="real")


def test_servos_with_no_port_and_no_plant_are_refused(joint):
    path = joint("mit")
    path.write_text(path.read_text().replace(", port: $port}", "}"))
    with pytest.raises(GraphError, match="has no `port`, and no plant"):
        load(path, rig="real")
