"""Compiled code follows every constant and helper that reaches it, and a failure of the compiler is not kept."""

import enum
import os
import py_compile
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Fault, Output, load
from blockrun.runtime.engine.compiler import cache, jit
from blockrun.runtime.engine.compiler.fingerprint import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore:.*runs? as Python")

GRAPH = "rate: 1\nduration: 1\nblocks: {b: {type: 'b.py:B'}}\n"
BLOCK = """
    from blockrun.runtime import Block, Output
    {head}
    class B(Block):
        y = Output()
        def output(self):
            self.y = {value}
"""


def run(cls, **options):
    builder = Builder(rate=1, duration=3)
    builder.add("b", cls)
    return builder.build().run(**options)


def test_an_edit_in_a_folder_with_no_init_file_shows(write):
    write("b.py", BLOCK.format(head="import config.gains", value="config.gains.KP"))
    for gain in (100.0, 200.0):
        write("config/gains.py", f"KP = {gain}")
        assert load(write("g.yaml", GRAPH)).run()["b"][0] == gain


def test_a_load_leaves_the_order_of_the_programs_path(write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path.resolve())  # as for a script beside its graph
    before = list(sys.path)
    write("b.py", BLOCK.format(head="", value="1.0"))
    load(write("g.yaml", GRAPH))
    assert sys.path == before


def test_a_frozen_dataclass_compiles_and_an_edit_of_it_shows(write):
    write("b.py", BLOCK.format(head="from robot import ARM", value="ARM.link.mass"))
    classes = "from dataclasses import make_dataclass as make\nArm = make('Arm', ['link'], frozen=True)\n"
    for mass, frozen in ((1.0, True), (20.0, True), (300.0, False)):
        write("robot.py", classes + f"ARM = Arm(make('Link', ['mass'], frozen={frozen})({mass}))")
        ran = load(write("g.yaml", GRAPH)).run()
        assert ran["b"][0] == mass
        assert bool(ran.in_python) != frozen


def test_an_edit_outside_the_blocks_folder_shows_at_the_next_load(write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "common")
    for folder in ("one", "two"):
        write(f"{folder}/b.py", BLOCK.format(head="from common_gains import KP", value="KP"))
    for gain in (1.0, 2.0):
        write("common/common_gains.py", f"KP = {gain}")
        for folder in ("one", "two") if gain == 1 else ("two", "one"):
            assert load(write(f"{folder}/g.yaml", GRAPH)).run(compiled=False)["b"][0] == gain


def test_a_data_file_that_is_read_at_import_is_read_again_once_it_changes(write, tmp_path):
    write("b.py", BLOCK.format(head=f"import numpy; KP = numpy.loadtxt({str(tmp_path / 'kp.txt')!r})", value="KP"))
    for gain in (100, 2):
        write("kp.txt", str(gain))
        assert load(write("g.yaml", GRAPH)).run(compiled=False)["b"][0] == gain


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return library.K",
        "def f(): return library.inner.K",
        "def f(module=library): return module.K",
        "def f(*, gain=K): return gain",
        "MODULES = (library,)\ndef f(): return MODULES[0].K",
        "def g(module): return module.K\ndef f(): return g(library)",
        "def g(): return K\ndef f(helper=g): return helper()",
        "def make(k):\n    return lambda: k\nf = make(K)",
        "TABLES = (np.full(2, K), 1)\ndef f(): return TABLES[0][1]",
        "import collections\nG = collections.namedtuple('G', 'k')(K)\ndef f(): return G.k",
        "Mode = enum.Enum('Mode', {'ON': K})\ndef f(): return Mode.ON.value",
        "class Gain(float):\n    __repr__ = lambda self: 'gain'\nG = Gain(K)\ndef f(): return G",
    ],
)
def test_the_key_follows_a_constant_or_says_that_it_cannot(source):
    marks = []
    for gain in (1.0, 2.0):
        library, inner = types.ModuleType("library"), types.ModuleType("library.inner")
        vars(inner).update(K=gain)
        vars(library).update(K=gain, inner=inner, __version__="1", __file__=np.__file__)
        namespace = {"__name__": "mine", "library": library, "K": gain, "np": np, "enum": enum}
        exec(source, namespace)
        assert namespace["f"]() == gain
        marks.append(fingerprint(namespace["f"]))
    assert marks[0].digest != marks[1].digest or not marks[0].exact


def test_a_value_that_python_changes_in_the_run_is_not_compiled_in():
    count, table = 0, np.zeros(1)

    class Counting(Block):
        y = Output()

        def output(self):
            self.y = count

        def update(self):
            nonlocal count
            count += 1

    class Tabulating(Block):
        y = Output()

        def output(self):
            self.y = table[0]

        def update(self):
            table[0] += 1

    assert run(Counting)["b"].tolist() == run(Tabulating)["b"].tolist() == [0, 1, 2]


def test_a_method_that_setup_replaces_is_the_one_that_runs():
    class Switched(Block):
        y = Output()

        def setup(self):
            self.law = lambda: 2.0

        def law(self):
            return 1.0

        def output(self):
            self.y = self.law()

    assert run(Switched)["b"][0] == 2


@pytest.mark.parametrize(
    ("kind", "error"), [("mine", RuntimeError("broken")), ("ramp", jit.NotCompilable("broken"))], ids=str
)
def test_a_failure_of_the_compiler_is_a_fault_and_is_not_kept(kind, error, monkeypatch, tmp_path):
    class Mine(Block):
        y = Output()

        def output(self):
            self.y = 4.25

    def broken(*_):
        raise error

    monkeypatch.setenv("BLOCKRUN_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_kernels", {})
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["numba.core.dispatcher"].Dispatcher, "compile", broken)
        with pytest.raises(Fault, match=r"b: the compiler failed: .*broken.*`compiled=False`"):
            run(Mine if kind == "mine" else kind)
    assert run(Mine if kind == "mine" else kind).in_python == {}


def test_an_edit_shows_past_a_pyc_file_which_is_left_alone(write, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write("b.py", BLOCK.format(head="from cached_gains import KP", value="KP"))
    neighbour, graph = write("cached_gains.py", "KP = 1"), write("g.yaml", GRAPH)
    first = neighbour.stat()
    pyc = Path(py_compile.compile(str(neighbour)))
    before = pyc.read_bytes()
    for gain in (2, 3):
        write("cached_gains.py", f"KP = {gain}")
        os.utime(neighbour, ns=(first.st_atime_ns, first.st_mtime_ns))
        assert load(graph).run(compiled=False)["b"][0] == gain
    assert ([*tmp_path.rglob("*.pyc")], pyc.read_bytes()) == ([pyc], before)
