"""Writes two generated recordings into models/.

figure8.bvh has Amit and Mataric's four movements, done with both arms. exercises.bvh bends the elbows too, and is
gentle enough for a robot that stands free.

python graphs/learn/make_figure8.py
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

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
# The same for the left arm and the right, and for the elbow too: waving, marching, and wading with one arm.
WAVING = [(0.8, 0.45, 0.8), (0, 0, 0), (1.2, 0, 0), (0.9, 0, 0)]
EXERCISES = [
    (WAVING, WAVING),
    tuple([(0.3, 0, 0), (0.1, 0.5 * side, 0.7), (0, 0, 0), (1, 0.5 * side, 0.7)] for side in (1, -1)),
    ([(0.3, 0, 0), (0, 0, 0), (0, 0, 0), (0.4, 0, 0)], [(0.8, 0, 0), (0.3, 0.4, 0.8), (0, 0.3, 0.8), (0.8, 0, 0)]),
]


def shoulder_angles(t: np.ndarray, movements: Collection[Any] = MOVEMENTS.values()) -> np.ndarray:
    """An arm's angles in these movements, with a row for each time."""
    angles = np.zeros((len(t), 1))
    for i, movement in enumerate(movements):
        offset, amplitude, frequency = np.transpose(movement)
        since = t[:, None] - i * EACH
        share = np.sin(np.pi / 2 * np.clip(since / FADE, 0, 1)) ** 2 if i else 1.0
        angles = angles + share * (offset + amplitude * np.sin(2 * np.pi * frequency * since) - angles)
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


def recording(left: Collection[Any], right: Collection[Any]) -> str:
    """The text of a BVH file in which each arm makes these movements."""
    t = np.arange(round(len(left) * EACH * FPS)) / FPS
    rows = np.zeros((len(t), 12, 3))  # the root's position, then each joint's rotation
    rows[:, 0, 1] = 90
    for side, arm, movements in ((1, 3, left), (-1, 6, right)):
        angles = shoulder_angles(t, movements)
        hanging = Rotation.from_euler("z", -side * np.pi / 2)
        turned = Rotation.from_euler("ZXY", angles[:, :3] * [side, -1, side]) * hanging
        rows[:, arm] = turned.as_euler("ZYX", degrees=True)
        rows[:, arm + 1, 1] = -side * np.degrees(angles[:, 3])
    frames = [" ".join(f"{value + 0:g}" for value in row.round(2).flat) for row in rows]
    return "\n".join(
        ["HIERARCHY", *skeleton(), "MOTION", f"Frames: {len(t)}", f"Frame Time: {1 / FPS:.9f}", *frames, ""]
    )


if __name__ == "__main__":
    bent = [[*movement, (np.radians(ELBOW), 0, 0)] for movement in MOVEMENTS.values()]
    for name, arms in {"figure8": (bent, bent), "exercises": zip(*EXERCISES, strict=True)}.items():
        path = Path(__file__).parents[1] / "models" / f"{name}.bvh"
        path.write_text(recording(*arms), encoding="utf-8", newline="\n")
