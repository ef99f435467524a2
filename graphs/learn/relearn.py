"""Relearns the model files in ../models, or in the folder given, by running the `blockrun` command as a user would."""

import math
import sys
import tempfile
from pathlib import Path
from typing import Any

from blockrun.tools.cli import main

HERE = Path(__file__).parent
POSTURES = "--names standing,halfway,crouching"
CBI = "--state sensors.y --input add"
G1 = "--state robot.y --input add"

# For each model file: the graph that records, the params of each recording, and the options of `identify`.
MODELS: dict[str, tuple[str, list[dict[str, Any]], str]] = {
    "pendulum": ("pendulum", [{}], "--state robot.y --input target --labels payload --names empty,loaded"),
    "pendulum_bench": ("pendulum_bench", [{}], "--state state --input target --labels payload --names empty,loaded"),
    "twolink": (
        "twolink",
        [{"phase": phase} for phase in (0, math.pi / 2, math.pi)],
        f"--state robot.y --input add --labels cpg.phase {POSTURES}",
    ),
    "twolink_known": (
        "twolink",
        [{"frequency": frequency} for frequency in (0.1, 0.2, 0.5)],
        f"--state robot.y --input add,known --known pattern,pattern_rate {POSTURES}"
        " --schedule known.y.pattern --modules 3",
    ),
    "cbi_lift": ("cbi", [{"payload": kg} for kg in (0, 2.9)], f"{CBI} --labels payload --names empty,loaded"),
    "cbi_heavy": (
        "cbi",
        [{"payload": kg} for kg in (0, 10, 20, 30)],
        f"{CBI} --labels payload --names empty,kg10,kg20,kg30",
    ),
    "cbi_squat": (
        "cbi",
        [{"posture": [bend, -2 * bend, bend, 0]} for bend in (0, 0.175, 0.35)],
        f"{CBI} --labels posture.y.0 {POSTURES}",
    ),
    "g1_lift": ("g1", [{"payload": kg} for kg in (0, 3)], f"{G1} --labels payload --names empty,loaded"),
    "g1_squat": ("g1", [{"bend": bend} for bend in (0, 0.175, 0.35)], f"{G1} --labels depth {POSTURES}"),
}


def command(*arguments: object) -> None:
    """Run `blockrun` with these arguments, and exit if it fails."""
    if status := main([str(argument) for argument in arguments]):
        sys.exit(status)


def learn(graph: str, recordings: list[dict[str, Any]], options: str, model: Path, seed: int = 1000) -> None:
    """Record each condition, then identify a model. The seeds are far from those that the models are tried with."""
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, f"{index}.npz") for index in range(len(recordings))]
        for index, (log, params) in enumerate(zip(logs, recordings, strict=True)):
            changes = [f"--set={name}={value}" for name, value in params.items()]
            command(HERE / f"{graph}.yaml", *changes, "--seed", seed + index, "--log", log, "--json")
        command("identify", *logs, *options.split(), "-o", model)


if __name__ == "__main__":
    models = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parent / "models"
    for name, recipe in MODELS.items():
        learn(*recipe, models / f"{name}.yaml")
