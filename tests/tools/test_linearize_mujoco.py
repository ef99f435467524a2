import control
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from blockrun import GraphError, linearize
from blockrun.tools.linearize.arguments import analyse

PENDULUM = """
<mujoco><option timestep="0.002" integrator="RK4"/><worldbody><body name="rod">
  <joint name="swing" axis="0 1 0" damping="0.1"/><inertial pos="0 0 0.5" mass="2" diaginertia="1e-9 1e-9 1e-9"/>
  <site name="end" pos="0 0 1"/>
</body></worldbody></mujoco>
"""
# A body in flight with an arm, and a box that rests on the floor with the same.
FREE = """
<mujoco><option timestep="0.002"/><worldbody><geom type="plane" size="5 5 1"/>
  <body name="base" pos="0 0 {}"><freejoint/><geom type="box" size="0.2 0.15 0.1" mass="3"/>
    <body pos="0.05 0 0.3"><joint name="arm" axis="0 1 0" damping="0.05"/><geom pos="0 0 -0.1" size="0.03"/></body>
  </body>
</worldbody></mujoco>
"""
GRAPH = """
rate: 500 Hz
params: {{v0: unset, q0: unset}}
blocks:
  u:    {{type: constant, value: [0]}}
  body: {{type: mujoco, in: u, file: body.xml, q0: $q0, v0: $v0, {}}}
"""


def pendulum(angle):
    """The inverted pendulum's equations about an angle, sampled."""
    A = [[0, 1], [9.81 * np.cos(angle) / 0.5, -0.1 / 0.5]]
    return control.c2d(control.ss(A, [[0], [1 / 0.5]], [[1, 0]], 0), 0.002)


def test_a_pendulum_held_at_an_angle_has_its_closed_form(graph, write):
    write("body.xml", PENDULUM)
    state = ["body.position", "body.velocity"]
    made = graph(GRAPH.format("at: end"))
    found = linearize(made, input="u", state=state, output="body.points.end.x", hold={"body.position": 0.4})
    assert_allclose(found.input[0].value, -2 * 9.81 * 0.5 * np.sin(0.4), rtol=1e-7)
    assert_allclose(found.A, pendulum(0.4).A, atol=1e-8)
    assert_allclose(found.B, pendulum(0.4).B, atol=1e-8)
    assert_allclose(found.C, [[np.cos(0.4), 0]], atol=1e-7)
    assert found.notes == []


def test_a_margin_metric_is_that_of_the_closed_form(graph, write):
    write("body.xml", PENDULUM)
    text = """
    rate: 500 Hz
    duration: 10 ms
    blocks:
      pd:   {type: gain, in: {u: [body.position, body.velocity]}, k: [[-40, -5]]}
      body: {type: mujoco, in: pd, file: body.xml}
    metrics:
      phase: {phase_margin: pd}
    """
    plant = pendulum(0)
    expected = control.margin(control.ss(plant.A, plant.B, [[40, 5]], 0, 0.002))[1]
    assert np.degrees(graph(text).run(compiled=False).metrics["phase"]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("flying", [True, False])
def test_a_free_base_has_the_slopes_of_mujocos_own_differences(graph, write, flying):
    file = write("body.xml", FREE.format(2 if flying else 0.1))
    start = {"q0": [0, 0, 2, 0.8, 0.2, -0.4, 0.4, 0.3], "v0": [1, 0, 2, 0.5, -1, 2, 3]} if flying else {}
    state = ["body.position", "body.velocity"]
    found = linearize(graph(GRAPH.format(""), **start), input="u", state=state, equilibrium=not flying)
    model = mujoco.MjSpec.from_file(str(file))
    model.add_actuator(target="arm", trntype=mujoco.mjtTrn.mjTRN_JOINT)
    model = model.compile()
    model.opt.tolerance = 0
    data = mujoco.MjData(model)
    data.qpos, data.qvel = np.split([each.value for each in found.state], [8])
    A = np.zeros((14, 14))
    B = np.zeros((14, 1))
    mujoco.mjd_transitionFD(model, data, 1e-7, True, A, B, None, None)

    def tangent():
        """The change of the state for each of MuJoCo's, in which a turn has three parts."""
        w, x, y, z = data.qpos[3:7]
        rows = np.insert(np.eye(14), 3, 0, axis=0)
        rows[3:7, 3:6] = np.array([[-x, -y, -z], [w, -z, y], [z, w, -x], [-y, x, w]]) / 2
        return rows

    before = tangent()
    mujoco.mj_step(model, data)
    assert_allclose(found.A @ before, tangent() @ A, rtol=2e-5, atol=2e-6)
    assert_allclose(found.B, tangent() @ B, atol=1e-6)
    assert (data.ncon, abs(data.qvel).max() < 1e-8) == ((0, False) if flying else (4, True))


def test_servos_that_hold_a_pose_far_from_zero_give_their_closed_loop(graph, write):
    write("body.xml", PENDULUM.replace("RK4", "Euler"))
    text = """
    rate: 500 Hz
    blocks:
      goal: {type: constant, value: [180 deg]}
      arm:  {type: servos, in: goal, joints: [swing], kp: 30, kd: 2, min: 3, max: 4, max_speed: 1, max_effort: 9}
      body: {type: mujoco, in: arm, file: body.xml, q0: [3.1]}
    """
    found = linearize(graph(text), input="goal", output="body.position")
    poles = np.linalg.eigvals(found.A)
    expected = np.roots([0.5, 2.1, 30 + 9.81])
    assert_allclose(np.sort(np.log(poles[abs(poles) > 0.5]) * 500), np.sort(expected), rtol=0.01)
    assert "still reads arm.loop" in " ".join(linearize(graph(text), loop="arm.torque").notes)


def test_the_plant_still_answers_after_a_point_at_which_it_faults(graph, write):
    write("body.xml", PENDULUM)
    signals = {"input": "u", "open": (), "output": "body.position", "state": (), "loop": ()}
    function = analyse(graph(GRAPH.format("")).plan, signals, {}, None, compiled=False).function
    points = np.outer([0.1, 1e12, 0.1], np.ones(function.size))
    before, faulty, after = function.at_each(points, may_fault=True)
    assert np.isnan(faulty).all()
    assert_allclose(after, before, rtol=0, equal_nan=False)


def test_a_model_with_a_history_is_refused(graph, write):
    delayed = '<actuator><motor joint="swing" delay="0.004" nsample="3"/></actuator></mujoco>'
    write("body.xml", PENDULUM.replace("</mujoco>", delayed))
    with pytest.raises(GraphError, match="depends on something outside the graph"):
        linearize(graph(GRAPH.format("")), input="u", output="body.position")
