import mujoco
import numpy as np
import pytest
from scipy.special import ellipk

from blockrun.runtime import Builder, Fault, GraphError

G = 9.81
ARM = 6  # links, as in graphs/arm.yaml, so that the two share kernels
HUMANOID = {"mass": [8, 16, 14, 48], "length": [0.38, 0.38, 0.16, 0.6], "armature": 0.3, "foot_mass": 4, "substeps": 2}


def driven(torque, duration=1, rate=500, **params):
    builder = Builder(rate=rate, duration=duration)
    builder.add("torque", "sine", frequency=1, amplitude=torque)
    builder.add("chain", "planar_chain", "torque", **params)
    return builder.build().run()


def random_chain(seed, links=ARM):
    random = np.random.default_rng(seed)
    length = random.uniform(0.3, 0.6, links)
    ranges = {"mass": (1, 5), "inertia": (0.01, 0.1), "armature": (0, 0.1), "q0": (-1, 1), "v0": (-1, 1)}
    chain = {name: random.uniform(*bounds, links) for name, bounds in ranges.items()}
    return chain | {"length": length, "com": length * random.uniform(0.2, 0.8, links), "payload_at": [0.2, 0.3]}


def in_mujoco(chain, payload, friction, foot=""):
    bodies, links = "", len(chain["mass"])
    for j in reversed(range(links)):
        load = f'<body pos="0.3 0 0.2"><inertial pos="0 0 0" mass="{payload}" diaginertia="1e-12 1e-12 1e-12"/></body>'
        height = chain["length"][j - 1] if j else 0.08 * bool(foot)
        bodies = f"""<body pos="0 0 {height}">
            <joint axis="0 1 0" armature="{chain["armature"][j]}" damping="{friction}"/>
            <inertial pos="0 0 {chain["com"][j]}" mass="{chain["mass"][j]}"
                      diaginertia="{f"{chain['inertia'][j]} " * 3}"/>{bodies or load}</body>"""
    bodies = f"<body>{foot}{bodies}</body>"
    xml = f'<mujoco><option timestep="0.0005" integrator="RK4"/><worldbody>{bodies}</worldbody></mujoco>'
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    data.qpos[-links:], data.qvel[-links:] = chain["q0"], chain["v0"]
    return model, data


@pytest.mark.parametrize("seed", range(3))
def test_a_driven_chain_moves_as_in_mujoco(seed):
    chain, limit = random_chain(seed), 2.5
    ours = driven([4, -3, 2, 1, -1, 2], **chain, payload=1.5, friction=0.2, max_torque=limit, substeps=4)
    model, data = in_mujoco(chain, 1.5, 0.2)
    for k in range(ours.ticks):
        np.testing.assert_allclose(ours["chain.position"][k], data.qpos, atol=1e-6)
        np.testing.assert_allclose(ours["chain.velocity"][k], data.qvel, atol=1e-5)
        mujoco.mj_forward(model, data)
        assert ours["chain.lean"][k] == pytest.approx(np.arctan2(*data.subtree_com[2][[0, 2]]), abs=1e-6)
        data.qfrc_applied = np.clip(ours["torque"][k], -limit, limit)
        mujoco.mj_step(model, data, 4)


def test_a_chain_on_a_foot_that_has_left_the_floor_moves_as_in_mujoco():
    chain = random_chain(0, 4) | {"q0": np.full(4, 0.1)}
    ours = driven([1, -1, 1, 1], 0.4, **chain, payload=1.5, foot_mass=4, gravity=-5000, sole_stiffness=1e3, substeps=4)
    box = '<geom type="box" pos="0.045 0 0.04" size="0.125 0.1 0.04" mass="4" contype="0" conaffinity="0"/>'
    free = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><joint axis="0 1 0"/>'
    model, data = in_mujoco(chain, 1.5, 0, free + box)
    for k in range(ours.ticks):  # a uniform field, here upwards, leaves the motion about the centre of mass as it is
        np.testing.assert_allclose(ours["chain.pitch"][k], np.cumsum(data.qpos[2:])[1:], atol=1e-6)
        data.qfrc_applied[3:] = ours["torque"][k]
        mujoco.mj_step(model, data, 4)


