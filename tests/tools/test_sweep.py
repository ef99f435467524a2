import csv
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import loky
import numpy as np
import pytest

from blockrun.runtime import Fault, GraphError, Invalid, load
from blockrun.tools.cli.dispatch import main
from blockrun.tools.cli.figures.sweep import draw
from blockrun.tools.cli.over import read_over
from blockrun.tools.sweep import SweepInterrupted, sweep, workers

NOISY = """
    rate: 100 Hz
    duration: 1 s
    seed: 5
    params: {std: 1, mean: 0, most: 100, limit: 50, note: none}
    blocks:
      noise: {type: noise, std: $std, mean: $mean}
      guard: {type: trip, in: noise, min: -100, max: $most}
    log: [noise]
    metrics:
      peak: {peak: noise, below: $limit}
      last: {final: noise}
"""
OWN = """
    rate: 10 Hz
    duration: 1 s
    params: {k: 1}
    blocks: {own: {type: "own.py:Own", k: $k}}
    metrics: {last: {final: own}}
"""
BLOCK = """
    import os, pathlib, time
    from blockrun.runtime import Block, Output, Param

    class Own(Block):
        y = Output()
        k = Param()

        def setup(self):
            self.seen = []

        def output(self):
            self.seen.append(self.t)
            self.y = self.k * len(self.seen)
            if self.k == -1:
                os._exit(1)
            if self.k == -2 and self.t > 9:
                time.sleep(0.01)
            if self.k == -2 and self.t > 13:
                pathlib.Path("endless").touch()
            if self.k == -3:
                print("hello")
"""


@pytest.fixture
def noisy(graph):
    return graph(NOISY)


@pytest.fixture
def run(write, capfd, tmp_path, monkeypatch):
    """run(line) gives the status and both outputs of `blockrun sweep line`."""
    for name, text in {"noisy.yaml": NOISY, "own.yaml": OWN, "own.py": BLOCK}.items():
        write(name, text)
    monkeypatch.chdir(tmp_path)
    return lambda line, *more: (main(["sweep", *line.split(), *more]), *capfd.readouterr())


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("count", [1, 3])
def test_each_run_equals_a_run_by_itself(noisy, count):
    stds, means = np.array([0.5, 2]), [0, 1, 2]
    over = {"std": stds, "mean": means}
    result = sweep(noisy, over, seeds=4, workers=count, measure=lambda run: {"first": run["noise"][0]})
    assert (result.shape, list(result), result.workers) == ((2, 3, 4), ["peak", "last", "first"], count)
    for i, j, repeat in np.ndindex(result.shape):
        alone = noisy.with_params(std=stds[i], mean=means[j]).run(seed=5 + repeat)
        assert {name: result[name][i, j, repeat] for name in result} == alone.metrics | {"first": alone["noise"][0]}


def test_statistics_match_the_distribution(noisy):
    result = sweep(noisy, {"std": [0, 2], "mean": [0.1]}, seeds=1000, duration="10 ms", workers=1)
    assert (result.mean("last")[0, 0], result.std("last")[0, 0], result.passed) == (0.1, 0, True)
    assert result.mean("last")[1, 0] == pytest.approx(0.1, abs=4 * 2 / 1000**0.5)
    assert result.std("last")[1, 0] == pytest.approx(2, rel=4 / 2000**0.5)
    assert result.std("last")[1, 0] == pytest.approx(np.std(result["last"][1, 0], ddof=1), rel=1e-12)


def test_failed_and_broken_runs_are_counted(noisy):
    draws = sweep(noisy, seeds=40, duration=0.01, workers=1)["last"]
    result = sweep(noisy.with_params(limit=1), {"most": [-50, 0, 50]}, seeds=40, duration=0.01, workers=1)
    assert result.failures.tolist() == [40, sum(draws > 0), 0]
    assert result.count("last").tolist() == [0, sum(draws <= 0), 40]
    assert result.broken.sum(axis=-1).tolist() == [0, sum(draws <= -1), sum(abs(draws) >= 1)]
    assert result.mean("last") == pytest.approx([np.nan, draws[draws <= 0].mean(), draws.mean()], nan_ok=True)
    assert "above its max of -50" in result.faults[0, 39]


