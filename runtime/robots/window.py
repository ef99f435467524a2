"""MuJoCo's own viewer, on a robot whose joints are set from outside."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Invalid
from .reading import compile_spec, read_scene

FRAME = 1 / 60  # in seconds


def show_robot(
    file: Path, base: str | None, title: str, opened: Callable[[], None], qpos: Callable[[], np.ndarray]
) -> None:
    """Show the robot at `qpos()` until its window is closed. Raises `Invalid` if none can be opened."""
    import mujoco.viewer

    _check_display(mujoco.viewer.glfw)
    spec = read_scene(file, base=base, visuals=True).spec
    spec.modelname = title
    model = compile_spec(spec, file)
    data = mujoco.MjData(model)
    try:
        viewer = mujoco.viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False)
    except RuntimeError as error:  # on macOS
        raise Invalid(f"MuJoCo's viewer cannot start: {error}.") from None
    with viewer:
        _follow_base(model, viewer.cam)
        opened()
        while viewer.is_running():
            with viewer.lock():
                data.qpos = qpos()
                mujoco.mj_fwdKinematics(model, data)
            viewer.sync()
            time.sleep(FRAME)


def _check_display(glfw: Any) -> None:
    """Try a hidden window, as the viewer would hang or abort where it can have none."""
    with warnings.catch_warnings(record=True, action="always") as errors:
        if glfw.init():
            glfw.window_hint(glfw.VISIBLE, False)
            window = glfw.create_window(1, 1, "", None, None)
            glfw.terminate()
            if window:
                return
    cause = str(errors[-1].message).partition("b'")[2].rstrip("'") if errors else ""
    raise Invalid(f"the viewer needs a display with OpenGL, and found none ({cause or 'GLFW gives no cause'}).")


def _follow_base(model: Any, camera: Any) -> None:
    """Keep in sight a robot that can walk away: the free body that carries the most joints."""
    import mujoco

    joints = np.bincount(model.body_rootid[model.jnt_bodyid], minlength=model.nbody)
    if model.njnt and model.jnt_type[model.body_jntadr[body := joints.argmax()]] == mujoco.mjtJoint.mjJNT_FREE:
        camera.type = mujoco.mjtCamera.mjCAMERA_TRACKING
        camera.trackbodyid = body
