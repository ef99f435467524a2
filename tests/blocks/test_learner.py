import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

from blockrun.runtime import Builder

DT = 0.002
# An unstable pendulum's acceleration, per unit of angle, rate and command, and its constant term.
EMPTY, LOADED = np.array([4.32, -0.44, 2.22, 0]), np.array([4.88, -0.29, 1.43, 0.7])
TOLERANCE = {"rel": 0.05, "abs": 0.03}


def matrices(row):
    return {"A": np.eye(2) + DT * np.array([[0, 1], row[:2]]), "B": [[0], [DT * row[2]]], "c": [0, DT * row[3]]}


def rig(loaded_at, shaken=(1, 1), weight="one", **learner):
    """The pendulum under feedback of noisy sensors. `shaken` is the shake's gain before and after 40 s."""
    builder = Builder(rate=1 / DT, params=matrices(EMPTY))
    builder.add("loaded", "step", at=loaded_at)
    builder.add("one", "constant", value=1)
    builder.add("shake", "smooth_noise", std=0.5, cutoff=1)
    builder.add("shaken", "step", at=40, before=shaken[0], after=shaken[1])
    builder.add("added", "product", ["shake", "shaken"])
    builder.add("lqr", "lqr", "y", A="$A", B="$B", Q=1, R=0.1)
    builder.add("u", "sum", ["lqr", "added"], signs="++")
    builder.add("z", "mux", ["x", "u", "one"])
    builder.add("light", "gain", "z", k=np.column_stack(list(matrices(EMPTY).values())))
    builder.add("change", "gain", "z", k=DT * np.array([np.zeros(4), LOADED - EMPTY]))
    builder.add("load", "product", ["change", "loaded"])
    builder.add("next", "sum", ["light", "load"], signs="++")
    builder.add("x", "delay", "next", initial=[0, 0])
    builder.add("noise", "noise", std=[0.01, 0.01])
    builder.add("y", "sum", ["x", "noise"], signs="++")
    builder.add("it", "learner", ["y", "u", weight], **{"memory": 5, "cutoff": 2} | learner)
    builder.log("it.A_hat", "it.B_hat", "it.c_hat", "it.excited")
    return builder.build()


def rows(result):
    assert result.in_python == {}
    return np.column_stack([result["it.A_hat"][:, 1] - [0, 1], result["it.B_hat"][:, 1], result["it.c_hat"][:, 1]]) / DT


def test_tracks_a_change_of_plant_under_sensor_noise_and_feedback():
    learned = rows(rig(loaded_at=40).run(80))
    assert learned[round(39 / DT)] == pytest.approx(EMPTY, **TOLERANCE)
    assert learned[-1] == pytest.approx(LOADED, **TOLERANCE)


def test_holds_its_model_once_the_excitation_ends():
    result = rig(loaded_at=1e6, shaken=(1, 0)).run(1000)
    learned, later = rows(result), round(60 / DT)
    assert not result["it.excited"][later:].any()
    assert (learned[later:] == learned[-1]).all()
    assert learned[-1] == pytest.approx(EMPTY, **TOLERANCE)


def test_keeps_a_starting_model_until_there_is_excitation_and_then_forgets_it():
    learned = rows(rig(loaded_at=1e6, shaken=(0, 1), model=matrices(LOADED)).run(80))
    np.testing.assert_allclose(learned[[0, round(39 / DT)]], [LOADED, LOADED])
    assert learned[-1] == pytest.approx(EMPTY, **TOLERANCE)


def test_a_weight_picks_one_condition():
    result = rig(loaded_at=40, weight="loaded", memory=30).run(70)
    assert not rows(result)[: round(40 / DT)].any()
    assert rows(result)[-1] == pytest.approx(LOADED, **TOLERANCE)


def test_its_result_retunes_an_lqr():
    with rig(loaded_at=0).start() as simulation:
        for _ in range(round(30 / DT)):
            simulation.step()
        simulation.set(A=simulation["it.A_hat"], B=simulation["it.B_hat"])
        seen = []
        for _ in range(100):
            simulation.step()
            seen.append([*simulation["y"], *np.ravel(simulation["lqr"])])
    A, B = matrices(LOADED)["A"], np.array(matrices(LOADED)["B"])
    P = solve_discrete_are(A, B, np.eye(2), 0.1)
    gain = np.linalg.lstsq(np.array(seen)[:, :2], -np.array(seen)[:, 2])[0]
    assert gain == pytest.approx(np.linalg.solve(0.1 + B.T @ P @ B, B.T @ P @ A)[0], rel=0.05)


def test_is_exact_without_noise_as_python_and_compiled(drive):
    u, x = np.sin(0.002 * np.arange(300) ** 2), np.full(300, 5.0)
    for k in range(299):
        x[k + 1] = 0.98 * x[k] + 0.1 * u[k] + 0.3
    for compiled in (False, True):
        out = drive("learner", {"x": x[:, None], "u": u[:, None]}, memory=2, cutoff=5, compiled=compiled)
        assert [out[name][-1].item() for name in ("A_hat", "B_hat", "c_hat")] == pytest.approx([0.98, 0.1, 0.3])
