"""Any protocol, mode, stop, fault and load: the joint keeps its limits, or the run says that it could not stop it."""

import math
import random

import numpy as np
import pytest
from drivers.watched_joint import DT, INERTIA, PROTOCOLS, WatchedJoint, graph_of

from blockrun.runtime import GraphError

HARMLESS = ("", "drop", "corrupt")
FAULTS = (*HARMLESS, "silent", "overload", "reversed", "slow", "unplug", "power_off", "bus_off")
LOADS = ("none", "light", "heavy", "too heavy", "blocked")
LIMIT, MARGIN = 0.6, math.radians(3)


def draw(seed):
    """A rig that loads, with a fault and a load."""
    chance, protocol = random.Random(seed), PROTOCOLS[seed % len(PROTOCOLS)]
    while True:
        mode, fault, load = (chance.choice(each) for each in (("position", "velocity", "torque"), FAULTS, LOADS))
        max_speed, max_effort = chance.uniform(1, 3), chance.uniform(0.6, 1.2)
        share = {"light": 0.2, "heavy": 0.6, "too heavy": 1.5}.get(load, 0)
        way = 1 if load == "blocked" else chance.choice([-1, 1])
        params = {
            "mode": mode,
            "stop": chance.choice(["hold", "hold", "damp", "release"]),
            "command": way * chance.uniform(0.1, 1.5) * {"velocity": max_speed, "torque": max_effort}.get(mode, 1),
            "limit": LIMIT,
            "max_speed": max_speed,
            "max_effort": max_effort,
            "kp": chance.uniform(5, 15),
            "kd": chance.uniform(0.3, 0.7),
            "weight": chance.choice([-1, 1]) * share * max_effort,
            "let_go": 0.4 * (load == "blocked"),
        }
        try:
            graph_of(protocol, **params)
        except GraphError:  # the protocol has no such mode or stop
            continue
        if fault != "bus_off" or protocol not in ("dynamixel", "feetech"):
            return protocol, fault, load, chance.uniform(0.05, 0.5), params


@pytest.mark.parametrize("seed", [*range(7), *(pytest.param(seed, marks=pytest.mark.verify) for seed in range(7, 140))])
def test_a_joint_keeps_its_limits_or_the_run_says_that_it_could_not_stop_it(seed):
    protocol, fault, load, at, params = draw(seed)
    with WatchedJoint(protocol, *[f"j={fault}@{at}s"] * bool(fault), **params) as joint:
        joint.run(0.7)
    print(protocol, fault, load, at, params)
    holds, most = params["stop"] == "hold", params["max_effort"]
    afterwards = joint.trace(joint.stop_ended)

    if fault in HARMLESS and load != "too heavy":
        assert not joint.failures
        assert np.abs(joint.trace(until=joint.stop_began).speed).max() <= 3 * params["max_speed"]
    if fault == "reversed":  # whatever was said, no motor is left driving a runaway
        assert np.abs(afterwards.torque * afterwards.speed).max() < 0.1 or not joint.motor.drive.kp
    if joint.failures:
        assert joint.fault
        assert "holds its position" not in joint.report
        assert "is held" not in joint.report
        return

    # A joint that is to be damped or released is then its load's, and only what is said of it must be true.
    whole, kept = joint.trace(), joint.trace(until=np.inf if holds else joint.stop_began)
    speed = np.abs(kept.speed).max()
    braking = (most - abs(params["weight"])) / INERTIA
    stopping_distance = 4 * DT * speed + speed**2 / (2 * braking) + most / params["kp"] if braking > 0 else np.inf
    # A MIT drive has no torque limit of its own, and the host's is only as fresh as its feedback.
    unguarded = protocol in ("damiao", "cubemars") and fault in ("slow", "bus_off")
    assert np.abs(whole.torque).max() <= (1.25 if unguarded else 1.1) * most
    assert speed <= 3 * params["max_speed"] or "could not stop it" in joint.fault
    assert np.abs(kept.position).max() <= LIMIT + MARGIN + stopping_distance
    if "was last seen" not in joint.report:
        assert np.ptp(afterwards.position) < math.radians(1.5)
    if not holds and abs(afterwards.position[0]) > LIMIT + 2 * MARGIN:
        assert "outside its range" in joint.report
