import numpy as np
import pytest
from filterpy.kalman import IMMEstimator, KalmanFilter
from numpy.testing import assert_allclose, assert_array_equal

from blockrun.runtime import Builder

MODULES, TICKS = 3, 30


@pytest.mark.parametrize("seed", range(3))
def test_blend_gives_the_moments_of_the_mixture(drive, seed):
    rng = np.random.default_rng(seed)
    w, x = rng.dirichlet(np.ones(MODULES), TICKS), rng.normal(size=(TICKS, MODULES, 2))
    root = rng.normal(size=(TICKS, MODULES, 2, 2))
    covariance = root @ root.swapaxes(2, 3)
    out = drive("blend", {"weights": w, "x": x, "covariance": covariance})
    mean = np.einsum("km,kma->ka", w, x)
    second_moment = np.einsum("km,kmab->kab", w, covariance + x[..., None] * x[..., None, :])
    assert_allclose(out["y"], mean)
    assert_allclose(out["P"], second_moment - mean[..., None] * mean[:, None])


def test_blended_covariance_grows_only_by_the_spread_of_the_means(drive):
    P = np.diag([0.5, 1])
    x = [[[3, 4], [3, 4]], [[0, 0], [2, 0]]]
    out = drive("blend", {"weights": np.full((2, 2), 0.5), "x": x, "covariance": np.tile(P, (2, 2, 1, 1))})
    assert_array_equal(out["P"], [P, np.diag([1.5, 1])])


def test_blend_takes_one_number_from_each_module(drive):
    out = drive("blend", {"weights": [[0.25, 0.75]], "x": [[4, 8]], "covariance": [[1, 1]]})
    assert (out["y"].item(), out["P"].item()) == (7, 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"covariance": np.zeros((1, 2, 3, 3))}, "x has 2 values per module"), ({"x": np.zeros((1, 3, 2))}, "3×2")],
)
def test_blend_refusals(refusal, change, cause):
    assert cause in refusal("blend", {"weights": [[0.5, 0.5]], "x": np.zeros((1, 2, 2))} | change)


@pytest.mark.parametrize("seed", range(3))
def test_kalman_responsibility_and_mix_make_filterpys_imm(seed):
    models, p = np.random.default_rng(seed).normal(size=(MODULES, 2, 2)) / 2, 1 - np.exp(-1 / 10)
    builder = Builder(rate=1, duration=TICKS, seed=seed)
    builder.add("y", "noise", std=[1, 1])
    split = {"x_mixed": "mix.x_mixed", "P_mixed": "mix.P_mixed"}
    builder.add("kf", "kalman", "y", each={"A": models}, split=split, process_noise=0.1, sensor_noise=0.5)
    builder.add("weights", "responsibility", {"log_likelihood": "kf.log_likelihood"}, dwell=10)
    builder.add("mix", "mix", ["weights", "kf.x", "kf.P"], dwell=10)
    builder.add("estimate", "blend", ["weights", "kf.x", "kf.P"])
    ours = builder.build().run(compiled=False)

    filters = [KalmanFilter(2, 2) for _ in models]
    for kf, A in zip(filters, models, strict=True):
        kf.F, kf.H, kf.Q, kf.R = A, np.eye(2), 0.1 * np.eye(2), 0.5 * np.eye(2)
    imm = IMMEstimator(filters, np.full(MODULES, 1 / MODULES), (1 - p) * np.eye(MODULES) + p / MODULES)
    for k in range(TICKS):
        imm.update(ours["y"][k])
        assert_allclose(ours["weights"][k], imm.mu, atol=1e-9)
        assert_allclose(ours["estimate"][k], imm.x.ravel(), atol=1e-9)
        assert_allclose(ours["estimate.P"][k], imm.P, atol=1e-9)
        imm.predict()
