"""Limits, in simulation and through the wire alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blockrun.runtime import Builder, Fault, GraphError, load

LIMITS = {"joints": ["a", "b"], "min": [-1, -0.2], "max": 0.5, "max_speed": [2, 5], "max_effort": 3, "kp": 9, "kd": 1}


@pytest.fixture(params=["sim", "mit"])
def run(request, arm):
    device_options = {} if request.param == "sim" else {"emulate": True, "lock_step": True}
    return lambda seconds, **params: load(arm, rig=request.param, **params).run(seconds, **device_options)


def test_case_11_the_first_command_is_the_measured_position_and_it_moves_on_within_the_speed_limit(run):
    result = run(1.5, goal=0)
    applied = result["arm.applied"][:, 0]
    assert applied[0] == result["arm.position"][0, 0] == pytest.approx(1.2, abs=1e-3)
    assert_allclose(applied, np.maximum(applied[0] - result.t, 0), atol=1e-9)
    assert np.abs(result["arm.velocity"]).max() < 1.3


def test_case_11_a_pid_on_the_feedback_gives_no_kick(arm):
    pid = "{type: pid, in: [goal, arm.position], kp: 0.1, kd: 5}"
    arm.write_text(arm.read_text().replace("{type: mishaps.py:Mishap, in: goal, kind: $mishap, at: $at}", pid))
    result = load(arm, rig="mit", mode="torque", goal=0).run(0.01, emulate=True, lock_step=True)
    assert result["arm.applied"][0, 0] == pytest.approx(-0.12, abs=1e-3)


def test_a_goal_past_a_limit_stops_at_it(run):
    assert run(1.5, goal=9)["arm.applied"].max() == 2


def test_in_velocity_mode_a_joint_brakes_before_its_limit(run):
    result = run(2, mode="velocity", goal=-50, max_speed=4, gravity=0)
    assert result["arm.applied"].min() == -4
    assert -2.03 < result["arm.position"].min() < -1.9


@pytest.mark.parametrize(("max_speed", "said"), [(1, "past its max_speed of 1"), (25, "outside its range")])
def test_in_torque_mode_leaving_a_limit_trips(run, max_speed, said):
    with pytest.raises(Fault, match=f"arm stopped the run .* elbow .*{said}") as caught:
        run(3, mode="torque", goal=99, max_speed=max_speed)
    assert caught.value.result["arm.applied"].max() == 1.5


def test_sign_gear_and_offset_change_nothing_that_the_graph_sees(arm):
    plain, geared = (
        load(arm, rig="mit", goal=0.5, **params).run(1, emulate=True, lock_step=True)
        for params in ({}, {"sign": -1, "gear": 3, "offset": 0.7})
    )
    assert_allclose(geared["arm.position"], plain["arm.position"], atol=5e-3)


def test_lock_step_repeats_exactly_and_sim_can_match_late_feedback(arm):
    first, second = (load(arm, rig="mit", goal=0).run(1, emulate=True, lock_step=True) for _ in range(2))
    assert_array_equal(first["arm.position"], second["arm.position"])
    prompt = load(arm, goal=0).run(1)
    arm.write_text(arm.read_text().replace("type: servos", "type: servos\n        late_feedback: true"))
    late = load(arm, goal=0).run(1)
    assert_array_equal(late["arm.position"][1:], prompt["arm.position"][:-1])
    errors = [np.abs(each["arm.position"] - first["arm.position"])[50:].mean() for each in (late, prompt)]
    assert errors[0] < errors[1] / 2


@pytest.mark.parametrize("seed", range(3))
def test_no_command_however_wild_leaves_the_limits(seed):
    def applied(mode):
        builder = Builder(rate=100, seed=seed)
        builder.add("wild", "noise", std=[100, 0.3])
        builder.add("still", "constant", value=[0.1, 0.1])
        builder.add("arm", "servos", ["wild", "still", "still"], mode=mode, **LIMITS)
        return builder.build().run(3)["arm.applied"]

    goals = applied("position")
    assert ((goals >= LIMITS["min"]) & (goals <= 0.5)).all()
    assert (np.abs(np.diff(goals, axis=0)) <= np.divide(LIMITS["max_speed"], 100) + 1e-12).all()
    assert (np.abs(applied("velocity")) <= LIMITS["max_speed"]).all()
    assert np.abs(applied("torque")).max() == 3


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("min: -2, max: 2, ", "", "needs its limits, and has no min or max"),
        ("max_effort: 1.5", "max_effort: .inf", "expected a finite number"),
        ("min: -2", "min: 3", "Put min below max"),
        ("stop: $stop", "stop: hodl", "Did you mean hold"),
        ("mode: $mode", "mode: torque", "no torque mode"),
        ("ids: [1], timeout: $timeout, offset", "ids: [254], offset", "elbow has the id 254"),
        ("offset: -180 deg", "offset: 0", "elbow travels from -114.6 to 114.6 deg at the device"),
        ("port: $serial", "port: 'slcan:COM3'", "Write it as a serial port"),
        ("timeout: 1 s", "timeout: 5 ms", "would pass between two ticks"),
        ("type: constant,", "type: constant, unit: N m,", None),
    ],
)
def test_an_unsafe_actuator_is_refused_at_load(arm, old, new, said):
    text = arm.read_text().replace(old, new)
    arm.write_text(text if said else text.replace("in: command", "in: goal"))
    with pytest.raises(GraphError, match=said or "in position mode u is in rad, but its wire is in N m"):
        load(arm, rig="feetech")
