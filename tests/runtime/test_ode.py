import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from blockrun.runtime import Builder, Fault, Input, Ode, Param


class Oscillator(Ode):
    force = Input()
    mu = Param()

    def derivative(self, t, x):
        return x[1], self.mu * (1 - x[0] ** 2) * x[1] - x[0] + self.force + math.sin(3 * t)


class Clock(Ode):
    def derivative(self, t, x):
        return 1, x[0]


def error(substeps, compiled=True):
    builder = Builder(rate=10, duration=3)
    builder.add("x", Oscillator, builder.add("force", "constant", value=0.5), mu=1, x0=[2, 0], substeps=substeps)
    ran = builder.build().run(compiled=compiled)
    assert ran.in_python == {}

    def rate(t, x):
        return x[1], (1 - x[0] ** 2) * x[1] - x[0] + 0.5 + np.sin(3 * t)

    return abs(ran["x"] - solve_ivp(rate, (0, 3), [2, 0], "DOP853", ran.t, rtol=1e-13, atol=1e-13).y.T).max()


@pytest.mark.parametrize("compiled", [True, False])
def test_a_users_derivative_is_integrated_to_fourth_order(compiled):
    assert error(16, compiled) < 1e-8
    assert error(4, compiled) / error(8, compiled) == pytest.approx(16, rel=0.2)


def test_a_derivative_may_mix_whole_numbers_and_floats():
    builder = Builder(rate=1, duration=5)
    builder.add("x", Clock, state={"time": "s", "area": None})
    ran = builder.build().run()
    assert ran.in_python == {}
    np.testing.assert_allclose(ran["x.x.area"], ran.t**2 / 2)


def test_one_number_is_the_rate_of_one_state_and_of_no_more():
    class Decay(Ode):
        def derivative(self, t, x):
            return -x[0]

    def run(x0):
        builder = Builder(rate=100, duration=1)
        builder.add("x", Decay, x0=x0)
        return builder.build().run()

    ran = run(1)
    assert ran.in_python == {}
    np.testing.assert_allclose(ran["x"][:, 0], np.exp(-ran.t))
    with pytest.raises(Fault, match="a rate for each element"):
        run([1, 1])
