import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from blockrun.tools.cli import main

ROOT = Path(__file__).parents[2]
BLOCKRUN = [sys.executable, "-m", "blockrun.tools"]
LAG = """
    version: 1
    description: "[bold]A lag[/bold] $x^$"
    rate: 500 Hz
    duration: 2 s
    params: {alpha: 0.1}
    blocks:
      ref:  {type: step, at: 0.1 s}
      err:  {type: sum, signs: "+-", in: [ref, held]}
      move: {type: gain, k: $alpha, in: err}
      next: {type: sum, signs: "++", in: [move, held]}
      held: {type: delay, initial: 0, in: next}
    log: [held, err]
    metrics:
      peak: {peak: held, below: 1.05}
"""


@pytest.fixture
def run(write, capsys, tmp_path, monkeypatch):
    """run(*arguments) gives the status and both outputs, in a folder that holds lag.yaml."""
    write("lag.yaml", LAG)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_the_summary_shows_metrics_plots_and_speed(run):
    status, out, _ = run("lag.yaml")
    assert status == 0
    for part in ("[bold]A lag[/bold]", "ok", "must be below 1.05", "▁", "█", "1,000 ticks (2 s)", "real time"):
        assert part in out


def test_a_broken_bound_gives_status_1(run):
    status, out, _ = run("lag.yaml", "--set", "alpha=1.5", "--json", "--duration", "500ms")
    report = json.loads(out)
    assert (status, report["ticks"], report["metrics"], report["passed"]) == (1, 250, {"peak": 1.5}, False)
    assert "BROKEN" in run("lag.yaml", "--set", "alpha=1.5")[1]


@pytest.mark.parametrize("mode", [(), ("--no-compile",)])
def test_a_fault_gives_status_3_and_keeps_the_log_and_plot(run, mode):
    status, _, err = run("lag.yaml", "--set", "alpha=1e100", "--log", "out.csv", "--plot", "out.png", *mode)
    assert status == 3
    assert "lag.yaml:9:3: move.y became -inf at tick 53" in err
    assert len(np.loadtxt("out.csv", delimiter=",", skiprows=1)) == 53
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["missing.yaml"], "cannot read missing.yaml"),
        (["chek", "lag.yaml"], "Did you mean check?"),
        (["lag.yaml", "--set", "alpa=1"], "Did you mean alpha?"),
        (["lag.yaml", "--set", "alpha"], "NAME=VALUE"),
        (["lag.yaml", "--set", "alpha=0,2"], "--set alpha: move.k: expected a number"),
        (["lag.yaml", "--set", "alpha=[1"], "--set alpha"),
        (["lag.yaml", "--duration", "3 m"], "--duration"),
        (["lag.yaml", "--duration", ""], "--duration"),
        (["lag.yaml", "--seed", "x"], "--seed"),
        (["lag.yaml", "--rig", "can"], "no rig 'can'"),
        (["lag.yaml", "--plot", "out.gif2"], ".png or"),
        (["lag.yaml", "--plot", "nowhere/out.png"], "cannot write nowhere"),
        (["draw", "lag.yaml", "-o", "lag.yaml"], "cannot tell a format"),
        (["blocks", "kalmann"], "Did you mean kalman?"),
        (["examples", "lag.yaml"], "cannot write"),
    ],
)
def test_bad_input_gives_status_2_and_overwrites_nothing(run, write, arguments, expected):
    kept = write("kept.csv", "precious")
    status, out, err = run(*arguments, *(["--log", "kept.csv"] if arguments[0] == "lag.yaml" else []))
    assert (status, out, kept.read_text()) == (2, "", "precious")
    assert expected in err


def test_a_log_never_replaces_a_file_that_the_graph_reads(run, write):
    data = write("data.csv", "t,u\n0,1\n")
    write("reads.yaml", "{rate: 1, duration: 1, blocks: {u: {type: csv_source, file: data.csv}}}")
    assert run("reads.yaml", "--log", "./data.csv")[0] == 2
    assert data.read_text() == "t,u\n0,1\n"


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<svg"), ("a.pdf", b"%PDF")])
def test_plots_and_diagrams_take_their_format_from_the_name(run, name, start):
    for arguments in (["lag.yaml", "--plot"], ["draw", "lag.yaml", "-o"]):
        assert run(*arguments, name)[0] == 0
        assert start in Path(name).read_bytes()[:300]
        Path(name).unlink()


def test_json_is_alone_on_standard_output_and_names_the_python_blocks(run, write):
    write(
        "talk.py",
        "from blockrun.runtime import Block\nclass Talk(Block):\n    def write(self): print('hello', flush=True)\n",
    )
    write("talk.yaml", "{rate: 1, duration: 1, blocks: {talker: {type: 'talk.py:Talk'}}}")
    _, out, err = run("talk.yaml", "--json")
    assert list(json.loads(out)["in_python"]) == ["talker"]
    assert "hello" in err
    assert "talker ran as Python" in run("talk.yaml")[1]


