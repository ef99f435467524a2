import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from blockrun.runtime import Fault, load
from blockrun.runtime.usercode import importing
from blockrun.tools.cli.dispatch import main
from blockrun.tools.sweep import SweepInterrupted, identity, journal, runner, sweep, workers

FILES = {
    "graph.yaml": """
        rate: 10 Hz
        duration: 1 s
        params: {k: 1, std: 1, data: data.csv}
        blocks:
          noise: {type: noise, std: $std}
          table: {type: csv_source, file: $data, columns: [a]}
          total: {type: sum, signs: "++", in: [noise, table]}
          part: {type: part.yaml, in: total, k: $k}
        log: [part]
        metrics: {last: {final: part}}
    """,
    "part.yaml": """
        inputs: [u]
        outputs: {y: own}
        params: {k: 1}
        blocks: {own: {type: "own.py:Own", in: u, k: $k}}
    """,
    "own.py": """
        from blockrun.runtime import Block, Input, Output, Param
        from resume_helper import OFFSET

        class Own(Block):
            u, y, k = Input(), Output(), Param()

            def setup(self):
                self.offset = OFFSET + 1.0

            def output(self):
                self.y = self.k * self.u + self.offset
    """,
    "resume_helper.py": "OFFSET = 1",
    "data.csv": "a\n1\n",
    "other.csv": "a\n1\n",
}
OVER = {"k": [1, 2], "data": ["data.csv", "other.csv"]}


@pytest.fixture(autouse=True)
def project(write, tmp_path, monkeypatch):
    for name, text in FILES.items():
        write(name, text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "SLICE", 0)  # so that a sweep can be stopped after any run


def swept(stop_at=None, during=lambda done: None, params=None, **arguments):
    def report(what, done, total):
        if what == "Running":
            during(done)
            if done == stop_at:
                raise KeyboardInterrupt

    arguments = {"over": OVER, "seeds": 2, "workers": 1, "report": report} | arguments
    try:
        return sweep(load("graph.yaml", **params or {}), **arguments)
    except SweepInterrupted as stop:
        return stop.result


def test_a_sweep_goes_on_where_it_stopped(capsys):
    def measure(run):
        print("ran")
        return {"first": run["part"][0, 0], "none": None, "huge": np.inf}

    whole, first = swept(measure=measure), swept(3, measure=measure)
    assert swept(5, measure=measure).resumed == 3
    capsys.readouterr()
    result = swept(measure=measure)
    out, err = capsys.readouterr()
    assert (result.resumed, out.count("ran"), "with 5 of 8 runs done" in err) == (
        5,
        3 + 1,
        True,
    )  # and 1 as a check
    np.testing.assert_equal(dict(result), dict(whole))
    assert (first.journal.exists(), swept(measure=measure).resumed) == (False, 0)


@pytest.mark.parametrize("name", FILES)
def test_an_edited_file_starts_afresh(name):
    swept(7)
    Path(name).write_text(Path(name).read_text().replace("1", "2"))
    assert swept().resumed == 0


@pytest.mark.parametrize(
    "change",
    [
        {"params": {"std": 2}},
        {"over": OVER | {"k": [1, 3]}},
        {"seeds": 3},
        {"seed": 1},
        {"duration": 2},
        {"measure": lambda run: {}},
        {"afresh": True},
    ],
)
def test_other_settings_start_afresh(change):
    swept(3)
    assert swept(**change).resumed == 0


def test_another_blockrun_starts_afresh(monkeypatch):
    swept(3)
    monkeypatch.setattr(identity, "RELEASE", "another")
    assert swept().resumed == 0


def test_a_measure_is_known_by_its_code_and_all_that_it_uses():
    def measure(scale="2", body="x", bias=0):
        text = f"""
class Scaler:
    by = {scale}
    @staticmethod
    def apply(x): return Scaler.by * {body}
measure = lambda run: dict(top=Scaler.apply(run["part"].max()) + bias[0])"""
        exec(text, namespace := {"__name__": "__main__", "bias": np.array([bias])})
        return namespace["measure"]

    swept(3, measure=measure())
    measures = [measure(scale="3"), measure(body="-x"), measure(bias=1), measure()]
    assert [swept(measure=each).resumed for each in measures] == [0, 0, 0, 3]


def test_a_module_that_the_program_imported_itself_counts(write, tmp_path, monkeypatch):
    write(
        "own.py",
        FILES["own.py"].replace("from resume_helper import OFFSET", "import early").replace("OFF", "early.OFF"),
    )
    write("early.py", "OFFSET = 1")
    monkeypatch.syspath_prepend(tmp_path)
    early = __import__("early")
    swept(3)
    early.OFFSET = 2
    assert swept().resumed == 0
    early.OFFSET = 1
    assert swept().resumed == 3


def test_a_file_edited_midway_ends_the_sweep_and_mixes_no_runs(write, monkeypatch):
    monkeypatch.setattr(runner, "MOST_HELD", 1)  # so that each file is read again for its runs
    with pytest.raises(Fault, match=r"other\.csv changed during the sweep") as caught:
        swept(during=lambda done: done == 2 and write("other.csv", "a\n100\n"))
    assert caught.value.result.done.sum(axis=-1).tolist() == [[2, 0], [2, 0]]  # none that read other.csv
    write("other.csv", FILES["other.csv"])
    result = swept()
    assert (result.resumed, result["last"].tolist()) == (4, swept()["last"].tolist())


