"""Servos' loops, payloads, pushes, the IMU and contact forces of the mujoco block, against closed forms."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from blockrun.runtime import Fault, GraphError, load

G = 9.81
# A wheel of inertia 1e-5, as light as a gripper's jaw, and a pendulum of 2 kg at 0.5 m with a site at its end.
RIG = """
<mujoco><option timestep="0.002"/><worldbody>
  <body name="wheel"><joint name="spin"/><inertial pos="0 0 0" mass="0.01" diaginertia="1e-5 1e-5 1e-5"/></body>
  <body name="rod"><joint name="swing" axis="0 1 0"/><inertial pos="0 0 -0.5" mass="2" diaginertia="1e-9 1e-9 1e-9"/>
    <frame pos="0 0 -0.4"><site name="end" pos="0 0 -0.6" euler="0 0 90"/></frame>
  </body>
</worldbody><actuator>{}</actuator></mujoco>
"""
MOTORS = '<motor name="a" joint="swing"/><motor name="b" joint="spin"/>'
SERVOS = '<position joint="swing" kp="900" ctrlrange="-0.1 0.1"/><position joint="spin" kp="900" kv="2"/>'
GEARED = '<motor joint="swing" gear="50" ctrlrange="-99 99"/><general joint="spin" gear="-3" gainprm="2"/>'
BOX = """
<mujoco><option timestep="0.002"/><worldbody><geom name="floor" type="plane" size="5 5 1"/>
  <body name="box" pos="0 0 0.1"><freejoint/><geom name="hull" type="box" size="0.1 0.1 0.1" mass="3"/></body>
