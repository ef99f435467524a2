"""Writes models/figure8.bvh: a generated recording of Amit and Mataric's four movements, done with both arms.

python graphs/learn/make_figure8.py
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

FPS = 30
EACH, FADE = 7.0, 0.5  # seconds: of a movement, and of the change to the next
ELBOW = 45.0  # degrees of bend
# For AA, FE and HR: the offset in rad, the amplitude in rad and the frequency in Hz.
MOVEMENTS = {
    "vertical 8": [(np.pi / 2, 0.4, 1.0), (0, 0.4, 0.5), (0, 0, 0)],
    "horizontal 8": [(np.pi / 2, 0.5, 0.5), (0, 0.5, 1.0), (0, 0, 0)],
    "wading": [(np.pi / 2, 0, 0), (0, 0.5, 0.8), (0, 0.35, 0.8)],
    "waving": [(0, 0.4, 1.0), (0, 0, 0), (np.pi / 2, 0, 0)],
}


def shoulder_angles(t: np.ndarray) -> np.ndarray:
    """Abduction (AA), flexion (FE) and humeral rotation (HR), with a row for each time."""
    angles = np.zeros((len(t), 3))
    for i, movement in enumerate(MOVEMENTS.values()):
        offset, amplitude, frequency = np.transpose(movement)
        since = t[:, None] - i * EACH
        share = np.sin(np.pi / 2 * np.clip(since / FADE, 0, 1)) ** 2 if i else 1.0
        angles += share * (offset + amplitude * np.sin(2 * np.pi * frequency * since) - angles)
    return angles


def joint(name: str, offset: tuple[int, int, int], *children: list[str]) -> list[str]:
    """A joint's lines, or those of an end site if it has no name. The axes are x left, y up and z forward, in cm."""
    inside = ["OFFSET {} {} {}".format(*offset), *(["CHANNELS 3 Zrotation Yrotation Xrotation"] if name else [])]
    inside += [line for child in children for line in child]
    return [f"JOINT {name}" if name else "End Site", "{", *(f"  {line}" for line in inside), "}"]


def skeleton() -> list[str]:
    """The lines of the hierarchy, which rests in a T-pose."""
    arms = []
    legs = []
    for side, x in (("Left", 1), ("Right", -1)):
        hand = joint(f"{side}Hand", (30 * x, 0, 0), joint("", (10 * x, 0, 0)))
        arms.append(joint(f"{side}Arm", (20 * x, 30, 0), joint(f"{side}ForeArm", (30 * x, 0, 0), hand)))
        legs.append(joint(f"{side}UpLeg", (10 * x, 0, 0), joint("", (0, -90, 0))))
    head = joint("Head", (0, 40, 0), joint("", (0, 20, 0)))
    _, _, offset, _, *rest = joint("Hips", (0, 0, 0), joint("Spine", (0, 20, 0), *arms, head), *legs)
    return ["ROOT Hips", "{", offset, "  CHANNELS 6 Xposition Yposition Zposition Zrotation Yrotation Xrotation", *rest]


def recording() -> str:
    """The text of the BVH file."""
    t = np.arange(round(len(MOVEMENTS) * EACH * FPS)) / FPS
    rows = np.zeros((len(t), 12, 3))  # the root's position, then each joint's rotation
    rows[:, 0, 1] = 90
    for side, arm in ((1, 3), (-1, 6)):
        hanging = Rotation.from_euler("z", -side * np.pi / 2)
        turned = Rotation.from_euler("ZXY", shoulder_angles(t) * [side, -1, side]) * hanging
        rows[:, arm] = turned.as_euler("ZYX", degrees=True)
        rows[:, arm + 1, 1] = -side * ELBOW
    frames = [" ".join(f"{value + 0:g}" for value in row.round(2).flat) for row in rows]
    return "\n".join(
        ["HIERARCHY", *skeleton(), "MOTION", f"Frames: {len(t)}", f"Frame Time: {1 / FPS:.9f}", *frames, ""]
    )


if __name__ == "__main__":
    (Path(__file__).parents[1] / "models" / "figure8.bvh").write_text(recording(), encoding="utf-8", newline="\n")