def test_a_bad_combination_is_found_before_any_run(graph):
    text = "{rate: 1, duration: 1, params: {a: 0, b: 9}, blocks: {c: {type: constant, value: 1},"
    clipped, seen = graph(text + " s: {type: saturation, in: c, min: $a, max: $b}}}"), []
    with pytest.raises(GraphError, match=r"at a=5, b=2"):
        sweep(clipped, {"a": [0, 5], "b": [9, 2]}, workers=1, measure=seen.append)
    assert not seen


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"over": {"std": "12"}}, "expected a list"),
        ({"over": {"std": []}}, "no values"),
        ({"over": {"std": range(10**15)}}, "more than 100,000 points"),
        ({"measure": lambda run: {"peak": 1}}, "one of the graph's metrics"),
        ({"measure": lambda run: {"all": run["noise"]}}, "one number"),
    ],
)
def test_python_mistakes_are_named(noisy, arguments, expected):
    with pytest.raises(Invalid, match=expected):
        sweep(noisy, **arguments)


def test_long_work_moves_to_workers_and_loses_no_run(noisy, monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 2)

    def measure(run):
        workers.SLICE = workers.WORTH_SHARING = 0  # from now on, whatever is left looks long
        return {"process": os.getpid()}

    for name in ("SLICE", "WORTH_SHARING"):
        monkeypatch.setattr(workers, name, 1e9)
    result = sweep(noisy, seeds=30, measure=measure)
    assert (result["process"] == os.getpid()).tolist() == [True] + [False] * 29
    assert result["peak"].tolist() == sweep(noisy, seeds=30, workers=1)["peak"].tolist()


def test_a_measure_that_cannot_be_sent_runs_here(noisy):
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="one core"):
        result = sweep(noisy, seeds=2, workers=2, measure=lambda run: {"locked": lock.locked()})
    assert (result["locked"].tolist(), result.workers) == ([0, 0], 1)


def test_ctrl_c_in_python_keeps_the_finished_runs(noisy, monkeypatch):
    monkeypatch.setattr(workers, "SLICE", 0)  # a report after each run

    def report(what, done, total):
        if (what, done) == ("Running", 3):
            raise KeyboardInterrupt

    with pytest.raises(SweepInterrupted) as caught:
        sweep(noisy, seeds=5, workers=1, report=report)
    assert caught.value.result.done.tolist() == [True] * 3 + [False] * 2
    assert (caught.value.result.count("peak"), caught.value.result.passed) == (3, False)


def test_a_script_needs_no_guard_and_may_define_blocks(write):
    script = """
        from blockrun.runtime import IDENTITY, Block, Builder, Output, Param
        from blockrun.tools.sweep import sweep

        class Trace(Block):
            y = Output()
            k = Param("n")
            A = Param("n", "n", default=IDENTITY)

            def output(self):
                self.y = self.k[0] * self.A.shape[0] * self.A[0, 0]

        builder = Builder(rate=1, duration=1, params={"k": [0]})
        builder.add("trace", Trace, k="$k")
        builder.metric("y", final="trace")
        result = sweep(builder.build(), {"k": [[1, 0], [2, 0]]}, workers=2)
        print(result.mean("y").tolist(), result.workers)
    """
    done = subprocess.run([sys.executable, write("script.py", script)], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[2.0, 4.0] 2\n", "")


def test_a_python_block_starts_afresh_for_any_number_of_workers(run):
    for count in (1, 2):
        status, out, _ = run(f"own.yaml --over k=2,-3 --seeds 3 --workers {count} -o {count}.csv --json")
        assert (status, list(json.loads(out)["in_python"])) == (0, ["own"])
    assert Path("1.csv").read_bytes() == Path("2.csv").read_bytes()
    assert [float(row["last"]) for row in rows("2.csv")] == [20] * 3 + [-30] * 3


def test_a_worker_that_dies_is_a_fault(run):
    with pytest.raises(Fault, match="worker process died") as caught:
        sweep(load("own.yaml"), {"k": [1, -1]}, workers=2)
    assert not caught.value.result.done[1, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0, 0.01,1e-3", [0, 0.01, 0.001]),
        ("1s,2 ms", ["1s", "2 ms"]),
        ("imm,'a,b','1:2:3',my.py:Block", ["imm", "a,b", "1:2:3", "my.py:Block"]),
        ("0:0.4:5", [0, 0.1, 0.2, 0.3, 0.4]),
        ("-0.3:0.6:4", [-0.3, 0, 0.3, 0.6]),
        ("0,1e-3:0.1:3:log", [0, 0.001, 0.01, 0.1]),
        ("500ms:1.5s:3", ["500 ms", "1000 ms", "1500 ms"]),
        ("0:90deg:3", ["0 deg", "45 deg", "90 deg"]),
    ],
)
def test_values(text, expected):
    assert [node.value for node in read_over([f"k={text}"])["k"]] == expected


