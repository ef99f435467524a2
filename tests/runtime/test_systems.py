import itertools

import control
import numpy as np
import pytest
from scipy import signal, stats

from blockrun.runtime import Block, Builder, Flag, GraphError, Output, Param

NUM, DEN = [0.5, 2, 3], [1, 4, 9]
SAMPLED = control.c2d(control.tf(NUM, DEN), 0.01)
PLANT = control.ss([[0, 1], [2, -1]], [[0], [1]], [[1, 0]], 0, states=["angle", "rate"], inputs=["torque"])


def run(kind, inputs="u", size=(), **params):
    builder = Builder(rate=100, duration=3)
    builder.add("u", "constant", value=np.ones(size))
    builder.add("block", kind, inputs, **params)
    return builder.build().run(compiled=False)


@pytest.mark.parametrize("kind", ["state_space", "transfer_function"])
@pytest.mark.parametrize(
    "system",
    [
        control.tf(NUM, DEN),
        control.ss(control.tf(NUM, DEN)),
        SAMPLED,
        control.ss(SAMPLED),
        control.tf(SAMPLED.num, SAMPLED.den, True),
        signal.lti(NUM, DEN),
        signal.lti(NUM, DEN).to_zpk(),
        signal.lti(NUM, DEN).to_ss(),
        signal.dlti(SAMPLED.num[0][0], SAMPLED.den[0][0], dt=0.01),
    ],
    ids=lambda system: type(system).__name__,
)
def test_a_system_steps_as_python_control_says(kind, system):
    result = run(kind, model=system)
    np.testing.assert_allclose(result["block"].ravel(), control.step_response(SAMPLED, result.t).outputs, atol=1e-9)


def test_lqr_and_kalman_take_a_continuous_system_with_its_names():
    sampled = control.c2d(PLANT, 0.01)
    command = run("lqr", size=2, model=PLANT, Q=1, R=1)["block.u.torque"][0]
    assert command == pytest.approx(-control.dlqr(sampled, np.eye(2), 1)[0].sum())
    P = run("kalman", ["u", "u"], model=PLANT, process_noise=1, sensor_noise=1)["block.P"][-1]
    steady = control.dlqe(sampled.A, np.eye(2), sampled.C, np.eye(2), 1)[1]
    np.testing.assert_allclose(sampled.A @ P @ sampled.A.T + np.eye(2), steady, rtol=1e-2)


def test_a_mapping_of_systems_makes_copies():
    result = run("state_space", each={"model": {"slow": control.tf(1, [1, 1]), "fast": control.tf(1, [0.1, 1])}})
    assert result["block"][100].ravel() == pytest.approx(1 - np.exp([-1, -10]))


@pytest.mark.parametrize(
    ("kind", "params", "said"),
    [
        ("state_space", {"model": control.c2d(PLANT, 0.02)}, "dt is 0.02 s, but the block runs every 0.01 s"),
        ("transfer_function", {"model": signal.dlti(1, [1, 0], dt=0.5)}, "dt is 0.5 s"),
        ("state_space", {"model": control.ss(1, 1, 1, 0, None)}, "continuous or discrete"),
        ("state_space", {"model": SAMPLED, "continuous": True}, "discrete already"),
        ("state_space", {"model": PLANT, "continuous": False}, "the model is continuous"),
        ("state_space", {"model": control.tf([1, 0], 1)}, "more zeros than poles"),
        ("state_space", {"model": control.ss([], [], [], 2)}, "no state"),
        ("transfer_function", {"model": control.ss(-1, [[1, 2]], 1, 0)}, "several inputs"),
        ("kalman", {"model": SAMPLED, "process_noise": 1, "sensor_noise": 1}, "D is not zero"),
        ("gain", {"model": PLANT}, "none of the parameters"),
        ("state_space", {"A": PLANT, "B": 1}, "model="),
    ],
)
def test_a_system_that_does_not_fit_is_refused(kind, params, said):
    with pytest.raises(GraphError, match=said):
        run(kind, **params)


def test_a_model_file_is_not_discretised_again(write, refused):
    write("model.yaml", "{dt: 0.01, state: [x], input: [u], modules: {only: {A: 0.9, B: 1}}}")
    blocks = "{u: {type: step, at: 0}, x: {type: state_space, in: u, model: model.yaml, continuous: true}}"
    (problem,) = refused(f"{{rate: 100, blocks: {blocks}}}")
    assert "discrete already" in problem.message


KINDS = pytest.mark.parametrize("kind", ["state_space", "transfer_function"])


