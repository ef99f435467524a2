import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from one_joint import ARM, MISHAPS

from blockrun.drivers.buses.guardian_state import guardians_of
from blockrun.drivers.emulators.emulated_rig import EmulatedRig
from blockrun.drivers.stop.guardian import release_hold


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """A run on devices leaves its recording in the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve():
    """serve(graph, *faults) runs a loaded rig's emulators in a thread, on the wall clock, and returns them.

    `emulated.port` is the name to give as the rig's port, if it has only one.
    """
    with ExitStack() as stack:

        def serve(graph, *faults):
            emulated, done = stack.enter_context(EmulatedRig(graph.plan, inject=faults)), threading.Event()
            emulated.port = next(iter(emulated.ports().values())).name
            emulated.power_up(time.perf_counter())
            thread = threading.Thread(target=emulated.serve, args=(done.is_set,))
            thread.start()
            stack.callback(thread.join)
            stack.callback(done.set)
            stack.callback(lambda: [release_hold(state) for state in guardians_of(emulated.ports().values())])
            return emulated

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
