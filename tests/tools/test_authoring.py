import base64
import io
import sys
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from PIL import Image

from blockrun.tools.cli.commands import draw
from blockrun.tools.cli.dispatch import main

GRAPH = """
rate: 10
duration: 1
blocks:
  wave: {type: sine, frequency: 1, amplitude: [1, 2], names: [small, large]}
  twice: {type: gain, k: 2, in: wave.y.small}
log: [wave]
metrics: {top: {peak: twice}}
"""


def test_a_graph_shows_as_its_diagram(graph):
    picture = ElementTree.fromstring(graph(GRAPH)._repr_mimebundle_(include=None, exclude=None)["image/svg+xml"])
    assert {"wave", "twice"} <= set(picture.itertext())


def test_a_result_shows_as_plots_if_it_logged_anything(graph):
    shown = graph(GRAPH).run(compiled=False)._repr_mimebundle_()
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(shown["image/png"]))).convert("RGB"))
    for colour in ((31, 119, 180), (255, 127, 14)):  # of matplotlib's first two lines
        assert (pixels == colour).all(axis=2).sum() > 200
    assert graph(GRAPH.replace("[wave]", "[]")).run(compiled=False)._repr_mimebundle_() == {}


def test_a_result_is_the_table_that_its_csv_is(graph, tmp_path, monkeypatch):
    result = graph(GRAPH).run(compiled=False, log=tmp_path / "log.csv")
    pandas.testing.assert_frame_equal(result.to_pandas(), pandas.read_csv(tmp_path / "log.csv", index_col="t"))
    assert graph(GRAPH.replace("[wave]", "[]")).run(compiled=False).to_pandas().shape == (10, 0)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        result.to_pandas()


def test_watch_redraws_after_each_change_and_outlives_mistakes(write, monkeypatch, capsys):
    path = write("graph.yaml", "{rate: 1, blocks: {part: {type: part.yaml}}}")
    block = "from blockrun.runtime import *\nclass One(Block):\n    {0} = Output()\n    def output(self): self.{0} = 1"
    edits = [
        ("part.yaml", "{outputs: {y: inner}, blocks: {inner: {type: 'own.py:One'}}}"),
        ("own.py", "class One("),
        ("own.py", block.format("y")),
        ("graph.yaml", "{rate: 1, blocks: {renamed: {type: part.yaml}}}"),
    ]
    output, seen = path.with_name("graph.mmd"), []

    def wait(_seconds):
        """Each time that a drawing has ended, make the next edit."""
        said = capsys.readouterr()
        if "Watching" in said.out:
            seen.append(said.err or output.read_text())
            if not edits:
                raise KeyboardInterrupt
            write(*edits.pop(0))
        else:
            assert next(patience)

    patience = iter([True] * 20 + [False])
    monkeypatch.setattr(draw.time, "sleep", wait)
    assert main(["draw", str(path), "--watch", "-o", str(output)]) == 130
    for found, expected in zip(
        seen, ["part.yaml: No such", "own.py: No such", "SyntaxError", "part", "renamed"], strict=True
    ):
        assert expected in found
