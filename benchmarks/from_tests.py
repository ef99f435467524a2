"""What the benchmarks share with the tests: the papers' experiments, oversized graphs and the browser."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import browser
import cortex
import excesses
import fmus
import sparse_mpc
from experiments import emosaic as emosaic_experiments
from experiments import imitation as imitation_experiments
from experiments import made_movements, real_clips, retargeting

__all__ = [
    "browser",
    "cortex",
    "emosaic_experiments",
    "excesses",
    "fmus",
    "imitation_experiments",
    "made_movements",
    "real_clips",
    "retargeting",
    "sparse_mpc",
]
