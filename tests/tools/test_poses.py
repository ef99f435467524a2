from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from blockrun.runtime import Graph, load
from blockrun.runtime.execute.loop import run_to_end
from blockrun.tools.cli.dispatch import main
from blockrun.tools.plot import poses
from blockrun.tools.plot.actors import Solids, best_view

GRAPHS = Path(__file__).parents[2] / "graphs"


def test_frames_are_the_poses_at_even_times_however_long_the_run(monkeypatch):
    monkeypatch.setattr(poses, "MOST_FRAMES", 40)
    graph = load(GRAPHS / "pendulum_lift.yaml")
    plan, kept = poses.watch_poses(graph.plan)
    run_to_end(Graph(plan).start(), 10_000, [kept], [])
    angle, tips = graph.run(20)["robot.x.angle"][:: kept.stride], np.array(kept.frames)[:, 0, 1, :2]
    assert 20 < len(tips) <= 40
    np.testing.assert_allclose(tips, 1.5 * np.column_stack([np.sin(angle), np.cos(angle)]), atol=1e-12)


def test_a_gif_plays_at_the_true_speed_and_a_plot_gets_a_row_of_poses(tmp_path):
    for name in ("motion.gif", "plot.svg"):
        assert main([str(GRAPHS / "twolink_squat.yaml"), "--duration", "1", "--plot", str(tmp_path / name)]) == 0
    with Image.open(tmp_path / "motion.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (25, 40)
    assert "0.96 s" in (tmp_path / "plot.svg").read_text()


def test_a_gif_needs_a_robot(tmp_path, capsys):
    assert main([str(GRAPHS / "spring.yaml"), "--plot", str(tmp_path / "motion.gif")]) == 2
    assert "no block has an output `pose`" in capsys.readouterr().err


def test_a_solids_outline_is_its_shadow():
    """Seen along x: a capsule at 45 degrees, and a box."""
    capsule, box = [0, 1, 1, 0, 0.3, 0.3, *[0] * 6, 0.1], [0, 0, 0, *np.diag([1, 2, 3]).ravel(), 0]
    solids = Solids("", np.array([[capsule, box]]), np.zeros((0, 0, 3)), np.eye(3)[[1, 2, 0]], "C0", 0)
    x, y = solids.outlines(0).transpose(2, 0, 1)
    areas = (x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1)).sum(axis=1) / 2
    np.testing.assert_allclose(areas, [np.pi * 0.01 + 0.2 * 0.6 * np.sqrt(2), 24], rtol=0.01)
    np.testing.assert_allclose(solids.extent(np.array([0])), [[-2, -3], [2, 3]])


@pytest.mark.parametrize("plane", [[0, 2], [1, 2], [0, 1]])
def test_a_flat_robot_is_not_seen_edge_on(plane):
    pose = np.zeros((9, 2, 13))
    pose[..., plane] = np.random.default_rng(0).normal(size=(9, 2, 2))
    assert abs(np.linalg.det(best_view([pose])[:2, plane])) > 0.7


def test_two_robots_stand_side_by_side_under_their_names(write, tmp_path):
    robot = f"{{type: '{GRAPHS / 'subgraphs/humanoid.yaml'}', in: aim}}"
    aim = "{type: constant, value: [1, 0, 0, 1, 0, 0]}"
    file = write("two.yaml", f"{{rate: 100, duration: 0.2, blocks: {{aim: {aim}, teacher: {robot}, pupil: {robot}}}}}")
    assert main([str(file), "--plot", str(tmp_path / "two.gif")]) == 0
    with Image.open(tmp_path / "two.gif") as gif:
        _, green, blue = np.asarray(gif.convert("RGB"), dtype=int).transpose(2, 0, 1)
        assert np.nonzero(blue > green + 40)[1].max() < gif.width / 2 < np.nonzero(green > blue + 40)[1].min()
    plan, kept = poses.watch_poses(load(file).plan)
    run_to_end(Graph(plan).start(), 1, [kept], [])
    assert [actor.name for actor in kept.actors()] == ["teacher", "pupil"]
