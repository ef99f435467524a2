"""The SO-101's guide, followed as a reader would follow it."""

import json
import shutil

import mujoco
import numpy as np
import pytest
from manual import ROOT, commands, fenced
from numpy.testing import assert_allclose

from blockrun import load, read_recording
from blockrun.runtime.robots import read_robot
from blockrun.tools.cli import main, usage

pytestmark = pytest.mark.verify
ROBOT = "package://example-robot-data/robots/so_arm_description/urdf/so101.urdf"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["examples", "graphs"]) == 0


def pick(write, *edits):
    """A run of the pick with some of its text replaced, and the tip's position and direction by MuJoCo."""
    text = (ROOT / "graphs/so101_pick.yaml").read_text(encoding="utf-8")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    result = load(write("graphs/edited.yaml", text)).run()
    model = read_robot(ROBOT).skeleton
    data, tips = mujoco.MjData(model), []
    for q in result["arm.position"]:
        data.qpos = q
        mujoco.mj_kinematics(model, data)
        tips.append([*data.body("gripper_frame_link").xpos, *data.body("gripper_frame_link").xmat[2::3]])
    tips = np.array(tips)
    return result, np.linalg.norm(tips[:, :3] - result["path"][:, :3], axis=1), tips[:, 3:]


def test_the_guides_commands_pass_and_the_arm_plays_what_it_was_taught():
    *simulated, real = (commands(text) for text in fenced("docs/so101.md", "sh"))
    for (_, *arguments), status in (each for listed in simulated for each in listed):
        assert main(arguments) == status, arguments
    assert all(usage.parse(arguments).rig == "real" for (_, *arguments), _ in real)
    taught = read_recording("taught.mcap")["leader.position"]
    shutil.copy("taught.mcap", "graphs")
    played = load("graphs/so101_play.yaml").run()
    (start,) = (round(100 * each.t) for each in played.transitions)
    assert np.ptp(taught, axis=0).min() > 0.3
    assert_allclose(
        played["arm.position"][start : start + len(taught)], taught, atol=np.radians(5)
    )  # the graph's bound


def test_the_tip_keeps_to_its_path_leaning_outwards_and_the_gripper_closes(write):
    result, miss, pointing = pick(write)
    assert miss.max() < 0.6e-3
    lean = result["path"][:, :3] - [0.039, 0, 0.4]
    assert np.min(np.sum(pointing * lean, axis=1) / np.linalg.norm(lean, axis=1)) > np.cos(np.radians(1))
    assert_allclose(np.degrees(result["arm.position.gripper"][[300, 700, -1]]), [45, 5, 45], atol=0.1)


@pytest.mark.parametrize(("edit", "mm"), [((", feedforward: tip.gravity", ""), 10), (("38 ms", "0 ms"), 3)])
def test_gravity_and_lag_matter_as_the_guide_says(write, edit, mm):
    assert round(1000 * pick(write, edit)[1].max()) == mm


def test_with_a_narrower_wrist_the_gripper_tilts_and_the_tip_keeps_to_its_path(write):
    servos = json.loads((ROOT / "graphs/models/so101_ideal.json").read_text(encoding="utf-8"))
    servos["wrist_flex"] |= {"range_min": 1535, "range_max": 2559}  # 45 deg each way
    write("graphs/narrow.json", json.dumps(servos))
    result, miss, _ = pick(write, ("models/so101_ideal.json", "narrow.json"), ("55.5 deg", "44 deg"))
    assert result["arm.position.wrist_flex"].max() < np.radians(45.5)
    assert miss[300:].max() < 2e-3


@pytest.mark.parametrize("rig", [[], ["--rig", "real", "--emulate", "--lock-step"]], ids=["sim", "emulated"])
def test_the_pick_passes_with_a_real_arms_calibration(rig):
    file = ROOT.parent / "shared/robots/so101/calibration.json"
    if not file.exists():
        pytest.skip("the shared robots are absent")
    assert main(["graphs/so101_pick.yaml", "--set", f"calibration={file}", *rig]) == 0
