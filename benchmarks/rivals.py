"""Runs the same workloads in blockrun and its rivals, checks that all agree, and writes the table in the docs."""

import json
import math
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from environments import CASADI, Unavailable, python_with
from report import missed, row

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
TABLE = re.compile(r"(?<=<!-- rivals -->\n).*?(?=<!-- end -->)", re.S)

WHOLE, STEPPED = ("chain20", "chain200", "lqg", "bank"), ("lqg:stepped", "bank:stepped")
ROUNDS, MOST_ERROR = 5, 1e-9
OURS, BY_HAND = "blockrun", "hand-written numba"


class Runner(NamedTuple):
    """`close` are the workloads that are timed in every round, as noise could decide them."""

    script: str
    packages: tuple[str, ...] = ()
    python: tuple[int, int] = (3, 11)
    workloads: tuple[str, ...] = WHOLE
    close: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()


ALL = (*WHOLE, *STEPPED)
BUT_CHAIN200 = ("chain20", "lqg", "bank")
RUNNERS = {
    OURS: Runner("own.py", workloads=ALL, close=ALL),
    "CasADi": Runner("peers/peer_casadi_c.py", CASADI, close=WHOLE, programs=("cc",)),
    "minilink": Runner(
        "peers/peer_minilink.py", ("minilink==0.2.0", "jax==0.12.2"), (3, 13), ALL, (*BUT_CHAIN200, *STEPPED)
    ),
    # Its chain200 compiles for minutes.
    "Jaxonomy": Runner("peers/peer_jaxonomy.py", ("jaxonomy==3.4.1", "control"), workloads=BUT_CHAIN200),
    "Drake": Runner("peers/peer_drake.py", ("drake", "scipy")),
    "pySimBlocks": Runner("peers/peer_pysimblocks.py", ("pysimblocks==0.1.1",)),
    "PathSim": Runner("peers/peer_pathsim.py", ("pathsim==0.32.1",)),
    "bdsim": Runner("peers/peer_bdsim.py", ("bdsim==1.5.0",)),
    BY_HAND: Runner("peers/peer_numba.py", close=("bank",)),
}

Times = dict[str, dict[str, float]]  # microseconds a tick, by runner and workload


def install(folder: Path, given: Mapping[str, str]) -> dict[str, str]:
    """The Python of each runner that can run here. Those in `given` have one already."""
    pythons = {}
    for name, runner in RUNNERS.items():
        try:
            if not all(map(shutil.which, runner.programs)):
                raise Unavailable(f"it needs {' and '.join(runner.programs)} on the path.")
            own = given.get(name) or (None if runner.packages else sys.executable)
            pythons[name] = own or python_with(runner.packages, runner.python, folder, name.lower())
        except Unavailable as reason:
            print(f"{name} is left out: {reason}", flush=True)
    return pythons


def compare(pythons: Mapping[str, str]) -> None:
    times: Times = {name: {} for name in pythons}
    versions, before = dict[str, str](), len(missed)
    for turn in range(ROUNDS):  # in turns, so that all meet the same disturbances
        for name, python in pythons.items():
            runner = RUNNERS[name]
            for result in _results(name, python, runner.close if turn else runner.workloads):
                workload, versions[name] = result["workload"], result["version"]
                if _agrees(name, result):
                    times[name][workload] = min(result["us_per_tick"], times[name].get(workload, math.inf))
    table = _table(times, versions)
    print(table)
    if len(missed) == before:
        PAGE.write_text(TABLE.sub(lambda _: table, PAGE.read_text(encoding="utf-8")), encoding="utf-8")
        _judge(times)


def _results(name: str, python: str, workloads: tuple[str, ...]) -> list[dict]:
    if not workloads:
        return []
    command = [python, "-B", str(HERE / RUNNERS[name].script), *workloads]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=ON_ONE_CORE, check=False)
    if done.returncode:
        print(f"{name} failed: {done.stderr.strip()[-500:]}", flush=True)
        missed.append(name)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"peer"')]


def _pin() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


ON_ONE_CORE = _pin if hasattr(os, "sched_setaffinity") else None


def _agrees(name: str, result: dict) -> bool:
    """With the NumPy reference. A rival's log may lead or lag by a tick, by its own convention."""
    error = math.inf if result["rel_err"] is None or (name == OURS and result["shift"]) else result["rel_err"]
    if not error <= MOST_ERROR:
        row(f"{name}, {result['workload']}: error against the reference", error, "", MOST_ERROR)
    return error <= MOST_ERROR


def _fastest_rival(times: Times, workload: str) -> tuple[float, str]:
    found = [(each[workload], name) for name, each in times.items() if workload in each and name not in (OURS, BY_HAND)]
    return min(found, default=(math.nan, "no rival"))


def _judge(times: Times) -> None:
    if absent := [name for name in ("CasADi", "minilink") if name not in times]:
        print(f"Without {' and '.join(absent)}, some of these targets are easier than they should be.")
    for workload, ours in times[OURS].items():
        (theirs, name), factor = _fastest_rival(times, workload), 20 if workload in STEPPED else 2
        most = None if math.isnan(theirs) else theirs / factor
        row(f"{workload}: a tick", ours, "us", most, f"{theirs / ours:.3g} times as fast as {name}")
    row("bank: a tick, against the hand-written loop", times[OURS]["bank"], "us", times[BY_HAND]["bank"])


def _table(times: Times, versions: Mapping[str, str]) -> str:
    def line(*cells: str) -> str:
        return f"| {' | '.join(cells)} |\n"

    def shown(value: float) -> str:
        return "" if math.isnan(value) else f"{value:,.0f}" if value >= 100 else f"{value:#.{2 + (value >= 1)}g}"

    text = line("µs a tick", *(f"`{each}`".replace(":stepped`", "`, stepped") for each in ALL)) + "|---" * 7 + "|\n"
    for name, each in times.items():
        label = f"**{name}**" if name == OURS else f"{name} {versions.get(name, '')}"
        text += line(label, *(shown(each.get(workload, math.nan)) for workload in ALL))
    ratios = (_fastest_rival(times, workload)[0] / times[OURS].get(workload, math.nan) for workload in ALL)
    text += line("**Fastest rival ÷ blockrun**", *map(shown, ratios))
    return f"\n{text}\nMeasured on {_processor()}, with blockrun on Python {platform.python_version()}.\n\n"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return names[0] if names else platform.processor() or platform.machine()
