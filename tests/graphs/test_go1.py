"""The Go1's guide, with the published model and policy."""

import shutil

import numpy as np
import pytest
from manual import ROOT, commands, fenced

from blockrun import load, read_recording
from blockrun.tools.cli import main, usage

FILES = ROOT.parent / "shared" / "robots" / "go1"
pytestmark = [pytest.mark.verify, pytest.mark.skipif(not FILES.exists(), reason="../shared/robots/go1 is absent")]
EMULATED = {"emulate": True, "lock_step": True}


@pytest.fixture(autouse=True)
def go1(tmp_path, monkeypatch):
    """go1(old, new, **params) loads the example, with some of its text replaced."""
    monkeypatch.chdir(tmp_path)
    assert main(["examples", "graphs"]) == 0
    shutil.copytree(FILES, "graphs/go1")

    def go1(old="log: [", new="log: [", **params):
        text = (ROOT / "graphs/go1_walk.yaml").read_text(encoding="utf-8")
        assert old in text
        (tmp_path / "graphs/edited.yaml").write_text(text.replace(old, new), encoding="utf-8")
        return load("graphs/edited.yaml", **params)

    return go1


def states(result):
    return [change.target for change in result.transitions]


def test_the_guides_commands_pass():
    *simulated, attended = (commands(text) for text in fenced("docs/go1.md", "sh"))
    for (_, *arguments), status in (each for listed in simulated for each in listed):
        assert main(arguments) == status, arguments
    for (_, *arguments), _ in attended:
        assert load("graphs/go1_walk.yaml", rig=usage.parse(arguments).rig).plan.rig != "sim"


@pytest.mark.parametrize("latency", ["unset", "8 ms"])
def test_it_stands_up_and_walks_five_metres_at_the_speed_asked(go1, tmp_path, latency):
    result = go1("log: [", "log: [body.position, observation, policy, ", latency=latency).run(
        log=tmp_path / "walk.mcap"
    )
    runs = np.arange(756, 1000, 5)
    assert np.array_equal(result["observation"][runs, 33:45], result["policy"][runs - 3])  # its last action
    trunk = result["body.position"][:, :3]
    assert states(result) == ["stand", "walk", "halt", "stand"]
    assert trunk[100, 2] < 0.1 < 0.25 < trunk[749, 2]
    distance = np.linalg.norm(trunk[750:, :2] - trunk[750, :2], axis=1)
    assert distance.max() > 5
    assert 5 / (np.argmax(distance > 5) / 250) == pytest.approx(0.8, rel=0.1)
    assert np.ptp(distance[-100:]) < 0.01
    assert read_recording(tmp_path / "walk.mcap").replay().same


def test_it_walks_through_the_emulators_with_its_policy_in_the_background(go1, tmp_path):
    result = go1(rig="real_script", latency="8 ms").run(log=tmp_path / "walk.mcap", **EMULATED)
    forward = result["velocity"][750:, 0].cumsum() / 250
    assert states(result) == ["stand", "walk", "halt", "stand"]
    assert 5 / (np.argmax(forward > 5) / 250) == pytest.approx(0.8, rel=0.1)
    assert read_recording(tmp_path / "walk.mcap").replay().same


@pytest.mark.parametrize(("rig", "options"), [("sim", {}), ("real_script", EMULATED)])
def test_it_exerts_nothing_while_limp_and_only_damps_after_a_fall(go1, rig, options):
    result = go1("log: [", "log: [legs.effort, legs.velocity, ", rig=rig, shove="300 N").run("9 s", **options)
    assert states(result) == ["stand", "walk", "damp"]
    effort, speed = result["legs.effort"], result["legs.velocity"]
    fell = round(250 * result.transitions[-1].t) + 3
    assert np.abs(effort[10:120]).max() < 0.05  # real drives are enabled holding, until the first command
    assert (effort[fell:] * speed[fell:]).sum() < 0
    assert np.abs(effort[-100:]).max() < 0.5


def test_a_gamepad_steers_it_and_letting_go_halts_it(go1):
    with go1(rig="sim_gamepad").start() as simulation:

        def hold(seconds, controls, alive=1):
            simulation["operator.alive"] = alive
            simulation["operator.received"] = controls
            for _ in range(250 * seconds):
                simulation.step()
            return ["limp", "stand", "walk", "halt", "damp"][simulation["mode"].argmax()]

        assert hold(1, [0, 0, 0, 1, 0, 0], alive=0) == "limp"
        assert hold(3, [0, 0, 0, 1, 0, 0]) == "stand"
        assert hold(3, [0.5, 0, 0.5, 0, 1, 0]) == "walk"
        assert (simulation["body.position"][:2] > 0.5).all()  # ahead, and to the left
        assert hold(2, [0.5, 0, 0.5, 0, 1, 0], alive=0) == "stand"
        assert hold(1, [0, 0, 0, 0, 0, 1]) == "damp"
        assert hold(3, [0, 0, 0, 0, 0, 0]) == "limp"
