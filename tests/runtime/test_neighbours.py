"""A block file gets the helper beside it as it is saved, whatever the program has imported under that name."""

import importlib
import sys

import pytest

from blockrun.runtime import GraphError, load
from blockrun.runtime.usercode import program_modules

BLOCK = """
    from blockrun.runtime import Block, Output
    {top}
    class B(Block):
        y = Output()
        def output(self):
            {inside}
            self.y = aid.K
"""


@pytest.fixture(params=["top", "inside"])
def output(request, write, tmp_path, monkeypatch):
    """output(folder) runs the graph in a or b. The program is in a."""
    for folder, gain in (("a", 1), ("b", 2)):
        write(f"{folder}/aid.py", "from aid_gains import K")
        write(f"{folder}/aid_gains.py", f"K = {gain}")
        write(f"{folder}/b.py", BLOCK.format(**{"top": "", "inside": ""} | {request.param: "import aid"}))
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
    importlib.reload(sys.modules["aid_gains"])
    importlib.reload(aid).K = 8
    assert output("a") == 8


def test_an_edit_between_the_programs_import_and_the_first_load_shows(output, write):
    importlib.import_module("aid")
    write("a/aid_gains.py", "K = 3")
    assert output("a") == 3


@pytest.mark.parametrize("output", ["top"], indirect=True)
def test_a_copy_of_unknown_age_is_refused_until_it_is_reloaded(output):
    aid = importlib.import_module("aid")
    del program_modules._executed[aid.__file__]  # as if it were imported before blockrun
    with pytest.raises(GraphError, match=r"importlib\.reload"):
        output("a")
    importlib.reload(aid)
    assert output("a") == 1


@pytest.mark.parametrize("name", ["colorsys", "json", "numpy"])
def test_a_neighbour_does_not_shadow_a_library(output, write, name):
    write(f"b/{name}.py", "raise RuntimeError")
    write("b/aid.py", f"import {name}\nK = 4")
    assert output("b") == 4
