"""blockrun as a stranger gets it: from a wheel, on a machine that is not set up like ours."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from manual import ROOT

from blockrun.runtime.files import cache
from blockrun.tools.cli.dispatch import main

PACKAGES = ("__init__.py", "__init__.pyi", "py.typed", "blocks", "drivers", "graphs", "runtime", "tools")
# In the C locale Python turns to UTF-8, unless it is told not to.
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
TINY = "{rate: 10, duration: 1, blocks: {one: {type: constant, value: 1}}, metrics: {last: {final: one}}}"


def succeed(*words, **options):
    done = subprocess.run(words, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def tracked(*paths):
    return succeed("git", "ls-files", *paths, cwd=ROOT).stdout.splitlines()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, as setuptools would pack what an earlier build left behind."""
    copy = tmp_path_factory.mktemp("copy")
    for name in tracked():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    for stray in ("run.html", "my.yaml", "my_blocks.py"):  # a user's own, left in the clone
        (copy / stray).touch()
    succeed(sys.executable, "-c", "from setuptools.build_meta import build_wheel; build_wheel('dist')", cwd=copy)
    return next(copy.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def blockrun(wheel, tmp_path_factory):
    """blockrun(*arguments, **variables) runs the wheel's own files, from an odd folder and in plain ASCII."""
    folder = tmp_path_factory.mktemp("site") / "mes paquets é"
    shutil.unpack_archive(wheel, folder, "zip")

    def blockrun(*arguments, **variables):
        environment = os.environ | ASCII | {"PYTHONPATH": str(folder)} | variables
        return succeed(sys.executable, "-m", "blockrun.tools", *arguments, env=environment)

    (folder / "blockrun/graphs/proof.py").touch()  # shows that this copy is the one in use
    return blockrun


def test_the_wheel_holds_every_file_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"blockrun/{name}" for name in tracked(*PACKAGES)}


def test_a_type_checker_sees_the_interface_in_the_wheel(wheel, write):
    venv.create("env")
    shutil.unpack_archive(wheel, next(Path("env").glob("lib/*/site-packages")), "zip")
    write("pyrightconfig.json", '{"typeCheckingMode": "standard", "venvPath": ".", "venv": "env"}')
    write("mine.py", 'import blockrun\nreveal_type(blockrun.load("a.yaml"))\nblockrun.linalg.dot\nblockrun.lod')
    check = [sys.executable, "-m", "basedpyright", "--outputjson", "mine.py"]
    found = json.loads(subprocess.run(check, capture_output=True).stdout)["generalDiagnostics"]
    assert [each["message"] for each in found if each["severity"] != "warning"] == [
        'Type of "blockrun.load("a.yaml")" is "Graph"',
        '"lod" is not a known attribute of module "blockrun"',
    ]


def test_paths_may_have_spaces_and_accents_in_any_locale(blockrun):
    blockrun("examples", "graphs")
    copied = {path.as_posix() for path in Path("graphs").rglob("*.*")}
    assert copied ^ set(tracked("graphs")) == {"graphs/proof.py", "graphs/__init__.py"}

    graph = (Path("graphs").rename("mes graphes é") / "spring.yaml").rename("mes graphes é/le ressort é.yaml")
    done = blockrun(graph, "--json", "--log", "à lire.mcap", "--plot", "à voir.svg", "--report", "à ouvrir.html")
    assert json.loads(done.stdout)["logs"] == ["à lire.mcap"]
    assert "le ressort é" in Path("à voir.svg").read_text(encoding="utf-8")
    assert "<title>le ressort é" in Path("à ouvrir.html").read_text(encoding="utf-8")
    assert json.loads(blockrun("replay", "à lire.mcap", "--json").stdout)["same"]


def test_a_damaged_cache_mends_itself(blockrun, write):
    graph, folder = write("tiny.yaml", TINY), Path("mon cache é")

    def compiles():
        done = blockrun(graph, "--json", BLOCKRUN_CACHE=str(folder))
        assert json.loads(done.stdout)["metrics"] == {"last": 1}
        return "Compiling" in done.stderr

    assert compiles()
    files = sorted(folder.iterdir())
    assert len(files) >= 3
    for index, file in enumerate(files):
        data = file.read_bytes()
        file.write_bytes([b"", data[: len(data) // 2], data[:40] + data[40:][::-1]][index % 3])
    assert [compiles(), compiles()] == [True, False]


def test_a_home_that_cannot_be_written_costs_time_and_is_named(blockrun, write):
    graph = write("tiny.yaml", TINY)
    home = graph / "home"  # under a file, as permissions do not stop root
    done = blockrun(graph, HOME=str(home), XDG_CACHE_HOME="", BLOCKRUN_CACHE="")
    assert all(part in done.stderr for part in ("Every run will compile", str(home), "BLOCKRUN_CACHE"))


def test_a_user_needs_no_home(write, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "BLOCKRUN_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert main([str(write("tiny.yaml", TINY))]) == 0
    assert "no home folder" in cache.obstacle()
    assert main(["sweep", str(write("tiny.yaml", TINY)), "--seeds", "2", "--workers", "1"]) == 0


def test_nothing_says_to_install_blockrun_from_pypi():
    search = ["git", "grep", "-E", r"pip install [^ ]?blockrun"]
    found = subprocess.run(search, cwd=ROOT, capture_output=True, text=True)
    assert (found.returncode, found.stdout) == (1, "")


@pytest.mark.verify
def test_the_wheel_and_its_requirements_alone_run_the_lift(wheel):
    venv.create("mon env é")
    scripts = Path("mon env é/bin").absolute()
    succeed(sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--no-compile", wheel)
    succeed(scripts / "blockrun", "examples", ".")
    assert json.loads(succeed(scripts / "blockrun", "cbi_lift.yaml", "--json", "--report", "lift.html").stdout)[
        "passed"
    ]
    assert "`pip install cantools`" in succeed(scripts / "blockrun", "check", "cbi_lift.yaml").stdout
    refusal = subprocess.run([scripts / "blockrun", "humanoid_wave.yaml"], capture_output=True, text=True)
    assert (refusal.returncode, '`pip install "mujoco>=4.1,<5"`' in refusal.stderr) == (2, True)
