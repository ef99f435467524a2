"""Regenerates the eMOSAIC paper's figures into a folder, and prints the tables of docs/emosaic.md."""

import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from paper.plots import FIGURES
from paper.tables import TABLES, markdown

from blockrun.tools.plot.figures import save_figure


def main(folder: Path) -> None:
    for number, draw in FIGURES.items():
        save_figure(draw(), folder / f"emosaic_fig{number}.png")
    for table in TABLES:
        print(f"\n{markdown(table())}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
