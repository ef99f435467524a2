import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

from blockrun.runtime import Builder

MODULES, TICKS, DT = 3, 30, 0.01
SENSOR, PROCESS = np.array([[2, 0.5], [0.5, 1]]), np.array([[1, -0.3], [-0.3, 3]])


def errors(seed):
    e, d = np.random.default_rng(seed).normal(size=(2, TICKS, MODULES, 2))
    return {"innovation": e, "correction": d}


def the_papers_rule(innovation, correction, prior):
    """Eq. 12-17."""
    joint = prior * multivariate_normal(cov=SENSOR).pdf(innovation) * multivariate_normal(cov=PROCESS).pdf(correction)
    return joint / joint.sum(axis=1, keepdims=True)


def continuity_prior(e, rho, sigma):
    """Eq. C.1, with the sum of Eq. C.2 that C.3 is the recursion for."""
    squared = (e**2).sum(axis=2)
    E = [sum(np.exp(-(t - s) * DT / rho) * squared[s] * DT for s in range(t + 1)) for t in range(TICKS - 1)]
    return np.exp(-np.array([np.zeros(MODULES), *E]) / (2 * sigma**2))


def weigh(drive, inputs, **params):
    return drive(
        "responsibility", inputs, rule="paper", sensor_noise=SENSOR, process_noise=PROCESS, compiled=True, **params
    )["y"]


@pytest.mark.parametrize("seed", range(3))
def test_with_a_flat_prior_it_is_the_papers_rule(drive, seed):
    assert_allclose(weigh(drive, errors(seed)), the_papers_rule(**errors(seed), prior=1), rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_temporal_continuity_is_the_prior_of_appendix_c(drive, seed):
    inputs = errors(seed)
    expected = the_papers_rule(**inputs, prior=continuity_prior(inputs["innovation"], rho=0.05, sigma=0.2))
    assert_allclose(weigh(drive, inputs, continuity=0.05, sigma=0.2), expected, rtol=1e-9)


def test_sigma_defaults_to_the_sensors_variance_times_dt(drive):
    inputs = errors(0)
    whitened = inputs["innovation"] @ np.linalg.inv(np.linalg.cholesky(SENSOR)).T
    expected = the_papers_rule(**inputs, prior=continuity_prior(whitened, rho=0.05, sigma=DT**0.5))
    assert_allclose(weigh(drive, inputs, continuity=0.05), expected, rtol=1e-9)


@pytest.mark.parametrize("offset", [0, -1e6, 1e6])
def test_log_likelihoods_alone_give_their_softmax(drive, offset):
    logs = np.random.default_rng(0).normal(size=(TICKS, MODULES)) + offset
    assert_allclose(drive("responsibility", {"log_likelihood": logs}, rule="paper")["y"], softmax(logs, axis=1))


@pytest.mark.parametrize("scale", [1, 1e100])
@pytest.mark.parametrize("rule", ["markov", "paper"])
def test_errors_of_50_60_and_70_sigma_give_finite_responsibilities(drive, scale, rule):
    e = np.tile(np.array([[5.0], [6], [7]]) * scale, (5, 1, 1))
    y = drive("responsibility", {"innovation": e}, rule=rule, sensor_noise=0.01, continuity=0.1)["y"]
    assert_allclose(y, np.tile([1, 0, 0], (5, 1)), atol=1e-12)


@pytest.mark.parametrize("rule", ["markov", "paper"])
def test_a_model_takes_over_as_fast_after_a_minute_as_after_a_second(rule):
    def ticks_to_take_over(at):
        builder = Builder(rate=100, duration=at + 1)
        builder.add("mode", "step", at=at)
        builder.add("u", "constant", value=1)
        builder.add("plant", "switching_plant", ["u", "mode"], A=[[[0.9]], [[0.9]]], B=[[[0.1]], [[0.2]]], x0=1)
        for name, B in (("a", 0.1), ("b", 0.2)):
            builder.add(name, "kalman", ["plant", "u"], A=0.9, B=B, process_noise=1e-4, sensor_noise=1e-2, x0=1)
        builder.add("e", "mux", ["a.innovation", "b.innovation"])
        builder.add("weights", "responsibility", "e", rule=rule, sensor_noise=1e-2, continuity=0.1)
        builder.log("weights")
        second = builder.build().run()["weights"][at * 100 :, 1]
        assert second[0] < 0.01
        assert second[-1] > 0.99
        return np.argmax(second > 0.9)

    assert ticks_to_take_over(60) == ticks_to_take_over(1)


@pytest.mark.parametrize(
    ("inputs", "params", "cause"),
    [
        ({}, {}, "nothing is wired"),
        ({"innovation": np.zeros((1, 3, 2))}, {}, "no sensor_noise"),
        ({"correction": np.zeros((1, 3, 2))}, {}, "no process_noise"),
        ({"log_likelihood": np.zeros((1, 3))}, {"rule": "paper", "continuity": 1}, "innovations, which are not wired"),
        ({"innovation": np.zeros((1, 3, 2))}, {"sensor_noise": [1, 0]}, "positive definite"),
        ({"innovation": np.zeros((1, 3, 2))}, {"sensor_noise": 1, "continuity": -1}, "at least 0"),
    ],
)
def test_responsibility_refusals(refusal, inputs, params, cause):
    assert cause in refusal("responsibility", inputs, **params)


def test_the_markov_rule_gives_the_posterior_over_every_path(drive):
    likelihood, p = np.random.default_rng(0).uniform(0.1, 1, (6, MODULES)), 1 - np.exp(-DT / 0.05)
    move, posterior = (1 - p) * np.eye(MODULES) + p / MODULES, np.zeros(MODULES)
    for path in itertools.product(range(MODULES), repeat=6):
        posterior[path[-1]] += likelihood[range(6), path].prod() * move[path[:-1], path[1:]].prod()
    y = drive("responsibility", {"log_likelihood": np.log(likelihood)}, dwell=0.05)["y"]
    assert_allclose(y[-1], posterior / posterior.sum())


@pytest.mark.parametrize("rule", ["markov", "paper"])
def test_it_can_start_with_one_module_in_charge(drive, refusal, rule):
    inputs = {"log_likelihood": [[0, 0, 0], [100, 0, 0]]}
    assert_allclose(drive("responsibility", inputs, rule=rule, start=2)["y"], [[0, 0, 1], [1, 0, 0]], atol=1e-3)
    assert "no element 3" in refusal("responsibility", inputs, rule=rule, start=3)
