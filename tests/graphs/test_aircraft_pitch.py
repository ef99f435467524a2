import math
from pathlib import Path

import control
import numpy as np
import pytest

from blockrun import load

GRAPH = Path(__file__).parents[2] / "graphs" / "aircraft_pitch.yaml"
PLANT = control.tf([1.151, 0.1774], [1, 0.739, 0.921, 0])


def lead(K=10, T=0.55, alpha=0.04):
    return control.tf([K * T, K], [alpha * T, 1])


@pytest.mark.parametrize(("params", "passed"), [({}, True), ({"T": 0.3, "alpha": 0.1}, False)])
def test_the_run_and_its_metrics_agree_with_python_control(params, passed):
    result = load(GRAPH, **params).run()
    loop = control.ss(control.c2d(lead(**params), 0.01, "tustin")) * control.c2d(control.ss(PLANT), 0.01)
    pitch = 0.2 * control.step_response(control.feedback(loop), result.t).outputs
    np.testing.assert_allclose(result["pitch"].ravel(), pitch, atol=1e-9)

    elevator = control.forced_response(control.c2d(lead(**params), 0.01, "tustin"), result.t, 0.2 - pitch).outputs
    info = control.step_info(pitch, result.t, final_output=0.2)
    gain, phase, *_ = control.stability_margins(control.frd(loop, np.geomspace(0.5, 300, 500)))
    assert result.metrics == {
        "overshoot": pytest.approx(info["Overshoot"] / 100),
        "rise": pytest.approx(info["RiseTime"], abs=0.01),
        "settling": pytest.approx(info["SettlingTime"]),
        "steady_error": pytest.approx(abs(0.2 - pitch[1500:]).max()),
        "phase_margin": pytest.approx(math.radians(phase), rel=1e-4),
        "gain_margin": pytest.approx(20 * math.log10(gain), rel=1e-4),
        "effort": pytest.approx(np.sqrt(np.mean(elevator**2))),
    }
    assert result.passed == passed


@pytest.mark.verify
def test_a_faster_rate_gives_the_continuous_design(write):
    metrics = load(write("fast.yaml", GRAPH.read_text().replace("100 Hz", "2 kHz"))).run().metrics
    loop = lead() * PLANT
    info = control.step_info(control.feedback(loop), np.arange(20_000) / 1000)
    assert metrics["overshoot"] == pytest.approx(info["Overshoot"] / 100, abs=1e-3)
    assert metrics["rise"] == pytest.approx(info["RiseTime"], abs=2e-3)
    assert metrics["settling"] == pytest.approx(info["SettlingTime"], abs=0.01)
    assert math.degrees(metrics["phase_margin"]) == pytest.approx(control.margin(loop)[1], abs=0.15)