@pytest.mark.parametrize("seed", range(3))
def test_a_free_chain_keeps_its_energy(seed):
    chain = random_chain(seed)
    ran = driven([0] * ARM, 5, **chain, substeps=8)
    pitch, rate = ran["chain.pitch"], ran["chain.pitch_rate"]
    reach = np.tril(np.tile(chain["length"], (ARM, 1)), -1) + np.diag(chain["com"])  # of each centre along each link
    speed_squared = ((np.cos(pitch) * rate) @ reach.T) ** 2 + ((np.sin(pitch) * rate) @ reach.T) ** 2
    kinetic = (speed_squared @ chain["mass"] + rate**2 @ chain["inertia"]) / 2
    energy = kinetic + ran["chain.velocity"] ** 2 @ chain["armature"] / 2 + G * np.cos(pitch) @ reach.T @ chain["mass"]
    assert kinetic.max() > 50
    assert np.ptp(energy) < 1e-6 * kinetic.max()
    lean = np.unwrap(ran["chain.lean"])
    assert np.median(abs(np.gradient(lean, ran.t) - ran["chain.lean_rate"])) < 1e-3


def test_a_pendulum_has_the_elliptic_period():
    period = 4 * np.sqrt(1.5 / G) * ellipk(np.sin(1) ** 2)
    ran = driven(0, 1.001 * period, 1000 / period, mass=10, length=1.5, com=1.5, inertia=0, q0=np.pi - 2)
    np.testing.assert_allclose(ran["chain.position"][[500, 1000], 0], [np.pi + 2, np.pi - 2], atol=1e-8)


def standing(payload, reach):
    builder = Builder(rate=500, duration=6)
    builder.add("upright", "constant", value=0)
    builder.add("load", "ramp", slope=payload / 4)
    builder.add("payload", "saturation", "load", min=0, max=payload)
    builder.add(
        "servo", "pd_servo", ["upright", "chain.position", "chain.velocity"], kp=20_000, kd=[100, 200, 200, 200]
    )
    builder.add("chain", "planar_chain", ["servo", "payload"], **HUMANOID, payload_at=[0.2, reach])
    return builder.build().run()


def test_a_standing_chain_presses_under_its_centre_of_mass():
    ran = standing(10, 0.5)
    joints, load = ran["chain.pose"][-500:, 3:8, 0], ran["chain.pose"][-500:, -1, 0]
    moment = (joints[:, :-1] + joints[:, 1:]) / 2 @ HUMANOID["mass"] + 10 * load + 4 * 0.045
    assert ran["chain.pressure"][-500:].mean() == pytest.approx(moment.mean() / 100, abs=2e-3)
    assert abs(ran["chain.pitch"]).max() < 0.03


@pytest.mark.parametrize(("reach", "edge"), [(0.9, 0.17), (-0.5, -0.08)])
def test_it_tips_over_the_edge_of_its_foot_and_lies_still(reach, edge):
    ran = standing(30, reach)
    tipping = np.argmax(abs(ran["chain.pitch"][:, 0]) > 0.2)
    assert ran["chain.pressure"][tipping] == pytest.approx(edge)
    assert abs(ran["chain.position"][tipping]).max() < 0.03
    assert ran["chain.pitch"][-1, 0] * np.sign(edge) > 1
    assert not ran["chain.pitch_rate"][-1].any()


def test_a_negative_payload_is_a_fault():
    with pytest.raises(Fault, match="payload is -3 kg"):
        driven(0, mass=10, length=1.5, payload=-3)


def test_a_sole_without_a_foot_is_refused():
    with pytest.raises(GraphError, match="Add foot_mass"):
        driven(0, mass=1, length=1, toe=0.2)