def test_check_covers_every_rig(run, write):
    assert run("check", "lag.yaml")[:2] == (0, "lag.yaml: ok. 5 blocks at 500 Hz for 2 s, 1 metric.\n")
    write("rigs.yaml", LAG + "    rigs: {sim: {}, bench: {blocks: {motor: {type: gian}}}}")
    assert run("check", "rigs.yaml", "--rig", "sim")[0] == 0
    assert "Did you mean gain?" in run("check", "rigs.yaml")[2]


def test_examples_copies_graphs_that_work_and_spares_an_edited_one(run):
    assert "cbi_lift.yaml" in run("examples")[1]
    assert run("examples", "my graphs é")[0] == run("check", "my graphs é/spring.yaml")[0] == 0
    Path("my graphs é/spring.yaml").write_text("mine")
    assert run("examples", "my graphs é")[0] == 2
    assert Path("my graphs é/spring.yaml").read_text() == "mine"


def test_the_block_reference_is_current(run):
    assert run("blocks", "--markdown")[1] == (ROOT / "docs/blocks.md").read_text(encoding="utf-8")
    assert "process_noise" in run("blocks", "kalman")[1]
    assert "hardening" in run("blocks", f"{ROOT}/graphs/my_blocks.py:Spring")[1]


def test_help_imports_nothing_heavy():
    code = "import sys\nfrom blockrun.tools.cli import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--set NAME=VALUE" in out
    assert not {"numpy", "rich", "yaml"} & set(out.split())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_forever_with_a_whole_log(run, tmp_path, stop):
    log = tmp_path / "log.csv"
    arguments = [*BLOCKRUN, "lag.yaml", "--duration", "forever", "--log", log, "--json"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  (a background job inherits it ignored)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, preexec_fn=restore) as process:
        while process.poll() is None and not (log.exists() and log.stat().st_size > 10_000):
            time.sleep(0.005)
        process.send_signal(stop)
        report = json.loads(process.stdout.read())
    assert process.returncode == 128 + stop
    assert log.read_bytes().count(b"\n") == report["ticks"] + 1


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX shell")
def test_closed_standard_streams_do_not_stop_a_run(run, write):
    write(
        "own.py",
        """
        import os
        from blockrun import Block, Output

        class Loud(Block):
            y = Output()

            def output(self):
                self.y = os.write(1, b"out") + os.write(2, b"err")
        """,
    )
    write("loud.yaml", "rate: 10\nduration: 0.2\nblocks: {loud: {type: 'own.py:Loud'}}\nlog: [loud]")
    command = [*BLOCKRUN, "loud.yaml", "--no-compile", "--log", "log.csv"]
    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command]).returncode == 0
    assert np.loadtxt("log.csv", delimiter=",", skiprows=1).tolist() == [[0, 6], [0.1, 6]]


def test_two_first_runs_can_share_a_cache(run, tmp_path, monkeypatch):
    monkeypatch.setenv("BLOCKRUN_CACHE", str(tmp_path / "cache"))
    both = [subprocess.Popen([*BLOCKRUN, "lag.yaml", "--json"], stdout=subprocess.PIPE) for _ in range(2)]
    peaks = [json.loads(process.communicate()[0])["metrics"]["peak"] for process in both]
    assert peaks == [pytest.approx(1)] * 2
    assert subprocess.run([*BLOCKRUN, "lag.yaml"], capture_output=True, check=True).stderr == b""


def test_a_plain_run_imports_no_view(run):
    code = "import sys\nfrom blockrun.tools.cli import main\nmain(['lag.yaml', '--no-compile'])\nprint(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    views = {f"blockrun.tools.{name}" for name in ("diagram", "live", "page", "plot", "profile")}
    assert not {"tornado", "bokeh", "matplotlib", *views} & set(out.split())


def test_a_runs_report_imports_nothing_of_the_sweep(run):
    words = ["lag.yaml", "--no-compile", "--duration", "10ms", "--report", "out.html"]
    code = f"import sys\nfrom blockrun.tools.cli import main\nmain({words})\nprint(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"blockrun.tools.page", "blockrun.tools.sweep", "loky"} & set(out.split()) == {"blockrun.tools.page"}


def test_a_params_file_reaches_check_and_replay_and_is_not_replaced(run, write):
    write("bad.yaml", "params: {alhpa: 1}")
    status, _, err = run("check", "lag.yaml", "--params", "bad.yaml")
    assert (status, "Did you mean alpha?" in err) == (2, True)
    write("saved.yaml", "params: {alpha: 0.2}")
    assert run("lag.yaml", "--no-compile", "--duration", "0.2", "--log", "lag.mcap")[0] == 0
    assert run("replay", "lag.mcap", "--params", "saved.yaml")[0] == 1
    status, _, err = run("linearize", "lag.yaml", "--params", "saved.yaml", "--input", "ref", "-o", "saved.yaml")
    assert (status, err.startswith("-o: ")) == (2, True)
    assert "alpha: 0.2" in Path("saved.yaml").read_text()