def test_lists_keep_their_commas():
    assert [node.names() for node in read_over(["k=[a],[a,b],{c: 1, d: 2}"])["k"]] == [("a",), ("a", "b"), ("c", "d")]


def test_the_table_csv_and_json_agree_with_single_runs(run, capfd):
    line = "noisy.yaml --over most=-50,0,50 --seeds 8 --seed 2 --duration 10ms --set std=3"
    status, out, _ = run(line, "-o", "runs.csv")
    table = rows("runs.csv")
    assert (status, [row["seed"] for row in table]) == (3, [*"23456789"] * 3)
    for row in table[8:16]:
        main(f"noisy.yaml --set most=0 --set std=3 --seed {row['seed']} --duration 10ms --json".split())
        alone = json.loads(capfd.readouterr().out)
        expected = ("failed", alone["fault"], "") if alone["fault"] else ("ok", "", repr(alone["metrics"]["last"]))
        assert (row["status"], row["message"], row["last"]) == expected
    kept = [float(row["last"]) for row in table[8:16] if row["last"]]
    mean, std = np.mean(kept), np.std(kept, ddof=1)
    assert f"{mean:.4g} ± {std:.2g} ({len(kept)} of 8)" in out
    assert f"{16 - len(kept)} of 24 runs failed" in out
    points = json.loads(run(line, "--json")[1])["points"]
    assert [point["failed"] for point in points] == [8, 8 - len(kept), 0]
    assert points[0]["metrics"]["last"] == {"mean": None, "std": None, "count": 0}
    assert points[1]["metrics"]["last"] == pytest.approx({"mean": mean, "std": std, "count": len(kept)})


@pytest.mark.parametrize(
    ("default", "values", "expected"),
    [
        ("10 rad/s", "2,2Hz,60rpm,3*1Hz", [2, 4 * np.pi, 2 * np.pi, 6 * np.pi]),
        ("$one", "1,60rpm,2Hz,3*60rpm", [1, 1, 2, 3]),
    ],
)
def test_a_frequency_is_written_as_the_run_had_it(run, write, default, values, expected):
    blocks = "blocks: {c: {type: constant, value: $w}}\nmetrics: {seen: {final: c}}"
    write("w.yaml", f"rate: 10\nduration: 1\nparams: {{one: 1 Hz, w: {default}}}\n{blocks}")
    points = json.loads(run(f"w.yaml --over w={values} -o w.csv --json")[1])["points"]
    written = [[float(row[name]) for row in rows("w.csv")] for name in ("w", "seen")]
    assert written[0] == written[1] == [point["params"]["w"] for point in points] == pytest.approx(expected)


def test_a_formula_in_hertz_is_not_placed_on_an_axis_in_rpm(graph):
    noisy = graph(NOISY)
    mixed, alike = (sweep(noisy, {"note": ["60 rpm", other]}).grid.axes[0] for other in ("2 * 1 Hz", "2 * 60 rpm"))
    assert (mixed.numbers, mixed.values) == (None, ["60 rpm", "2 * 1 Hz"])
    assert (alike.numbers.unit, alike.values) == ("rpm", pytest.approx([2 * np.pi, 4 * np.pi]))


