import gc
import os
import tempfile
import textwrap

import pytest

from blockrun.runtime import GraphError, load


def pytest_configure(config):
    """Compile into a cache of the tests' own, shared by the workers and by the commands they start."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if "BLOCKRUN_CACHE" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="blockrun-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["BLOCKRUN_CACHE"] = folder.name


def pytest_collection_finish():
    """Spare every garbage collection from going over the thousands of collected tests."""
    gc.freeze()


@pytest.fixture
def write(tmp_path):
    """write(name, text) saves dedented text, whose first line is line 1, and returns its path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def graph(write):
    """graph(text, **params) loads the text as graph.yaml."""
    return lambda text, **params: load(write("graph.yaml", text), **params)


@pytest.fixture
def refused(graph):
    """refused(text, **params) gives the problems that loading the text reports."""

    def refused(text, **params):
        with pytest.raises(GraphError) as caught:
            graph(text, **params)
        return caught.value.problems

    return refused
