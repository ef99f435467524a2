"""Regenerates the pictures of docs/primitives.md into a folder, and prints its tables."""

import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from from_tests import imitation_experiments as E
from paper.tables import markdown
from PIL import Image, ImageSequence
from primitives import plots
from primitives.tables import TABLES

from blockrun.tools import cli
from blockrun.tools.plot.figures import save_figure


def blockrun(*arguments: object) -> None:
    if status := cli.main([str(argument) for argument in arguments]):
        sys.exit(status)


def animation(path: Path) -> None:
    """What --plot draws, with half the frames, fewer pixels and fewer colours."""
    changes = ["movements=0", "then=horizontal_8", "frequency=1", f"maps={E.SHIPPED_MAPS}", "judged_from=6"]
    blockrun(E.IMITATION, *(f"--set={change}" for change in changes), "--duration", 8, "--plot", path, "--json")
    with Image.open(path) as full:
        frames = [frame.convert("RGB").resize((600, 300)) for frame in ImageSequence.Iterator(full)][::2]
        pause = 2 * full.info["duration"]
    palette = frames[-1].quantize(16, method=Image.Quantize.FASTOCTREE)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, save_all=True, append_images=others, duration=pause, loop=0, optimize=True)


def pictures(folder: Path) -> None:
    blockrun("draw", E.IMITATION, "-o", folder / "imitation.svg")
    animation(folder / "imitation.gif")
    save_figure(plots.demonstrator_hand(), folder / "primitives_fig3.png")
    save_figure(plots.imitator_hand(), folder / "primitives_fig4.png")
    maps = plots.learned_maps()
    save_figure(plots.encodings(maps, "frequency"), folder / "primitives_fig5.png")
    save_figure(plots.encodings(maps, "amplitude"), folder / "primitives_amplitudes.png")


if __name__ == "__main__":
    pictures(Path(sys.argv[1]))
    for table in TABLES:
        print(f"\n{markdown(table())}", flush=True)