def test_ctrl_c_during_the_check_says_so(run, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(workers.Runner, "check", interrupted)
    status, out, err = run("noisy.yaml --over std=1,2 -o runs.csv")
    assert (status, out, Path("runs.csv").exists()) == (130, "", False)
    assert "Stopped by SIGINT before any run" in err


def test_a_broken_bound_gives_status_1(run):
    assert run("noisy.yaml --over limit=40,50")[0] == 0
    status, out, _ = run("noisy.yaml --over limit=1,50 -o runs.csv")
    assert (status, "peak broke its bound in 1 of 2 runs" in out) == (1, True)
    assert [(row["status"], row["message"]) for row in rows("runs.csv")] == [("broken", "peak"), ("ok", "")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--over sdt=1,2", "Did you mean std?"),
        ("--over std=1,-1", "(at std=-1)"),
        ("--over std", "NAME=VALUES"),
        ("--over std=1,,2", "spare comma"),
        ("--over std=[1,2", "brackets"),
        ("--over std=0:0.1:1", "FIRST:LAST:COUNT"),
        ("--over std=0:1", "FIRST:LAST:COUNT"),
        ("--over std=0:1:5:log", "reaches zero"),
        ("--over std=1s:2m:3", "one kind of unit"),
        ("--over std=1:2ms:3", "only one end"),
        ("--over std=0:1e999:3", "too large"),
        ("--over std=1 --over std=2", "twice"),
        ("--over std=1 --set std=2", "also given to --set"),
        ("--over std=0:1:1000 --over mean=0:1:1000", "100,000 points"),
        ("--seeds 1000000000000", "10,000,000"),
        ("--seeds 0", "seeds: expected"),
        ("--workers 0", "workers: expected"),
        ("--seed -1", "--seed"),
        ("--duration forever", "have to end"),
        ("--plot nowhere/a.png", "cannot write"),
        ("--over note=none,kept.csv", "one of the inputs"),
    ],
)
def test_bad_input_gives_status_2_and_writes_nothing(run, write, line, expected):
    kept = write("kept.csv", "precious")
    status, out, err = run(f"noisy.yaml -o kept.csv {line}")
    assert (status, out, kept.read_text()) == (2, "", "precious")
    assert expected in err


def test_text_stays_text(run):
    status, out, _ = run("noisy.yaml --over note==1+1,'@a','[red]$x^$' --over mean=-1,-2 -o a.csv --plot a.svg")
    assert (status, "[red]$x^$" in out, "[red]$x^$" in Path("a.svg").read_text(encoding="utf-8")) == (0, True, True)
    table = rows("a.csv")
    assert [row["note"] for row in table[::2]] == ["'=1+1", "'@a", "[red]$x^$"]
    assert [row["mean"] for row in table[:2]] == ["-1.0", "-2.0"]


def test_the_plot_draws_means_bounds_and_failures(noisy):
    result = sweep(noisy.with_params(most=3), {"mean": [9, 1, 2], "std": [0, 0.1]}, seeds=2, workers=1)
    peak, _, failed = draw(result, "noisy").axes
    lines = {line.get_label(): line for line in peak.lines}
    np.testing.assert_array_equal(lines["std = 0"].get_xydata(), [[1, 1], [2, 2], [9, np.nan]])
    assert list(lines["bound"].get_ydata()) == [50, 50]
    assert failed.lines[0].get_ydata().tolist() == [0, 0, 100]


@pytest.mark.parametrize(
    ("count", "stop"),
    [(1, signal.SIGINT), pytest.param(2, signal.SIGINT, marks=pytest.mark.verify), (2, signal.SIGTERM)],
)
def test_a_signal_keeps_the_finished_runs(run, write, count, stop):
    write("own.yaml", OWN.replace("1 s", "$length").replace("{k: 1}", "{k: 1, length: 1}"))
    # The last run never ends. Each earlier one outlasts a slice, so a worker reports it before it takes the next.
    line = f"sweep own.yaml --set k=-2 --over length=12,12,1e6 --workers {count} -o runs.csv --json"
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  (a background job inherits it ignored)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-m", "blockrun.tools", *line.split()]
    with subprocess.Popen(command, **pipes, preexec_fn=restore, start_new_session=True) as process:
        while process.poll() is None and not Path("endless").exists():
            time.sleep(0.01)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # a terminal tells the whole group
        out, err = process.communicate()
    assert (process.returncode, b"Traceback" in err) == (128 + stop, False)
    report = json.loads(out)
    assert (report["planned"], report["passed"], report["points"][2]["runs"]) == (3, False, 0)
    assert len(rows("runs.csv")) == report["runs"] >= 1
