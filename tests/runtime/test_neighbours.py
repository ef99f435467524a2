"""A block file gets the helper beside it as it is saved, whatever the program has imported under that name."""

import importlib
import sys

import pytest

from blockrun import load

BLOCK = """
    import aid
    from blockrun import Block, Output
    class B(Block):
        y = Output()
        def output(self):
            self.y = aid.K
"""


@pytest.fixture
def output(write, tmp_path, monkeypatch):
    """output(folder) runs the graph in a or b. The program is in a."""
    for folder, gain in (("a", 1), ("b", 2)):
        write(f"{folder}/aid.py", "from aid_gains import K")
        write(f"{folder}/aid_gains.py", f"K = {gain}")
        write(f"{folder}/b.py", BLOCK)
        write(f"{folder}/g.yaml", "rate: 1\nduration: 1\nblocks: {b: {type: 'b.py:B'}}")
    monkeypatch.syspath_prepend(tmp_path / "a")
    yield lambda folder: load(tmp_path / folder / "g.yaml").run(compiled=False)["b"][0]
    for name in ("aid", "aid_gains"):
        sys.modules.pop(name, None)


def test_a_neighbour_comes_before_a_module_on_the_programs_path(output):
    assert [output(folder) for folder in "baba"] == [2, 1, 2, 1]


def test_a_load_does_not_change_what_the_program_imports(output):
    output("b")
    assert importlib.import_module("aid").K == 1


def test_the_programs_module_is_shared_only_while_it_is_the_saved_neighbour(output, write):
    aid = importlib.import_module("aid")
    aid.K = 7
    assert [output(folder) for folder in "aba"] == [7, 2, 7]
    write("a/aid_gains.py", "K = 30")
    assert output("a") == 30
    assert (sys.modules["aid"], aid.K) == (aid, 7)


@pytest.mark.parametrize("name", ["colorsys", "json", "numpy"])
def test_a_neighbour_does_not_shadow_a_library(output, write, name):
    write(f"b/{name}.py", "raise RuntimeError")
    write("b/aid.py", f"import {name}\nK = 4")
    assert output("b") == 4
