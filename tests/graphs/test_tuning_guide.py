"""The four searches of docs/tuning.md, with each winner checked by python-control or SciPy."""

import shutil
from pathlib import Path

import control as ct
import numpy as np
import pytest
import yaml
from manual import ROOT, commands, fenced
from scipy.integrate import solve_ivp

from blockrun import load, tune
from blockrun.tools import cli

PAGE = "docs/tuning.md"


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """follow(graph) types the guide's first search of a graph, and gives the params that it wrote."""
    shutil.copytree(ROOT / "graphs", tmp_path / "graphs")
    monkeypatch.chdir(tmp_path)

    def follow(graph):
        typed = [words for text in fenced(PAGE, "sh") for words, _ in commands(text)]
        words = next(words for words in typed if words[:3] == ["blockrun", "tune", f"graphs/{graph}.yaml"])
        assert cli.main(words[1:]) == 0
        return yaml.safe_load(Path(words[words.index("-o") + 1]).read_text())["params"]

    return follow


def meets_the_pitch_specification(K, T, alpha):
    plant = ct.c2d(ct.tf([1.151, 0.1774], [1, 0.739, 0.921, 0]), 0.01)
    lead = ct.c2d(ct.tf([K * T, K], [alpha * T, 1]), 0.01, "tustin")
    times = np.arange(2000) * 0.01
    pitch = ct.step_response(ct.feedback(ct.ss(lead) * ct.ss(plant)), times).outputs
    step = ct.step_info(pitch, times, final_output=1)
    gain, phase, *_ = ct.stability_margins(ct.frd(lead * plant, np.geomspace(0.01, 310, 3000), smooth=True))
    steady = abs(pitch[1500:] - 1).max() < 0.02
    in_time = step["Overshoot"] < 10 and step["RiseTime"] < 2 and step["SettlingTime"] < 10
    return steady and in_time and phase > 59.99 and 20 * np.log10(gain) > 11.99


@pytest.mark.verify
def test_the_aircraft_meets_its_specification(follow):
    assert not meets_the_pitch_specification(K=1, T=0.55, alpha=1)
    assert meets_the_pitch_specification(**follow("aircraft_pitch"))


@pytest.mark.verify
def test_the_motor_settles_sooner_and_holds_every_load(follow):
    params = follow("motor_pid")
    assert set(params) == {"kp", "ki", "kd"}
    for volts in (0, -2, -4):
        result = load("graphs/motor_pid.yaml", **params, load=volts).run()
        # The motor's own equation, driven by the logged volts.
        total = result["drive"].ravel() + volts * (result.t >= 1.2)
        angle = np.degrees(ct.forced_response(ct.c2d(ct.ss(ct.tf(2, [0.05, 1, 0])), 0.001), U=total).outputs)
        assert angle.max() < 100
        assert angle[-1] == pytest.approx(90, abs=0.1)
        assert abs(angle[300:1200] - 90).max() < 1.8  # 0.2 s after the step, where it used to take 0.44 s


@pytest.mark.verify
def test_the_lift_leans_less_on_seeds_of_our_own(follow):
    def lean(**params):
        graph = load("graphs/cbi_lift.yaml", **params)
        return np.mean([abs(graph.run(seed=seed)["robot.pitch"]).max() for seed in range(1000, 1005)])

    params = follow("cbi_lift")
    assert lean(**params) < 0.2 * lean()

    lift = Path("graphs/cbi_lift.yaml")
    lift.write_text(lift.read_text().replace("log: [robot.pitch,", "log: [estimate, lqrs.u,"))
    result = load(lift, **params).run()
    modules = yaml.safe_load(Path("graphs/models/cbi_lift.yaml").read_text())["modules"].values()
    steps = np.diff(result["lqrs.u"].reshape(len(result.t), len(modules), -1), axis=0)  # without the offset
    for at, module in enumerate(modules):
        gain, _, poles = ct.dlqr(module["A"], module["B"], np.diag(params["Q"]), params["R"] * np.eye(2))
        assert abs(poles).max() < 1
        np.testing.assert_allclose(steps[:, at], -np.diff(result["estimate"], axis=0) @ gain.T, atol=1e-7)


@pytest.mark.verify
def test_the_guides_motor_is_recovered(follow):
    params = follow("motor_fit")
    assert [float(params[name].split()[0]) for name in "Jb"] == pytest.approx([3.2e-5, 1.5e-4], rel=0.02)


@pytest.mark.verify
def test_the_guides_other_examples_work(follow, capsys):
    ((words, status),) = commands(fenced(PAGE, "sh")[-1])
    assert cli.main(words[1:]) == status == 1
    assert "held misses by" in capsys.readouterr().out
    exec(fenced(PAGE, "python")[0], {})


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.verify) for seed in range(1, 9))])
def test_a_motor_is_recovered_from_a_noisy_log(seed, tmp_path):
    random = np.random.default_rng(seed)
    inertia = 10 ** random.uniform(-5.3, -3.5)
    friction = inertia / random.uniform(0.1, 0.5)
    current = np.repeat([1.0, -0.5, 0.0, 0.7], 100)
    speed = [0.0]
    for amps in current[::100]:
        times = np.arange(101) / 200
        slope = lambda _, w, amps=amps: (0.05 * amps - friction * w) / inertia  # noqa: E731
        speed += solve_ivp(slope, (0, 0.5), speed[-1:], t_eval=times, rtol=1e-9).y[0, 1:].tolist()
    rpm = (speed[:-1] + random.normal(0, 0.02 * max(speed), 400)) * 60 / (2 * np.pi)
    table = np.column_stack([np.arange(400) * 5, current, rpm])
    np.savetxt(tmp_path / "log.csv", table, "%.6g", ",", header="time (ms),current (A),speed (rpm)", comments="")

    params = tune(load(ROOT / "graphs/motor_fit.yaml", data=tmp_path / "log.csv"), "misfit", seed=seed).params
    assert [float(params[name].split()[0]) for name in "Jb"] == pytest.approx([inertia, friction], rel=0.02)
