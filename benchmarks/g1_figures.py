"""Draws the G1 taking its load and imitating into a folder, and prints the table of docs/g1.md.

MuJoCo's renderer needs OpenGL. With no screen, set MUJOCO_GL to egl or osmesa.
"""

import sys
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from from_tests import real_clips, retargeting
from paper.tables import markdown

import blockrun
from blockrun.runtime.robots import read_scene
from blockrun.tools.plot.figures import new_figure, save_figure

GRAPHS = Path(__file__).parents[1] / "graphs"
LIFT = GRAPHS / "g1_lift.yaml"
SQUAT = GRAPHS / "g1_squat.yaml"
ROBOT = "package://example-robot-data/robots/g1_description/urdf/g1_29dof_rev_1_0.urdf"
SHOWN_AT = 3.4  # seconds
CREDIT = "G1 model: Unitree Robotics, BSD-3-Clause, from example-robot-data. Simulated and drawn by MuJoCo."


def photograph(position: np.ndarray, loaded: bool = True, **view: Any) -> np.ndarray:
    """The robot in this pose. If it is loaded, a ball in each hand shows the payload's point masses."""
    spec = read_scene(ROBOT, base="free", visuals=True).spec
    for hand in ("left_rubber_hand", "right_rubber_hand") if loaded else ():
        spec.body(hand).add_geom(size=[0.06, 0, 0], rgba=[0.9, 0.45, 0.1, 1], group=2)
    spec.add_texture(
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_FLAT,
        rgb1=[1, 1, 1],
        rgb2=[1, 1, 1],
        width=8,
        height=8,
    )
    spec.visual.global_.offwidth = 600
    spec.visual.global_.offheight = 800
    spec.visual.headlight.ambient = [0.45, 0.45, 0.45]
    model = spec.compile()
    model.geom_rgba[model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE] = [1.7, 1.8, 1.9, 1]  # the light grazes it
    data = mujoco.MjData(model)
    data.qpos = position
    mujoco.mj_forward(model, data)
    camera = mujoco.MjvCamera()
    camera.lookat = [0.16, 0, 0.64]
    camera.distance = 1.95
    camera.azimuth = 112
    camera.elevation = -6
    for name, value in view.items():
        setattr(camera, name, value)
    with mujoco.Renderer(model, 800, 600) as renderer:
        renderer.update_scene(data, camera)
        return renderer.render()


def picture(path: Path) -> None:
    figure = new_figure(10, 4)
    *photographs, chart = figure.subplots(1, 3, width_ratios=[3, 3, 4])
    for axes, (name, params) in zip(photographs, {"eMOSAIC": {}, "PD alone": {"reach": 0}}.items(), strict=True):
        graph = blockrun.load(LIFT, **params)
        with graph.start() as simulation:
            for _ in range(round(SHOWN_AT * graph.plan.rate)):
                simulation.step()
            axes.imshow(photograph(simulation["robot.body.position"]))
        axes.set_title(f"{name}, at {SHOWN_AT} s")
        axes.set_axis_off()
        result = graph.run(5)
        chart.plot(result.t, np.degrees(result["robot.pitch"]), label=name)
    chart.axhspan(-2, 2, color="0.93", zorder=0, label="The paper's 2 deg")
    chart.set(xlabel="Time (s)", ylabel="Pitch (deg)", xlim=(1, 5), ylim=(-3, 10), title="4 kg arrives at 2 s")
    chart.legend(loc="upper right")
    figure.supxlabel(CREDIT, size="x-small", color="0.4")
    save_figure(figure, path)


def imitation(path: Path) -> None:
    """A person's arms above the G1's, at moments of a wave and of a jumping jack."""
    wave, jacks, _ = real_clips.SKELETONS
    figure = new_figure(10, 4.6)
    columns = iter(figure.subplots(2, 6, height_ratios=[2, 3]).T)
    for clip, times in ((wave, (1.4, 1.6)), (jacks, (1.6, 1.8, 1.95, 2.15))):
        limbs = retargeting.person(clip)
        graph = blockrun.load(retargeting.IMITATE, file=real_clips.MOCAP / clip.file, fps=clip.fps)
        with graph.start() as simulation:
            for t, (above, below) in zip(times, columns, strict=False):
                while simulation.t < t:
                    simulation.step()
                view = {"azimuth": 180, "distance": 2.4, "lookat": [0, 0, 0.75]}
                below.imshow(photograph(simulation["robot.body.position"], loaded=False, **view))
                arms = 0.28 * (limbs / np.linalg.norm(limbs, axis=2, keepdims=True))[round(100 * t), :, 1:]
                left, right = (np.cumsum([[y, 0], *arm], axis=0) for y, arm in ((0.16, arms[:2]), (-0.16, arms[2:])))
                above.plot(*np.vstack([left[::-1], right]).T, "o-", color="C0", linewidth=3)
                above.plot([0, 0], [-0.5, 0.15], "o-", color="C0", linewidth=3, markevery=[1], markersize=14)
                above.set(xlim=(-0.75, 0.75), ylim=(-0.62, 0.62), aspect=1, title=f"{clip.name}, {t} s")
                above.title.set_size("small")
                above.set_axis_off()
                below.set_axis_off()
    figure.supxlabel(f"{CREDIT} Motion: mocap.cs.cmu.edu.", size="x-small", color="0.4")
    save_figure(figure, path)


def worst_pitch(path: Path, seeds: int, **params: Any) -> str:
    graph = blockrun.load(path, **params)
    peaks = []
    for seed in range(seeds):
        try:
            peaks.append(np.degrees(graph.run(seed=seed).metrics["peak_pitch"]))
        except blockrun.Fault:  # a joint has hit the floor
            return "falls"
    return f"{max(peaks):.2f}" if max(peaks) < 45 else "falls"


def row(seeds: int, lift: dict[str, Any], squat: dict[str, Any]) -> list[str]:
    lifts = [worst_pitch(LIFT, seeds, payload=kg, **lift) for kg in range(6)]
    return lifts + [worst_pitch(SQUAT, seeds, frequency=hz, **squat) for hz in (0.5, 1.5)]


def table() -> str:
    rows = [
        ["eMOSAIC", *row(20, {}, {})],
        ["The first module alone", *row(3, {"modules": "empty"}, {"modules": "standing"})],
        ["The last module alone", *row(3, {"modules": "loaded"}, {"modules": "crouching"})],
        ["PD alone", *row(3, {"reach": 0}, {"reach": 0})],
    ]
    header = ["Peak pitch (deg)", *(f"{kg} kg" for kg in range(6)), "Squat, 0.5 Hz", "1.5 Hz"]
    return markdown(iter([header, *rows]))


if __name__ == "__main__":
    picture(Path(sys.argv[1]) / "g1_lift.png")
    if real_clips.MOCAP.is_dir():
        imitation(Path(sys.argv[1]) / "g1_imitate.png")
    print(table())
