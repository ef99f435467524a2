"""`--view`: its refusals, and MuJoCo's window on a virtual display."""

import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from one_joint import eventually, finished
from PIL import ImageGrab

from blockrun import load
from blockrun.runtime.execute import viewer

FLAG = """
<mujoco><statistic center="0 0 0" extent="2"/><worldbody><light pos="0 -2 2"/><body><joint name="mast" axis="0 1 0"/>
<geom type="sphere" size="0.2" pos="0 0 0.7" mass="0.01" rgba="1 0 0 1"/></body></worldbody></mujoco>"""
GRAPH = """
rate: 20 Hz
duration: 0.1 s
blocks:
  goal: {type: input, initial: [0]}
rigs:
  sim:
    blocks:
      arm: &arm {type: feetech, in: goal, robot: flag.xml, ids: [1], offset: -180 deg, min: -2, max: 2, max_speed: 3,
                 max_effort: 1, kp: 5, kd: 0.5, timeout: 2 s}
      body: {type: mujoco, in: arm, file: flag.xml, armature: 0.03}
  real:
    blocks:
      arm: {<<: *arm, port: /dev/ttyUSB0}
"""


@pytest.fixture
def path(write, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    write("flag.xml", FLAG)
    return write("flag.yaml", GRAPH)


def test_with_no_display_nothing_runs_and_no_file_is_left(path):
    done = finished(path, "--view", "--no-compile", "--log", path.with_suffix(".mcap"))
    assert (done.returncode, done.stdout, path.with_suffix(".mcap").exists()) == (2, "", False)
    assert "needs a display with OpenGL" in done.stderr
    assert "Leave out --view" in done.stderr


def test_a_rig_with_no_robot_is_refused(write):
    done = finished(write("wave.yaml", "{rate: 10, duration: 1, blocks: {a: {type: sine, frequency: 1}}}"), "--view")
    assert (done.returncode, "this rig has neither" in done.stderr) == (2, True)


@pytest.fixture
def display(path, monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb and Mesa")
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def red_spot():
    """The mean column and row of the screen's red pixels, or None."""
    red, green, _ = np.asarray(ImageGrab.grab(), int).transpose(2, 0, 1)
    rows, columns = np.nonzero(red > green + 60)
    return np.array([columns.mean(), rows.mean()]) if len(rows) > 50 else None


@pytest.mark.verify
@pytest.mark.parametrize("rig", ["sim", "real"])
def test_the_window_follows_the_joint_and_the_run_outlives_it(path, display, monkeypatch, rig):
    children, start = [], viewer.ChildProcess
    monkeypatch.setattr(viewer, "ChildProcess", lambda *given: children.append(start(*given)) or children[-1])

    def step_for(seconds):
        until = run.t + seconds
        while run.t < until:
            run.step()

    with load(path, rig=rig).start(view=True, emulate=rig == "real") as run:
        eventually(lambda: red_spot() is not None)
        upright = red_spot()
        run["goal"] = np.pi / 2
        deadline = time.monotonic() + 30
        while not ((red_spot() - upright) > 40).all():  # to the right, and down
            assert time.monotonic() < deadline
            step_for(0.5)
        for number in (signal.SIGSTOP, signal.SIGSEGV, signal.SIGCONT):
            os.kill(children[0].process.pid, number)
            step_for(0.5)
        assert children[0].process.wait(10) == -signal.SIGSEGV
    assert run.result.passed
