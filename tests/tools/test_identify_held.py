"""A spring with poles at -1 ± 4.36j is logged at 500 Hz, through sensors that are slower, coarse or faulty."""

import numpy as np
import pytest
from scipy import signal

from blockrun.runtime import Builder, Invalid
from blockrun.tools.identify import identify
from blockrun.tools.identify.dataset import read_dataset

T = np.arange(15_000) / 500
ROWS = np.arange(len(T))
SPRING = np.array([[0.0, 1], [-20, -2]]), np.array([[0.0], [20]])
POLE = -1 + np.sqrt(19) * 1j


@pytest.fixture(scope="module")
def spring():
    """The measured state and the input in every row."""
    rng = np.random.default_rng(0)
    u = 5 * signal.lfilter(*signal.butter(2, 5, fs=500), rng.normal(size=len(T)))
    x = signal.lsim((*SPRING, np.eye(2), np.zeros((2, 1))), u, T, interp=False)[2]
    return x + 0.001 * rng.normal(size=x.shape), u


def learned(path, state=("q", "w"), input=("u",)):
    """The period, and the upper pole."""
    data = read_dataset([path], state, input, None, None)
    (module,) = identify(data.x, data.u, data.dt, gaps=data.gaps).modules.values()
    return data.dt, max(np.log(module.poles) / data.dt, key=np.imag)


def held(every, phase=0):
    """For each row, that of its sample."""
    return np.ceil(np.maximum((ROWS - phase) // every * every + phase, 0)).astype(int)


def test_every_kind_of_log_gives_the_poles_of_the_recording(tmp_path):
    builder = Builder(rate=500, duration=20)
    builder.add("e", "smooth_noise", std=1, cutoff=5)
    builder.add("p", "state_space", "e", A=SPRING[0].tolist(), B=SPRING[1].tolist(), continuous=True)
    builder.add("x", "sensor", "p.x", noise=0.001, rate=50)
    builder.log("x", "e")
    graph, found = builder.build(), []
    for name in ("log.mcap", "log.npz", "log.csv"):
        graph.run(log=tmp_path / name)
        found.append(learned(tmp_path / name, ["x"], ["e"]))
    assert found[0] == (0.02, pytest.approx(POLE, abs=0.01))
    assert found[1:] == [pytest.approx(found[0], rel=1e-6)] * 2


@pytest.mark.parametrize(
    ("q_rows", "w_rows", "step", "dt"),
    [
        (held(10, 3), held(10, 3), 1e-9, 0.02),
        (held(2), held(2), 1e-9, 0.004),
        (held(10), ROWS, 1e-9, 0.02),
        (held(10), held(5, 2), 1e-9, 0.02),
        (held(500 / 60), held(500 / 60), 1e-9, 1 / 60),
        (held(10), held(10), 0.02, 0.02),
        (ROWS, ROWS, 0.02, 0.002),
    ],
    ids=["late", "half", "one is slow", "out of step", "no whole ratio", "held and coarse", "coarse but not held"],
)
def test_held_samples_are_found_in_any_log(tmp_path, spring, q_rows, w_rows, step, dt):
    x, u = np.round(spring[0] / step) * step, spring[1]
    np.savez(tmp_path / "log.npz", t=T, q=x[q_rows, 0], w=x[w_rows, 1], u=u)
    period, pole = learned(tmp_path / "log.npz")
    assert period == pytest.approx(dt)
    assert pole.real == pytest.approx(POLE.real, rel=0.02)
    assert pole.imag == pytest.approx(POLE.imag, rel=0.01)


def test_each_topic_may_be_on_its_own_rows(tmp_path, spring):
    x, u = spring
    lines = [
        f"{T[k]},,,{u[k]}\n" + f"{T[k]},{x[k, 0]},,\n" * (k % 10 == 0) + f"{T[k]},,{x[k, 1]},\n" * (k % 5 == 2)
        for k in range(len(T))
    ]
    (tmp_path / "log.csv").write_text("__time,q,w,u\n" + "".join(lines))
    assert learned(tmp_path / "log.csv") == (0.02, pytest.approx(POLE, abs=0.02))


def test_arrays_with_held_samples_are_refused(spring):
    with pytest.raises(Invalid, match="x0 is held, and new in only 1,500 of 15,000 rows"):
        identify(spring[0][held(10)], spring[1], 0.002)


def test_glitches_do_not_count_as_sensor_noise(spring):
    x = spring[0].copy()
    x[[0, 700, 5000, 5001], 0] += [40, 0.5, -3, -3]
    model = identify(x, spring[1], 0.002)
    assert np.sqrt(model.modules["module_1"].sensor_noise.diagonal()) == pytest.approx([0.001, 0.001], rel=0.1)
    assert ["in 4 samples" in warning for warning in model.warnings] == [True]
