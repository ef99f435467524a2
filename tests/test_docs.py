import re
import shlex
import shutil
from pathlib import Path

import pytest

from blockrun.tools.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fenced(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "graphs", tmp_path / "graphs")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["docs/tutorial.md", "docs/learn-a-controller.md"])
def test_the_commands_end_as_the_page_says(page, write):
    for text in fenced(page, "yaml"):
        if text.startswith("# "):
            write(text.splitlines()[0][2:], text)
    lines = "".join(fenced(page, "sh")).replace("\\\n", "").splitlines()
    assert lines
    for line in lines:
        program, *arguments = shlex.split(line, comments=True)
        assert (program, main(arguments)) == ("blockrun", int("exit status 1" in line)), line


def test_the_python_page_runs():
    examples = fenced("docs/python.md", "python")
    assert all("assert" in example for example in examples)
    for example in examples:
        exec(example, {})


def test_the_blocks_shown_are_real(graph, write):
    spring, linear, pendulum = fenced("docs/writing-a-block.md", "python")
    assert spring == (ROOT / "graphs/my_blocks.py").read_text()
    write("linear.py", linear)
    text = "{rate: 1, blocks: {u: {type: step, at: 0}, x: {type: 'linear.py:Linear', in: u, A: 0.5, B: 1}}}"
    result = graph(text).run(4)
    assert (result["x"].ravel().tolist(), result.in_python) == ([0, 1, 1.5, 1.75], {})
    write("swing.py", pendulum)
    text = "{rate: 100, blocks: {u: {type: step, at: 0}, p: {type: 'swing.py:Pendulum', in: u, mass: 100, length: 1}}}"
    result = graph(text).run(2)
    assert (result["p.x.angle"].max(), result.in_python) == (pytest.approx(2 / 981, rel=1e-3), {})


def test_the_readmes_graph_passes(graph):
    assert graph(fenced("README.md", "yaml")[0]).run().passed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
