"""The targets of docs/primitives.md: on 20 seeds under `verify`, and the quicker ones also on a few."""

import numpy as np
import pytest
from experiments import imitation as E
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from blockrun.runtime import load

MOCAP = E.IMITATION.with_stem("imitation_mocap")


def seeds(quick):
    """Run a test on 20 seeds under `verify`, and by default on `quick` seeds, if any."""
    many = pytest.param(range(20), marks=pytest.mark.verify, id="20 seeds")
    few = [pytest.param(range(quick), id="quick")] if quick else []
    return pytest.mark.parametrize("seeds", [*few, many])


@seeds(0)
def test_the_default_imitates_and_recognises_new_movements(seeds):
    (found,) = E.held_out(seeds, {"default": {}}).values()
    ratio, amplitude, path = (np.percentile(found[key], 95) for key in ("ratio", "amplitude", "path"))
    assert ratio < 0.002
    assert amplitude < 0.06
    assert path < 0.012
    assert found["recognised"].mean() >= 0.98


@seeds(0)
def test_the_papers_settings_learn_in_the_median(seeds):
    (found,) = E.held_out(seeds, {"paper": {"movements": 15}}, method="paper").values()
    assert np.median(found["ratio"]) < 0.005
    assert np.median(found["amplitude"]) < 0.02


@seeds(3)
def test_one_map_learns_nine_ratios_which_the_papers_settings_blur(seeds):
    errors = E.nine_ratios(seeds)
    assert np.median(errors) < 0.007  # the estimates themselves are off by 0.0095
    assert np.percentile(errors, 95) < 0.03
    assert np.median(E.nine_ratios(seeds, method="paper")) > 0.01


@seeds(1)
@pytest.mark.parametrize("kind", ["vertical_8", "horizontal_8"])
@pytest.mark.parametrize("frequency", [0.4, 1])
def test_the_humanoids_hands_stay_within_3_cm(seeds, kind, frequency):
    assert E.hand_errors(kind, frequency, seeds).max() < 0.03


@seeds(0)
def test_commands_are_continuous_and_stay_within_what_was_shown(seeds, graph):
    """Over the 80 movements, in which locks come and go, and the maps and their winners keep changing.

    Every fourth seed will do, as each has hundreds of such changes.
    """
    text = E.IMITATION.read_text().replace("\nlog: [", "\nlog: [teacher, basic.target_rate, adaptive.som.winner, ")
    lessons = graph(text.replace("subgraphs/", f"{E.IMITATION.parent.as_posix()}/subgraphs/"), rig="kinematic")
    for seed in seeds[::4]:
        run = lessons.run(750, seed=seed)
        shown, target = run["teacher"], run["basic.target"]
        assert np.count_nonzero(np.diff(run["adaptive.som.winner"], axis=0)) > 300
        assert np.abs(np.diff(target, axis=0)).max() <= 1.05 * np.abs(np.diff(shown, axis=0)).max()
        # The fastest swing takes 110 rad/s^2, and fading over the widest reach 205. A jump of 0.03 rad would be 300.
        assert np.abs(np.diff(target, 2, axis=0)).max() * 100**2 < 300
        assert np.abs(np.diff(run["basic.target_rate"], axis=0)).max() * 100 < 300
        last_5_s = {"size": 501, "axis": 0, "origin": 250}
        assert (target - maximum_filter1d(shown, **last_5_s)).max() < 0.06
        assert (minimum_filter1d(shown, **last_5_s) - target).max() < 0.06


def test_the_sample_recording_is_recognised_movement_by_movement():
    run = load(MOCAP, frozen=True).run()
    for i, kind in enumerate(["vertical_8", "horizontal_8", "wading", "waving"]):
        end = slice(700 * i + 500, 700 * (i + 1))
        assert run[f"imitator.recognised.{kind}"][end].all()
        assert not run["imitator.unknown"][end].any()


def test_another_arm_follows_an_unknown_movement_then_learns_it(graph):
    text = f"""
        rate: 100 Hz
        params: {{frozen: true}}
        blocks:
          leader: {{type: sine, names: [pan, lift, flex], frequency: [1.5, 0.5, 1], amplitude: [0.3, 0.4, 0],
                   offset: [1, -1, 0.5], phase: [0, 2, 0]}}
          start:  {{type: constant, value: [0.2, 0.1, -0.3]}}
          label:  {{type: constant, value: [1, 0, 0, 0], names: [stir, b, c, d]}}
          imitator:
            type: {E.IMITATION.parent.as_posix()}/subgraphs/imitator.yaml
            in: {{angles: leader, initial: start, label: label}}
            groups: {{arm: [pan, lift], wrist: [lift, flex]}}
            frozen: $frozen
        log: [leader, imitator.target, imitator.unknown, imitator.recognised]
    """
    for frozen in (True, False):
        run = graph(text, frozen=frozen).run(12)
        assert run["imitator.target"][0].tolist() == [0.2, 0.1, -0.3]
        np.testing.assert_allclose(run["imitator.target"][800:], run["leader"][800:], atol=0.01)
        assert (run["imitator.unknown"][800:] == frozen).all()
        assert (run["imitator.recognised.stir"][800:] != frozen).all()
