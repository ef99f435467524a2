"""The library words its messages for Python and prints nothing. The command line rewords them and prints them."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

from blockrun.tools.cli import main
from blockrun.tools.cli.usage import parse
from blockrun.tools.printing import OPTIONS, as_options

ROOT = Path(__file__).parents[2]
LIBRARY = ("runtime", "blocks", "drivers")


@cache
def nodes(folder):
    """Each node of a folder's source, with its file."""
    paths = sorted((ROOT / folder).rglob("*.py"))
    assert paths
    return [(path.relative_to(ROOT), node) for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


@cache
def messages(folder):
    """Each string with its place, other than docstrings and a block's `doc=`."""
    docs = {node.value for _, node in nodes(folder) if isinstance(node, ast.Expr)}
    docs |= {node.value for _, node in nodes(folder) if isinstance(node, ast.keyword) and node.arg == "doc"}
    constants = [(file, node) for file, node in nodes(folder) if isinstance(node, ast.Constant) and node not in docs]
    return [(f"{file}:{node.lineno}", node.value) for file, node in constants if isinstance(node.value, str)]


@pytest.mark.parametrize("folder", LIBRARY)
def test_no_message_names_an_option(folder):
    # A whole command in backticks, such as `blockrun release GRAPH --rig NAME`, is advice to a Python user too.
    texts = [(place, re.sub("`blockrun [^`]*`", "", text)) for place, text in messages(folder)]
    assert [place for place, text in texts if re.search(r"(?<![\w-])--[a-z]", text)] == []


@pytest.mark.parametrize("folder", LIBRARY)
def test_every_argument_in_a_message_has_its_option(folder):
    assert [place for place, text in messages(folder) if re.search(r"`\w+=\w*`", as_options(text))] == []


@pytest.mark.parametrize("folder", LIBRARY)
def test_the_library_prints_nothing_and_asks_nothing(folder):
    terminal = re.compile(r"print|input|(sys\.)?std(out|err|in)\.(buffer\.)?(write|read)\w*")
    calls = [(file, node) for file, node in nodes(folder) if isinstance(node, ast.Call)]
    assert [f"{file}:{node.lineno}" for file, node in calls if terminal.fullmatch(ast.unparse(node.func))] == []


@pytest.mark.parametrize(("argument", "option"), OPTIONS.items())
def test_each_option_is_one_that_a_run_takes(argument, option):
    value = ["x"] if argument.endswith("=`") else []
    assert parse(["g.yaml", option, *value]) != parse(["g.yaml"])


def test_a_message_names_the_argument_in_python_and_the_option_on_the_command_line(write, refused, capsys):
    text = "{rate: 1, blocks: {x: {type: step, at: 1}}, rigs: {a: {}, b: {}}}"
    assert "Name one with `rig=`." in refused(text)[0].message
    assert main([str(write("g.yaml", text))]) == 2
    assert "Name one with --rig." in capsys.readouterr().err