@KINDS
@pytest.mark.parametrize(
    "design",
    [
        signal.butter(6, 0.3, fs=100, output="zpk"),
        signal.butter(13, 1, fs=100, output="zpk"),
        signal.butter(8, 0.2, "highpass", fs=100, output="zpk"),
        signal.ellip(6, 1, 60, [5, 5.5], "bandpass", fs=100, output="zpk"),
    ],
)
def test_zeros_and_poles_filter_as_sosfilt_does(kind, design):
    expected = signal.sosfilt(signal.zpk2sos(*design), np.ones(300))
    found = run(kind, model=signal.dlti(*design, dt=0.01))["block"].ravel()
    np.testing.assert_allclose(found, expected, atol=1e-9 * abs(expected).max())


@KINDS
@pytest.mark.parametrize("n", [1, 6, 11])
def test_a_chain_of_lags_steps_as_its_closed_form(kind, n):
    ticks, pole = np.arange(300), 0.98
    chain = np.eye(n, k=-1), np.eye(n, 1), np.eye(n)[-1:]
    sampled, continuous = stats.nbinom.cdf(ticks - n, n, 1 - pole), stats.gamma.cdf(ticks / 100, n, scale=0.25)
    for system, expected in [
        (signal.dlti([], [pole] * n, (1 - pole) ** n, dt=0.01), sampled),
        (control.ss(pole * np.eye(n) + (1 - pole) * chain[0], (1 - pole) * chain[1], chain[2], 0, 0.01), sampled),
        (signal.lti([], [-4] * n, 4**n), continuous),
        (signal.lti(4 * (chain[0] - np.eye(n)), 4 * chain[1], chain[2], 0), continuous),
    ]:
        np.testing.assert_allclose(run(kind, model=system)["block"].ravel(), expected, atol=1e-10)


@pytest.mark.parametrize(
    "system",
    [
        signal.dlti([], signal.butter(8, 0.5, fs=100, output="zpk")[1], 1e-12, dt=0.01),
        signal.lti(*signal.butter(8, 3, analog=True, output="zpk")),
        signal.lti([-1], [0, 2, -3, -3, -4 + 1j, -4 - 1j], 100),
    ],
)
def test_lqr_and_kalman_bring_zeros_and_poles_to_rest(system):
    builder = Builder(rate=100, duration=20)
    builder.add("kick", "step", at=0.1, before=1, after=0)
    builder.add("u", "sum", ["kick", "lqr"])
    builder.add("plant", "state_space", "u", model=system)
    builder.add("kf", "kalman", ["plant.y", "u"], model=system, process_noise=1e-6, sensor_noise=1e-4)
    builder.add("lqr", "lqr", "kf", model=system, Q=1, R=1)
    y = builder.build().run(compiled=False)["plant.y"]
    assert abs(y[-1]) < 1e-2 * abs(y).max()


@pytest.mark.parametrize("band", ["lowpass", "highpass", "bandpass"])
def test_polynomials_in_z_are_right_or_refused(band):
    refused = []
    for order, corner in itertools.product([2, 4, 6, 8], [0.05, 0.2, 1, 5, 20]):
        design = order, [20, 20 + corner] if band == "bandpass" else corner, band
        num, den = signal.butter(*design, fs=100)
        try:
            found = run("transfer_function", num=num, den=den)["block"]
        except GraphError as error:
            refused.append((order, str(error)))
        else:
            expected = signal.sosfilt(signal.butter(*design, fs=100, output="sos"), np.ones(300))
            np.testing.assert_allclose(found, expected, atol=2e-3 * abs(expected).max())
    assert 0 < len(refused) < 10
    assert all(order > 2 and "second-order blocks" in message for order, message in refused)


@pytest.mark.parametrize("den", [[1, 0], [1, 1, 0], [1, 3, 0, 0], [1, 0, 0, 0], [1, 0, 9], [1, 0, -20, 0, 0]])
def test_integrators_and_oscillators_in_z_are_not_taken_for_lost_poles(den):
    sampled = control.c2d(control.tf(1, den), 0.01)
    found, expected = (run("transfer_function", model=each)["block"] for each in (sampled, control.tf(1, den)))
    np.testing.assert_allclose(found[20:], expected[20:], rtol=1e-4, atol=1e-8)


class Pole(Block):
    y = Output()
    A = Param()
    continuous = Flag(default=True)

    def output(self):
        self.y = -1 if self.continuous else self.A


def test_a_users_block_is_given_a_system_sampled_and_cannot_call_it_continuous():
    lag = control.ss(-2, 1, 1, 0)
    assert run(Pole, None, model=lag)["block"][0] == pytest.approx(np.exp(-2 * 0.01))
    with pytest.raises(GraphError, match="discrete already"):
        run(Pole, None, model=lag, continuous=True)
