"""The workloads of peers/workloads.py as ordinary graph files, and other graphs whose start is timed."""

import random
from pathlib import Path

from peers import workloads as W

from blockrun.runtime import Graph, load

GRAPHS = Path(__file__).parent / "graphs"
PLANT = {"A": W.A, "B": W.B, "C": W.C, "G": W.G, "x0": W.X0}
HEAD = "version: 1\nrate: 500 Hz\nduration: 1 s\nblocks:\n  held0: {type: sine, frequency: 1}\n"


def chain(stages: int) -> str:
    """Five blocks a stage, each stage a rate-limited lag on the one before."""
    stage = """\
  err{i}: {{type: sum, signs: "+-", in: [held{before}, held{i}]}}
  move{i}: {{type: gain, k: 0.1, in: err{i}}}
  limit{i}: {{type: saturation, min: -1, max: 1, in: move{i}}}
  next{i}: {{type: sum, signs: "++", in: [limit{i}, held{i}]}}
  held{i}: {{type: delay, in: next{i}}}
"""
    return HEAD + "".join(stage.format(i=i, before=i - 1) for i in range(1, stages + 1)) + f"log: [held{stages}]\n"


def tangle(blocks: int) -> str:
    """Blocks of many kinds wired at random, so that there is no pattern to exploit."""
    chance = random.Random(0)
    kinds = [
        "gain, k: 0.5, in: {a}",
        'sum, signs: "+-", in: [{a}, {b}]',
        "saturation, min: -1, max: 1, in: {a}",
        "delay, in: {a}",
        "low_pass, cutoff: 5, in: {a}",
        "rate_limit, max_rate: 3, in: {a}",
    ]
    lines = []
    for i in range(1, blocks):
        a, b = (f"held{chance.randrange(max(0, i - 30), i)}" for _ in range(2))
        lines.append(f"  held{i}: {{type: {chance.choice(kinds).format(a=a, b=b)}}}\n")
    return HEAD + "".join(lines) + f"log: [held{blocks - 1}]\n"


def bank(modules: int, file: str = "bank.yaml", **params: float) -> Graph:
    """With three modules, this is the workload."""
    models = [W.A * scale for scale in W.np.linspace(0.97, 1.03, modules)]
    gains = [W.riccati_gain(A, W.B, W.np.eye(W.NX), W.np.eye(W.NU)) for A in models]
    return load(GRAPHS / file, **PLANT, Q=W.Q, R=W.R, models=models, gains=gains, **params)


def workloads(folder: Path) -> dict[str, Graph]:
    for stages in (20, 200):
        (folder / f"chain{stages}.yaml").write_text(chain(stages))
    return {
        "chain20": load(folder / "chain20.yaml"),
        "chain200": load(folder / "chain200.yaml"),
        "lqg": load(GRAPHS / "lqg.yaml", **PLANT, K=W.K, A_observer=W.A_OBS, B_observer=W.B_OBS),
        "bank": bank(3),
    }
