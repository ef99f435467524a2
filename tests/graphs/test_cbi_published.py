from pathlib import Path

import numpy as np
import pytest

from blockrun.runtime import load
from blockrun.tools.cli.dispatch import main

LIFT = Path(__file__).parents[2] / "graphs/cbi_lift_published.yaml"


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.verify) for seed in range(1, 20))])
def test_the_second_module_takes_over_and_both_are_needed(seed):
    result = load(LIFT).run(seed=seed)
    loaded = result["weights.y.loaded"]
    assert np.degrees(result.metrics["peak_pitch"]) < 1
    assert loaded[result.t < 3].mean() < 0.1
    assert loaded[result.t > 3.5].mean() > 0.99
    assert np.degrees(load(LIFT, modules="empty").run(seed=seed).metrics["peak_pitch"]) > 100
    assert np.degrees(load(LIFT, control=0).run(seed=seed).metrics["peak_pitch"]) == pytest.approx(1.9, abs=0.2)


@pytest.mark.parametrize("change", ["modules=empty", "control=0"])
def test_one_option_breaks_the_bound(change):
    assert main([str(LIFT), "--set", change]) == 1