</worldbody></mujoco>
"""


@pytest.fixture
def rig(write):
    return write("rig.xml", RIG.format(MOTORS))


@pytest.fixture
def box(write):
    return write("box.xml", BOX)


def servo(bench, file, target, kp, kd, limit, ticks, **params):
    """The positions and efforts under a servo that samples once a tick, and hands its loop to the plant."""
    made = bench("mujoco", {"u": np.zeros((1, 2)), "loop": np.zeros((1, 2, 4))}, file=file, **params)
    rows = []
    with made.graph.start(compiled=False) as simulation:
        for _ in range(ticks):
            before = simulation.snapshot()
            simulation.step()
            q, v, effort = (simulation[f"it.{port}"][::-1] for port in ("position", "velocity", "effort"))
            rows.append([q, v, effort])
            simulation.restore(before)
            wanted = kp * (target - q) - kd * v
            simulation["u"] = wanted.clip(-limit, limit)
            simulation["loop"] = [[each, kp, kd, limit] for each in wanted]
            simulation.step()
    return np.moveaxis(rows, 1, 0)


@pytest.mark.parametrize(
    ("actuators", "integrator"),
    [(MOTORS, "RK4"), (SERVOS, "Euler"), (GEARED, "discrete")],
    ids=["motors", "servos", "geared"],
)
@pytest.mark.parametrize(("kp", "kd", "limit"), [(100, 10, 6), (1e5, 500, 50), (2000, 0, np.inf)])
def test_a_servos_loop_is_stable_on_any_inertia_within_its_limit(bench, write, actuators, integrator, kp, kd, limit):
    file = write("rig.xml", RIG.format(actuators).replace("<option", f'<option integrator="{integrator}"'))
    q, v, effort = servo(bench, file, 0.3, kp, kd, min(limit, 1e9), 200)
    assert abs(effort).max() <= limit * (1 + 1e-15)
    assert abs(q).max() < 0.65  # undamped, it overshoots by 2 / sqrt(3) at the most
    if kd:
        assert_allclose(kp * (0.3 - q[-1]), [2 * G * 0.5 * np.sin(q[-1, 0]), 0], atol=1e-3)
        assert abs(v[-1]).max() < 1e-3


def test_a_servos_loop_acts_within_the_tick(bench, write):
    """A critically damped loop of 40 rad/s, which a hold of 10 ms would distort."""
    file = write("rig.xml", RIG.format(MOTORS).replace("<option", '<option gravity="0 0 0"'))
    q, _, _ = servo(bench, file, 0.1, 0.5 * 40**2, 40, 1e3, 20, max_step=1e-4)
    t = np.arange(20) / 100
    assert_allclose(q[:, 0], 0.1 * (1 - (1 + 40 * t) * np.exp(-40 * t)), atol=3e-4)


def test_a_sampled_loop_that_explodes_is_a_fault_but_random_torques_are_not(graph, drive, rig):
    text = """
    rate: 500 Hz
    blocks:
      goal: {type: constant, value: [0.1, 0.1]}
      pd:   {type: pd_servo, in: [goal, arm.position, arm.velocity], kp: 100, kd: 3, limit: 10}
      arm:  {type: mujoco, in: pd, file: rig.xml}
    """
    with pytest.raises(Fault, match=r"the loop around spin is unstable.*`servos`"):
        graph(text).run(0.2, compiled=False)
    damped = rig.with_name("damped.xml")
    damped.write_text(rig.read_text().replace('name="spin"', 'name="spin" damping="0.01"'))
    shaken = drive("mujoco", {"u": np.random.default_rng(0).normal(size=(600, 2))}, file=damped)["velocity"][:, 0]
    assert np.mean(shaken[1:] * shaken[:-1] < -4) > 0.4


def test_a_servo_is_refused_an_actuator_that_would_not_give_its_torque(bench, write):
    lagging = MOTORS.replace('<motor name="a"', '<general name="a" dyntype="filter" dynprm="0.1" gear="10"')
    with pytest.raises(GraphError, match="the actuator a has dynamics of its own"):
        servo(bench, write("rig.xml", RIG.format(lagging)), 0.3, 1, 1, 1, 1)


@pytest.mark.parametrize("names", [("a", "b"), ("spin", "swing"), ("spin", "b")])
def test_torques_find_their_motors_by_the_joints_names(graph, write, names):
    write("rig.xml", RIG.format('<motor name="{}" joint="swing"/><motor name="{}" joint="spin"/>'.format(*names)))
    text = """
    rate: 500 Hz
    blocks:
      u:   {type: constant, value: [1e-5, 0.2], names: [spin, swing]}
      arm: {type: mujoco, in: u, file: rig.xml}
    log: [arm.effort]
    """
    assert_equal(graph(text).run(0.01, compiled=False)["arm.effort"][-1], [1e-5, 0.2])


def test_a_go2_stands_although_its_file_lists_motors_and_joints_in_different_orders():
    file = Path(__file__).parents[3] / "shared/faults/robots/go2_legs_swapped.yaml"
    if not file.exists():
        pytest.skip("the shared robots are absent")
    assert load(file).run(1, compiled=False)["go2.position.2"].min() > 0.25


def test_a_payload_has_weight_and_inertia_from_the_tick_that_it_comes(drive, rig):
    payload = np.r_[0, 0, 1.5, 1.5, 0, 0]
    got = drive("mujoco", {"payload": payload}, file=rig, payload_at="end", q0=[0, 1], max_step=0.01)
    q, v = got["position"][:, 1], got["velocity"][:, 1]
    expected = -G * np.sin(q) * (2 * 0.5 + payload) / (2 * 0.5**2 + payload)
    assert_allclose(np.diff(v) / 0.01, expected[:-1], rtol=1e-7)


def test_a_push_acts_at_its_place_along_the_worlds_axes(drive, rig):
    loads = {"push": [[0, 0, 0], [3, 0, 4]], "push_torque": [[0, 0, 2e-5], [0, 0.7, 0]]}
    got = drive("mujoco", ticks=2, file=rig, push_at=["wheel", "end"], q0=[0, 1], max_step=0.01, **loads)
    torque = -3 * np.cos(1) + 4 * np.sin(1) + 0.7 - 2 * G * 0.5 * np.sin(1)
    assert_allclose(got["velocity"][1] / 0.01, [2, torque / 0.5], rtol=1e-7)


@pytest.mark.parametrize(("imu", "radius"), [("end", 1), ("rod", 0)])
def test_an_imu_reads_a_swing_in_its_own_frame(drive, rig, imu, radius):
    got = drive("mujoco", ticks=30, file=rig, imu=imu, q0=[0, 1], v0=[0, 2], max_step=1e-4)
    q, w = got["position"][:, 1], got["velocity"][:, 1]
    turned = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]) if imu == "end" else np.eye(3)
    dw = -G * np.sin(q) / 0.5
    assert_allclose(got["gyro"], np.c_[0 * w, w, 0 * w] @ turned, atol=1e-12)
    assert_allclose(got["local_velocity"], np.c_[-radius * w, 0 * w, 0 * w] @ turned, atol=1e-12)
    felt = np.c_[-radius * dw - G * np.sin(q), 0 * w, radius * w**2 + G * np.cos(q)]
    assert_allclose(got["accelerometer"], felt @ turned, atol=0.02)
    c, s = np.cos(q / 2), np.sin(q / 2)
    expected = np.c_[c, s, s, c] / np.sqrt(2) if imu == "end" else np.c_[c, 0 * c, s, 0 * c]
    assert_allclose(got["orientation"], expected, atol=1e-12)
    assert got["sensors"].size == 0


def test_contacts_bear_the_weight_the_payload_and_the_push(drive, box):
    loads = {"payload_at": "box", "payload": 2, "push_at": "box", "push": [4, -3, 10]}
    got = drive("mujoco", ticks=100, file=box, imu="box", contacts=["box", "hull", "floor"], **loads)
    support = np.array([-4, 3, 5 * G - 10])
    assert_allclose(got["contact_force"][-1], [support, support, -support], atol=1e-3)
    assert_allclose(got["accelerometer"][-1], [0, 0, G], atol=0.01)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"payload": 1}, "payload has 1 value, but payload_at names 0"),
        ({"push": [1, 0, 0], "push_at": ["end", "rod"]}, "push has 3 values, but push_at names 2"),
        ({"imu": "edn"}, "no site or body 'edn'"),
        ({"contacts": "end"}, "no body or geom 'end'"),
    ],
)
def test_a_load_or_a_sensor_with_no_place_is_refused(refusal, rig, params, message):
    assert message in refusal("mujoco", file=rig, **params)


def test_a_negative_payload_is_a_fault(drive, rig):
    with pytest.raises(Fault, match="the payload at end is -1 kg"):
        drive("mujoco", {"payload": [0, -1]}, file=rig, payload_at="end")
