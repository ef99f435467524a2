"""Recognition of real movements: every rhythmic stretch of the recordings in ../shared/mocap."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blockrun.runtime import load

ROOT = Path(__file__).parents[2]
MOCAP = ROOT.parent / "shared" / "mocap"
WATCH = ROOT / "graphs" / "learn" / "watch.yaml"
# An AMC file has no skeleton, so its maps take the upper arms' own channels.
HUMERUS = {f"{side}{i}": [f"{side}humerus_{i}", f"{side}humerus_{i + 1}"] for side in "lr" for i in (0, 1)}


class Stretch(NamedTuple):
    """Frames [start, end) of a recording, in which one rhythm is kept up."""

    name: str
    label: str
    file: str
    fps: float
    start: int
    end: int
    frequency: float

    @property
    def split(self) -> float:
        """The frame at which the lesson ends: after two cycles, or half of them if that is more."""
        return self.start + max(2 * self.fps / self.frequency, (self.end - self.start) / 2)

    def watch(self, labels: list[str], **params: Any) -> Any:
        own = {"file": MOCAP / self.file, "fps": self.fps, "groups": HUMERUS if self.file.endswith("amc") else "unset"}
        return load(WATCH, labels=labels, **own, **params)


SKELETONS = [
    Stretch("Wave", "wave", "141_16.bvh", 60, 30, 190, 2.47),
    Stretch("Jumping jacks", "jacks", "jumping_jacks.bvh", 30, 16, 112, 0.91),
    Stretch("Walk", "walk", "12_02.bvh", 120, 40, 674, 0.8),
]
CIRCLES = [
    Stretch("Small circles", "circles", "14_14_arm_circles.amc", 120, 30, 280, 1.68),
    Stretch("Large circles", "circles", "14_14_arm_circles.amc", 120, 300, 630, 0.97),
    Stretch("Small circles, reversed", "reversed", "14_14_arm_circles.amc", 120, 680, 950, 1.44),
    Stretch("Large circles, reversed", "reversed", "14_14_arm_circles.amc", 120, 950, 1250, 0.95),
]


def labels_of(stretches: list[Stretch]) -> list[str]:
    return list(dict.fromkeys(each.label for each in stretches))


def teach(stretches: list[Stretch], labels: list[str], folder: Path, **params: Any) -> Path:
    """One file of maps, from the first cycles of each stretch."""
    maps = "unset"
    for each in stretches:
        shown = [int(label == each.label) for label in labels]
        graph = each.watch(labels, shown=shown, skip=each.start, maps=maps, **params)
        maps = folder / f"{len(list(folder.iterdir()))}.yaml"
        graph.run(round((each.split - each.start) / each.fps, 2), save=maps)
    return Path(maps)


def examine(stretch: Stretch, labels: list[str], maps: Path, **params: Any) -> tuple[float, float]:
    """The shares of the ticks after the lesson that are named rightly and wrongly, as the whole file plays."""
    run = stretch.watch(labels, shown=[0] * len(labels), maps=maps, **params).run(round(stretch.end / stretch.fps, 2))
    later = slice(round(100 * stretch.split / stretch.fps), None)
    right, none = (np.mean(run[f"adaptive.recognised.{label}"][later]) for label in (stretch.label, "none"))
    return float(right), float(abs(1 - right - none))


def scores() -> dict[Stretch, tuple[float, float]]:
    """Each stretch's shares, with maps that know all the movements that have the same joints."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for stretches in (SKELETONS, CIRCLES):
            labels = labels_of(stretches)
            maps = teach(stretches, labels, Path(folder))
            found |= {each: examine(each, labels, maps) for each in stretches}
    return found
