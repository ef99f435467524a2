"""A user's loop that steps a rig with devices, against emulators that outlive it."""

import signal
import subprocess
import sys
import time
from unittest import mock

import pytest
from in_process import InProcess
from numpy.testing import assert_allclose, assert_array_equal
from one_joint import ARM, eventually, motor

from blockrun import Fault, GraphError, Invalid, load, read_recording
from blockrun.tools.terminal import TerminalOperator

STEPPED = ARM.replace("{type: constant, value: $goal}", "{type: input, initial: 1.2}").replace(
    "{type: mishaps.py:Mishap, in: goal, kind: $mishap, at: $at}", "{type: gain, in: goal, k: $goal}"
)
LIMP = {"rig": "mit", "stop": "release", "gravity": 0, "goal": 1}
QUICK = {"emulate": True, "lock_step": True, "compiled": False}


@pytest.fixture
def path(write):
    return write("arm.yaml", STEPPED)


@pytest.fixture
def emulators(path):
    with InProcess() as emulators:
        emulators.power_up(load(path, **LIMP))
        with emulators.standing_in():
            yield emulators.emulated


def test_it_reads_before_it_enables_keeps_the_limits_and_replays(path, emulators):
    graph = load(path, **LIMP)
    seen = []
    with graph.start(**QUICK, log="run.mcap") as robot:
        assert robot["arm.position"] == pytest.approx([1.2], abs=1e-3)
        assert motor(emulators).drive is None
        robot["goal"] = -50
        for tick in range(40):
            if tick == 30:
                robot.set(goal=-1)
            robot.step()
            seen.append(robot["arm.applied"][0])
        assert motor(emulators).drive
        assert (robot.tick, robot.t) == (40, 0.4)
        with pytest.raises(KeyError, match="read from a device"):
            robot["arm.position"] = 0
        with pytest.raises(GraphError, match="fixed once a device is open"):
            robot.set(max_speed=9)
    assert motor(emulators).drive is None
    assert_allclose([seen[29] - seen[0], seen[39] - seen[29]], [-0.29, 0.1], atol=1e-9)  # at max_speed
    assert_array_equal(robot.result["arm.applied"][:, 0], seen)
    recording = read_recording("run.mcap")
    assert (recording.whole, recording.ticks, recording.replay().same) == (True, 40, True)
    with pytest.raises(Fault, match="has ended"):
        robot.step()


@pytest.mark.parametrize("error", [ZeroDivisionError("oops"), KeyboardInterrupt()], ids=repr)
def test_an_exception_takes_the_stop_and_goes_on(path, emulators, error):
    robot = load(path, **LIMP).start(**QUICK, log="run.mcap")
    robot.step()
    with pytest.raises(type(error)), robot:
        raise error
    assert motor(emulators).drive is None
    faults = [event.text for event in read_recording("run.mcap").events if event.kind == "fault"]
    assert ("oops" in "".join(faults)) == isinstance(error, Exception)


def test_a_command_that_is_not_finite_is_a_fault_after_the_stop(path, emulators):
    with load(path, **LIMP).start(**QUICK) as robot:
        robot.step()
        robot["goal"] = float("nan")
        with pytest.raises(Fault, match="became NaN") as caught:
            robot.step()
        assert motor(emulators).drive is None
    assert caught.value.result.ticks == 1


def test_nothing_is_enabled_without_a_yes(path, serve):
    emulated = serve(load(path, **LIMP))
    graph = load(path, **LIMP, port=emulated.port)
    with mock.patch.object(TerminalOperator, "confirm", return_value=False), pytest.raises(Invalid, match="nothing"):
        graph.start(compiled=False)
    assert motor(emulated).drive is None


def test_a_loop_that_stalls_is_stopped_meanwhile(path, serve):
    emulated = serve(load(path, **LIMP))
    with load(path, **LIMP, port=emulated.port, timeout=0.4).start(compiled=False, yes=True) as robot:
        robot.step()
        time.sleep(0.05)
        robot.step()
        assert robot.tick > 4
        assert motor(emulated).drive
        eventually(lambda: motor(emulated).drive is None)
        with pytest.raises(Fault, match="stalled"):
            robot.step()
    assert robot.result.timing["skipped"] > 30


def test_a_simulation_can_be_stepped_in_real_time_and_only_then_logged(path):
    graph = load(path)
    with pytest.raises(Invalid, match="realtime=True"):
        graph.start(log="run.csv")
    with pytest.raises(Invalid, match="this rig has none"):
        graph.start(emulate=True)
    with graph.start(realtime=True, compiled=False) as run:
        started = time.perf_counter()
        while run.t < 0.1:
            run.step()
        assert time.perf_counter() - started > 0.09


ENDINGS = [
    ("", 0),
    ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
    *(
        pytest.param(*ending, marks=pytest.mark.verify)
        for ending in [
            ("1 / 0", 1),
            ("os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM),
            ("ctypes.PyDLL(None).sleep(30)", -signal.SIGKILL),
            ("while not robot.result: pass", 0),
        ]
    ),
]


@pytest.mark.parametrize(("ending", "status"), ENDINGS)
def test_a_program_that_never_closes_leaves_the_joints_stopped(path, serve, ending, status):
    emulated = serve(load(path, **LIMP))
    program = f"""if True:
        import ctypes, os, signal, blockrun
        graph = blockrun.load("arm.yaml", **{LIMP}, port={emulated.port!r})
        robot = graph.start(compiled=False, yes=True, log="run.mcap")
        for _ in range(5):
            robot.step()
        {ending}"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, "goes limp" in done.stderr, "NOT" in done.stderr) == (status, True, False)
    assert motor(emulated).drive is None
    assert read_recording("run.mcap").ticks >= 5
