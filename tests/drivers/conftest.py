import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from one_joint import ARM, MISHAPS

from blockrun.drivers.buses.guardian_state import guarding
from blockrun.drivers.emulators.bench import Bench
from blockrun.drivers.stop.guardian import let_go


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """A run on devices leaves its recording in the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve():
    """serve(graph, *faults) runs the emulators of a loaded rig in a thread, on the wall clock, and gives the Bench.

    `bench.port` is the name to give as the rig's port, if it has only one.
    """
    with ExitStack() as stack:

        def serve(graph, *faults):
            bench, done = stack.enter_context(Bench(graph.plan, inject=faults)), threading.Event()
            bench.port = next(iter(bench.ports().values())).name
            bench.power_up(time.perf_counter())
            thread = threading.Thread(target=bench.serve, args=(done.is_set,))
            thread.start()
            stack.callback(thread.join)
            stack.callback(done.set)
            stack.callback(lambda: [let_go(board) for board in guarding(bench.ports().values())])
            return bench

        yield serve


@pytest.fixture
def arm(write):
    """The path of the graph in rigs.py."""
    write("mishaps.py", MISHAPS)
    return write("arm.yaml", ARM)


@pytest.fixture
def acme(arm, write):
    """The same graph, with the manual's own driver in the rig `mit`."""
    page = (Path(__file__).parents[2] / "docs/writing-a-driver.md").read_text(encoding="utf-8")
    write("acme.py", page.split("```python")[1].split("```")[0])
    return write(arm.name, ARM.replace("type: mit", "type: acme.py:Acme"))