def test_a_file_that_is_saved_unchanged_midway_does_no_harm(write):
    assert swept(during=lambda done: write("other.csv", FILES["other.csv"])).done.all()


CALIBRATED = """
    import os
    import numpy as np
    from blockrun.runtime import Block, Output, Param

    def read(k):
        return float(np.loadtxt("k.txt")) if k == 2 else 0.0

    IMPORT = {import}

    class Own(Block):
        y, k = Output(), Param()

        def setup(self):
            self.set_up = {setup}

        def reset(self):
            self.was_reset = {reset}

        def output(self):
            self.y = IMPORT + self.set_up + self.was_reset
"""
SOURCES = {
    "import": ("import", "read(2)"),
    "setup": ("setup", "read(self.k)"),
    "reset": ("reset", "read(self.k)"),
    "measure": ("", ""),
    "environment at import": ("import", "float(os.environ['K'])"),
    "environment in a run": ("reset", "float(os.environ['K'])"),
}


@pytest.fixture
def calibrated(write, monkeypatch):
    """calibrated(source, k) makes a block or the measure take k from there, and gives the sweep's arguments."""
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")

    def calibrated(source, k):
        parts = {"import": "0", "setup": "0", "reset": "0"} | dict([SOURCES[source]])
        write("own.py", CALIBRATED.format_map(parts))
        write("graph.yaml", "{rate: 1, duration: 1, params: {k: 1}, blocks: {b: {type: 'own.py:Own', k: $k}}}")
        write("k.txt", str(k))
        monkeypatch.setenv("K", str(k if "environment" in source else 0))
        importing._execute.cache_clear()  # as in a new process

        def measure(run):
            return {"k": float(Path("k.txt").read_text()) if source == "measure" else run["b"][0]}

        return {"over": {"k": [1, 2]}, "seeds": 3, "measure": measure}

    return calibrated


@pytest.mark.parametrize("source", SOURCES)
def test_a_calibration_that_code_finds_by_itself_counts(calibrated, source):
    swept(4, **calibrated(source, 1))
    assert swept(5, **calibrated(source, 1)).resumed == 4
    result = swept(**calibrated(source, 2))
    assert (result.resumed, result["k"][1].tolist()) == (0, [2, 2, 2])


def test_a_calibration_that_changes_midway_ends_the_sweep(calibrated, write):
    with pytest.raises(Fault, match=r"k\.txt changed during the sweep"):
        swept(during=lambda done: done == 4 and write("k.txt", "20"), **calibrated("reset", 1))


def test_a_file_that_the_measure_writes_is_no_input():
    def measure(run):
        np.save("scratch.npy", run["part"])
        return {"top": np.load("scratch.npy").max()}

    swept(3, measure=measure)
    assert swept(measure=measure).resumed == 3


def test_a_damaged_journal_loses_only_the_damaged_runs():
    path = swept(4).journal
    lines = path.read_bytes().split(b"\n")
    lines[2] = lines[2].replace(b"last", b"lost")
    path.write_bytes(b"\n".join(lines)[:-9])
    assert swept(5).resumed == 2
    result = swept()
    assert (result.resumed, result["last"].tolist()) == (5, swept()["last"].tolist())


def test_two_like_sweeps_at_once():
    inner = []
    outer = swept(6, during=lambda done: done == 2 and inner.append(swept()))
    last = swept()
    assert (inner[0].resumed, outer.done.sum(), last.resumed) == (2, 6, 4)
    assert inner[0]["last"].tolist() == last["last"].tolist() == swept()["last"].tolist()


def test_a_sweep_that_can_keep_no_journal_says_so_and_runs(monkeypatch, capsys):
    lock = threading.Lock()
    assert swept(measure=lambda run: {"locked": lock.locked()}).passed
    monkeypatch.setenv("BLOCKRUN_CACHE", "data.csv")
    assert swept().passed
    assert capsys.readouterr().err.count("cannot be resumed") == 2


def test_forgotten_journals_are_removed(monkeypatch):
    monkeypatch.setenv("BLOCKRUN_CACHE", "cache")
    paths = [swept(1, seed=seed).journal for seed in range(3)]
    for path, days in zip(paths, (31, 2, 1), strict=True):
        os.utime(path, (time.time() - days * 86400,) * 2)
    swept(seed=9)
    assert [path.exists() for path in paths] == [False, True, True]
    monkeypatch.setattr(journal, "MOST_KEPT", 1)
    swept(seed=9)
    assert [path.exists() for path in paths] == [False, False, True]


def test_a_killed_command_resumes(write, capfd):
    stall = """
            def reset(self):
                import os, time
                time.sleep(0.11 * (self.k == 2 and "STALL" in os.environ))  # each outlasts a slice, and is saved
                if self.k == 3 and "STALL" in os.environ:
                    open("stalled", "w").close()
                    time.sleep(600)
    """
    write("own.py", FILES["own.py"] + stall)
    line = ["sweep", "graph.yaml", "--over", "k=1,2,3,4", "--seeds", "2", "--workers", "1", "--json", "-o"]
    with subprocess.Popen(
        [sys.executable, "-m", "blockrun.tools", *line, "a.csv"], env=os.environ | {"STALL": "1"}
    ) as job:
        while job.poll() is None and not Path("stalled").exists():
            time.sleep(0.01)
        job.send_signal(signal.SIGKILL)
    for name, resumed in (("a.csv", 4), ("b.csv", 0)):
        assert main([*line, name]) == 0
        assert json.loads(capfd.readouterr().out)["resumed"] == resumed
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
