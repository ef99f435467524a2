"""Times the four searches of docs/tuning.md, as whole commands."""

from pathlib import Path

from report import GRAPHS, command, row

SEARCHES = {
    "aircraft_pitch": "--minimise effort --vary K,T,alpha --set K=1 --set alpha=1",
    "motor_pid": "--minimise settling --over load=0V,-2V,-4V",
    "cbi_lift": "--minimise peak_pitch --vary Q,R",
    "motor_fit": "--minimise misfit",
}


def measure(folder: Path) -> None:
    for name, options in SEARCHES.items():
        words = "tune", GRAPHS / f"{name}.yaml", *options.split(), "-o", folder / "best.params.yaml"
        first, cost = (command(*words, cache=folder / f"tune {name}") for _ in range(2))
        row(f"tune {name}, from an empty cache", first.seconds, "s", note=f"{first.cpu_seconds:.1f} s of CPU")
        row(f"tune {name}", cost.seconds, "s", 10, f"{cost.cpu_seconds:.1f} s of CPU")
