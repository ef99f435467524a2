import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blockrun import load, read_recording


@pytest.fixture(autouse=True)
def _taught(write, tmp_path):
    text = "{rate: 50 Hz, blocks: {arm: {type: ramp, slope: [1, 2, 3], names: [pan, lift, jaw], unit: rad}}}"
    load(write("teach.yaml", text)).run("1.02 s", log=tmp_path / "taught.mcap", compiled=False)


def playing(keys, more=""):
    play = f"play: {{type: recording, file: taught.mcap, {keys}}}"
    return f"{{rate: 200 Hz, log: [play, play.done], blocks: {{{play}, {more}}}}}"


def test_it_plays_joints_by_name_at_another_rate_and_holds_the_end(graph):
    result = graph(playing("signal: arm, joints: [jaw, pan]")).run("1.5 s", compiled=False)
    assert_allclose(result["play"], np.minimum(result.t, 1)[:, None] * [3, 1], atol=1e-12)
    assert_array_equal(result["play.done"], result.t >= 1)


def test_it_keeps_the_recorded_units(refused):
    [problem] = refused(playing("signal: arm, unit: m"))
    assert "is in rad, not m" in str(problem)


def test_it_waits_at_its_start_until_it_is_given_a_speed(graph):
    text = playing("signal: arm.y.lift, in: go, start: 0.2 s, end: 0.5 s", "go: {type: step, at: 0.1 s, after: 0.5}")
    result = graph(text).run("1 s", compiled=False)
    assert_allclose(result["play"].ravel(), 2 * np.clip(0.2 + 0.5 * (result.t - 0.1), 0.2, 0.5), atol=1e-12)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("signal: arms", "arms was not recorded. Did you mean"),
        ("signal: arm, joints: [jaws]", "has no jaws. Did you mean"),
        ("signal: arm, start: 2 s", "after its end at 1 s"),
        ("signal: arm, end: 1.03 s", "until 1.03 s, but taught.mcap ends at 1 s"),
    ],
)
def test_it_refuses_what_was_not_recorded(refused, keys, said):
    [problem] = refused(playing(keys))
    assert said in str(problem)


def test_a_file_that_is_cut_off_plays_only_to_an_end_within_it(graph, refused, tmp_path):
    path = tmp_path / "taught.mcap"
    path.unlink()
    text = "{rate: 1 kHz, blocks: {arm: {type: ramp, slope: 1}, more: {type: noise, std: [1, 1, 1, 1]}}}"
    graph(text).run("60 s", log=path)
    assert graph(playing("signal: arm, start: 59.9 s, end: 60 s")).run("0.2 s", compiled=False)["play.done"][-1]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    for keys in ("signal: arm", "signal: arm, end: 59 s"):
        [problem] = refused(playing(keys))
        assert f"is cut off at {read_recording(path).t[-1]:g} s" in problem.message
    assert_allclose(graph(playing("signal: arm, end: 0.1 s")).run("0.2 s", compiled=False)["play"][-1], 0.1)
