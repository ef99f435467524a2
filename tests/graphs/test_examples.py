from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from blockrun.runtime import load
from blockrun.tools.diagram import render

GRAPHS = Path(__file__).parents[2] / "graphs"
# These need a recording or a policy of the user's, so their guides' tests run them.
EXAMPLES = [path for path in sorted(GRAPHS.glob("*.yaml")) if path.stem not in ("so101_play", "go1_walk")]


def needs_robots(path):
    return "package://example-robot-data" in path.read_text(encoding="utf-8")


def example(path):
    """Each imitation takes as long as all the small examples together, and test_imitation.py runs their controller."""
    slow = path.stem.startswith("imitation") or needs_robots(path)
    return pytest.param(path, id=path.stem, marks=[pytest.mark.verify] * slow)


@pytest.mark.parametrize("path", [example(path) for path in EXAMPLES])
def test_every_example_compiles_whole_and_keeps_its_bounds(path):
    result = load(path).run()
    assert result.metrics
    assert (result.passed, result.in_python) == (True, {})


def test_the_users_spring_swings_as_scipy_says():
    result = load(GRAPHS / "spring.yaml").run(0.5)
    duffing = solve_ivp(
        lambda _, s: [s[1], -40 * s[0] - 2000 * s[0] ** 3 - 2 * s[1]], (0, 0.5), [0.2, 0], t_eval=result.t, rtol=1e-9
    )
    # The force is held over each tick, which lags it by half of one.
    np.testing.assert_allclose(result["mass.x.position"], duffing.y[0], atol=2e-3)


@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.verify] * needs_robots(path))
        for path in [*EXAMPLES, *sorted(GRAPHS.glob("learn/*.yaml"))]
    ],
)
def test_every_example_can_be_drawn(path, expand):
    plan = load(path).plan
    picture = render(plan, ".svg", expand).decode()
    assert all(f'data-name="{name}"' in picture for name in plan.scope.entries)
