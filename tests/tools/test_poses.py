from pathlib import Path

import numpy as np
from PIL import Image

from blockrun.runtime import Graph, load
from blockrun.runtime.run import run_to_end
from blockrun.tools import poses
from blockrun.tools.cli import main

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
