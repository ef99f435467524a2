"""Times `blockrun check` on published robots, with an empty cache and then with their meshes in it."""

from pathlib import Path

from report import command, row

ROBOTS = {
    "SO-101": "so_arm_description/urdf/so101.urdf",
    "Kinova": "kinova_description/robots/kinova.urdf",
    "G1 with hands": "g1_description/urdf/g1_29dof_with_hand_rev_1_0.urdf",
}


def measure(folder: Path) -> None:
    graph = folder / "robot.yaml"
    for name, file in ROBOTS.items():
        block = f"{{type: mujoco, file: 'package://example-robot-data/robots/{file}'}}"
        graph.write_text(f"{{rate: 500, blocks: {{robot: {block}}}}}")
        first, *later = (command("check", graph, cache=folder / name).cpu_seconds for _ in range(4))
        row(f"check, {name}, with its meshes in the cache", min(later), "s", 1.5, f"{first:.2f} s the first time")
