"""Measures blockrun against its speed and memory targets. The exit status is 1 if one is missed."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Before NumPy loads: times here are CPU times, which a second BLAS thread would inflate for the baselines.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import adaptation
import can_codecs
import cases
import changes
import csv_files
import env_steps
import exported
import fmu_ticks
import formulas
import go1
import identification
import imitation
import kinematics
import live
import many_runs
import mpc
import mujoco_ticks
import plants
import realtime
import refusals
import reports
import rivals
import robot_files
import scale
import serial_codecs
import survey
import sweeps
import trajectories
import tuning
import waiting
from from_tests import emosaic_experiments as experiments
from platformdirs import user_cache_path
from report import GRAPHS, command, missed, row


def memory(folder: Path) -> None:
    command(GRAPHS / "cbi_lift.yaml", cache=folder / "cache")  # compiling takes more memory than running
    for suffix in ("csv", "npz"):
        run = GRAPHS / "cbi_lift.yaml", "--log", folder / f"log.{suffix}", "--duration"
        short, long = (command(*run, seconds, cache=folder / "cache") for seconds in (360, 3600))
        note = f"{short.megabytes:.0f} MB for a tenth of it; {long.seconds:.1f} s"
        row(f"cbi_lift: peak memory, an hour logged to {suffix}", long.megabytes, "MB", 1.1 * short.megabytes, note)


def learning(folder: Path) -> None:
    cache, log = folder / "cache", folder / "shaken.csv"
    command(cases.GRAPHS / "shaken.yaml", "--log", log, cache=cache)
    columns = "identify", log, "--state", "sensors", "--input", "shake"
    for how in (("--labels", "mode"), ("--modules", "auto")):
        row(f"identify, 10 min of 6 states, CSV, {how[0]}", command(*columns, *how, cache=cache).seconds, "s", 10)
    started = time.perf_counter()
    subprocess.run([sys.executable, Path(__file__).with_name("figures.py"), folder], capture_output=True, check=True)
    row("every figure and table of the paper, from no cache", time.perf_counter() - started, "s", 300)
    started = time.perf_counter()
    for method in list(experiments.METHODS)[:3]:
        experiments.cost_by_noise("twolink_squat", [noise / 100 for noise in range(1, 11)], 100, method)
    row("Fig. 5(a): 3 methods, 10 noises, 100 runs each", time.perf_counter() - started, "s", 30)


def codecs(_: Path) -> None:
    serial_codecs.serial_codecs()
    can_codecs.six_moteus()


# None stands for a part that needs the rivals.
PARTS = {
    "refusals": refusals.refusals,
    "memory": memory,
    "sweeps": sweeps.sweeps,
    "jax": None,
    "changes": changes.measure,
    "tuning": tuning.measure,
    "waiting": waiting.measure,
    "survey": survey.measure,
    "reports": reports.reports,
    "rivals": None,
    "punctuality": None,
    "live": lambda _: live.live_lateness(),
    "codecs": codecs,
    "scale": scale.measure,
    "plants": plants.measure,
    "robot_files": robot_files.measure,
    "mujoco": mujoco_ticks.measure,
    "fmu": fmu_ticks.measure,
    "export": None,
    "formulas": None,
    "mpc": mpc.measure,
    "trajectories": trajectories.measure,
    "kinematics": kinematics.measure,
    "go1": go1.measure,
    "env": env_steps.measure,
    "csv": csv_files.measure,
    "learning": learning,
    "adaptation": adaptation.measure,
    "sippy": None,
    "imitation": imitation.measure,
    "endurance": realtime.flat_memory,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; all if left out")
    parser.add_argument("--drake", metavar="PYTHON", help="a Python that has Drake, in place of installing it")
    parser.add_argument("--minilink", metavar="PYTHON", help="a Python that has minilink and JAX, likewise")
    where = user_cache_path("blockrun-rivals")
    parser.add_argument("--environments", type=Path, default=where, metavar="DIR", help=f"for the rivals; {where}")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}. Choose from {', '.join(PARTS)}.")
    parts, given = options.parts or PARTS, {"Drake": options.drake, "minilink": options.minilink}
    pythons = rivals.install(options.environments.resolve(), given) if "rivals" in parts else given
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["BLOCKRUN_CACHE"] = str(folder / "ticks")
        with_rivals = {
            "rivals": lambda _: rivals.compare(pythons),
            "jax": lambda folder: many_runs.compare(folder, options.environments.resolve()),
            "sippy": lambda folder: identification.compare(folder, options.environments.resolve()),
            "punctuality": lambda folder: realtime.punctuality(folder, pythons.get("Drake")),
            "export": lambda folder: exported.measure(folder, options.environments.resolve()),
            "formulas": lambda folder: formulas.measure(folder, options.environments.resolve()),
        }
        for part, measure in PARTS.items():
            if part in parts:
                (measure or with_rivals[part])(folder)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
