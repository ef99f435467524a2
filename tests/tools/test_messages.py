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
CALLED_FROM_PYTHON = (*LIBRARY, "tools/identify", "tools/linearize", "tools/sweep", "tools/tune", "tools/train.py")
COMMAND_LINE_ONLY = (ROOT / "tools/identify/dataset.py", ROOT / "tools/identify/sources.py")


@cache
def read(folder):
    """A folder's strings, other than docstrings and a block's `doc=`, and the names it calls, each with its place."""
    messages, calls = [], []
    paths = [ROOT / folder] if folder.endswith(".py") else (ROOT / folder).rglob("*.py")
    for path in set(paths).difference(COMMAND_LINE_ONLY):
        file, docs = path.relative_to(ROOT), set()
        for node in ast.walk(ast.parse(path.read_bytes())):  # a parent comes before its children
            match node:
                case ast.Expr() | ast.keyword(arg="doc"):
                    docs.add(node.value)
                case ast.Constant(value=str()) if node not in docs:
                    messages.append((f"{file}:{node.lineno}", node.value))
                case ast.Call(func=ast.Name(id=name) | ast.Attribute(value=ast.Attribute(attr=name), attr="write")):
                    calls.append((f"{file}:{node.lineno}", name))
    assert messages
    return messages, calls


@pytest.mark.parametrize("folder", CALLED_FROM_PYTHON)
def test_no_message_names_an_option(folder):
    # A whole command in backticks, such as `blockrun release GRAPH --rig NAME`, is advice to a Python user too.
    texts = [(place, re.sub("`blockrun [^`]*`", "", text)) for place, text in read(folder)[0]]
    assert [place for place, text in texts if re.search(r"(?<![\w-])--[a-z]", text)] == []


@pytest.mark.parametrize("folder", CALLED_FROM_PYTHON)
def test_every_argument_in_a_message_has_its_option(folder):
    assert [place for place, text in read(folder)[0] if re.search(r"`\w+=\w*`", as_options(text))] == []


@pytest.mark.parametrize("folder", LIBRARY)
def test_the_library_prints_nothing_and_asks_nothing(folder):
    assert [place for place, name in read(folder)[1] if name in ("print", "input", "stdout", "stderr")] == []


def test_each_option_is_one_that_a_command_takes(capsys):
    for command in ("run", "identify", "linearize", "tune"):
        with pytest.raises(SystemExit):
            parse([command, "--help"])
    taken = set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    assert {option.strip("`").split()[0] for option in OPTIONS.values()} - taken == set()


def test_a_message_names_the_argument_in_python_and_the_option_on_the_command_line(write, refused, capsys):
    text = "{rate: 1, blocks: {x: {type: step, at: 1}}, rigs: {a: {}, b: {}}}"
    assert "Name one with `rig=`." in refused(text)[0].message
    assert main([str(write("g.yaml", text))]) == 2
    assert "Name one with --rig." in capsys.readouterr().err
