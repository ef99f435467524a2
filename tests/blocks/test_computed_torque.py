import numpy as np
from numpy.testing import assert_allclose

from blockrun.runtime import Builder

LINKS = {"mass": [5, 3], "length": [0.5, 0.7], "com": [0.2, 0.4]}


def squat(q0, rate=5000):
    builder = Builder(rate=rate, duration=2)
    builder.add("cpg", "cpg", frequency=1, amplitude=[0.3, -1.5])
    builder.add("target", "balance", ["cpg", "cpg.rate", "cpg.acceleration"], **LINKS)
    sources = ["body.position", "body.velocity", "target", "target.rate", "target.rate_of_rate"]
    builder.add("torque", "computed_torque", sources, kappa=4, friction=0.3, armature=0.1, **LINKS)
    builder.add("body", "planar_chain", "torque", q0=q0, friction=0.3, armature=0.1, **LINKS)
    return builder.build().run()


def test_the_error_decays_as_a_critically_damped_system():
    ran = squat([0.4, -0.2])
    expected = np.outer((1 + 4 * ran.t) * np.exp(-4 * ran.t), [0.4, -0.2])
    assert_allclose(ran["body.position"] - ran["target"], expected, atol=2e-3)


def test_the_balanced_target_keeps_the_centre_of_mass_over_the_pivot():
    ran = squat([0, 0])
    assert abs(ran["body.lean"]).max() < 1e-3
    for signal, rate in (("target", "target.rate"), ("target.rate", "target.rate_of_rate")):
        assert_allclose(np.gradient(ran[signal], ran.t, axis=0)[1:-1], ran[rate][1:-1], atol=1e-4)
