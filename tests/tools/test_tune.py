"""Searches whose answers are known in closed form. A graph here is a formula of its params, run for one tick."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest
import yaml
from pages import data_of
from playwright.sync_api import expect
from scipy.stats import norm

from blockrun import Fault, GraphError, Invalid, TuneInterrupted, load, report_tuning, tune
from blockrun.tools import cli
from blockrun.tools.cli.commands import tune as command

ROOT = Path(__file__).parents[2]
# The least of (a - centre)^2 + (b - 3)^2 with a + b < most is where the line's normal through (centre, 3) meets it.
BOWL = """
    rate: 10 Hz
    duration: 0.1 s
    params: {a: 0.5, b: 0.5, centre: 2, most: 4, std: 0, wall: 1000}
    tunable: {a: [-5, 5], b: [0, 10]}
    blocks:
      noise: {type: noise, std: $std}
      f:     {type: formula, in: {n: noise}, let: {total: $a + $b + n}, y: ($a - $centre)^2 + ($b - 3)^2}
      guard: {type: trip, in: f.total, min: -1000, max: $wall}
    metrics:
      height: {final: f}
      total:  {final: f.total, below: $most}
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    write("bowl.yaml", BOWL)


@pytest.fixture
def formula(graph):
    """formula(y, params, tunable) is a graph whose metric `value` is y."""

    def formula(y, params, tunable, more=""):
        blocks = f"{{one: {{type: constant, value: 1}}, f: {{type: formula, in: {{one: one}}, y: '{y}'}}, {more}}}"
        rest = f"params: {params}, tunable: {tunable}, blocks: {blocks}, metrics: {{value: {{final: f}}}}"
        return graph(f"{{rate: 10, duration: 0.1, {rest}}}")

    return formula


@pytest.fixture
def run(capsys):
    """run(options) tunes the bowl, and gives the exit status and all that was printed."""

    def run(options, graph="bowl.yaml"):
        status = cli.main(["tune", str(graph), "--workers", "1", *options.split()])
        return status, "".join(capsys.readouterr())

    return run


def saved(name="best.yaml"):
    return yaml.safe_load(Path(name).read_text())["params"]


def test_it_finds_the_least_on_a_bound_and_the_file_keeps_that_bound(run, capsys):
    status, printed = run("--minimize height --set most=3 -o best.yaml --json")
    report = json.loads(printed.partition("\n")[0])
    assert (status, report["passed"], report["warnings"]) == (0, True, [])
    assert report["params"] == pytest.approx({"a": 1, "b": 2}, abs=0.03)
    assert (report["before"]["objective"], report["after"]["objective"]) == pytest.approx((8.5, 2), abs=0.01)
    assert saved() == report["params"] | {"most": 3}
    assert cli.main(["bowl.yaml", "--params", "best.yaml", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"] == report["after"]["metrics"]


def test_the_objective_is_the_mean_and_each_case_keeps_its_own_bound():
    result = tune(load("bowl.yaml"), "height", over={"centre": [0, 1, 5], "most": [9, 3]}, workers=1)
    assert result.params == pytest.approx({"a": 1, "b": 2}, abs=0.1)
    a, b = result.params.values()
    assert result.after.objective == pytest.approx(np.mean((a - np.array([0, 1, 5])) ** 2) + (b - 3) ** 2)
    result.save("best.yaml")
    assert saved() == result.params


def test_a_seed_fixes_the_search():
    first, again, other = (tune(load("bowl.yaml"), "height", candidates=32, seed=seed).params for seed in (4, 4, 5))
    assert first == again != other


@pytest.mark.verify
def test_workers_and_a_cluster_change_nothing():
    from distributed import Client, LocalCluster

    def found(**where):
        result = tune(load("bowl.yaml", std=0.1), "height", seeds=2, candidates=96, **where)
        return result.params, result.checked.metrics

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert found(workers=1) == found(workers=2) == found(cluster=client)


def test_values_that_are_best_already_are_kept():
    result = tune(load("bowl.yaml", a=2, b=3, most=9), "height", candidates=1)
    assert (result.params, result.passed) == ({"a": 2, "b": 3}, True)


def test_it_maximises_and_names_the_end_of_a_range(run):
    status, printed = run("--maximise height --candidates 64 -o best.yaml")
    assert (status, saved()["a"]) == (0, -5)
    assert "a is at the bottom of its range" in printed
    assert "the greatest height" in printed


def test_it_takes_decades_units_lists_choices_and_whole_numbers(formula):
    graph = formula(
        "log($c / 3e-6)^2 + ($angle - 20 deg)^2 + ($q.1 + 2)^2 + ($n - 2.3)^2 + ($pick - 5)^2",
        "{c: 1, angle: 0 deg, q: [7, 1], n: 1, pick: 1}",
        "{c: [1e-9, 1000], angle: [-90 deg, 90 deg], q: [-10, 10], n: [1, 3], pick: {choices: [1, 9, 4]}}",
        "smooth: {type: butterworth, in: one, cutoff: 1 Hz, order: $n}",
    )
    params = tune(graph, "value", vary=["c", "angle", "q.1", "n", "pick"], workers=1).params
    degrees, unit = params.pop("angle").split()
    assert (float(degrees), unit) == (pytest.approx(20, abs=1), "deg")
    assert params == {"c": pytest.approx(3e-6, rel=0.03), "q": [7, pytest.approx(-2, abs=0.03)], "n": 2, "pick": 4}


def test_a_small_space_is_run_only_once(formula):
    result = tune(formula("-$k", "{k: 1}", "{k: {choices: [1, 3, 2]}}"), "value")
    assert (result.params, result.candidates) == ({"k": 3}, 3)


@pytest.mark.parametrize(
    ("y", "more"),
    [
        ("$k + 0 * sqrt($k * one - 2)", ""),  # a NaN in the run
        ("$k", "band: {type: saturation, in: one, min: 2, max: $k}"),  # refused by the graph
    ],
)
def test_candidates_that_fail_never_win(formula, y, more):
    result = tune(formula(y, "{k: 5}", "{k: [0, 10]}", more), "value", workers=1)
    assert result.passed
    assert 2 <= result.params["k"] < 2.01


def test_a_start_that_faults_is_left_behind():
    result = tune(load("bowl.yaml", a=4, b=4, wall=3), "height", workers=1)
    assert result.params == pytest.approx({"a": 1, "b": 2}, abs=0.1)
    assert result.before.problems[0].startswith("The run failed: ")


def test_a_metric_without_a_value_never_wins(graph):
    text = """
        rate: 100 Hz
        duration: 1 s
        params: {k: 0.1}
        tunable: {k: [0.01, 5]}
        blocks: {one: {type: constant, value: 1}, y: {type: gain, in: one, k: $k}}
        metrics: {size: {final: y}, settling: {settling_time: y, target: 2, within: 0.5, below: 1 s}}
    """
    assert tune(graph(text), "size", workers=1).params["k"] == pytest.approx(1.5, abs=0.01)
    assert 1.5 <= tune(graph(text), "settling", workers=1).params["k"] <= 2.5


def test_with_no_way_to_keep_a_bound_it_says_where_and_by_how_much(run):
    status, printed = run("--minimise height --over most=4,-7.5 -o best.yaml")
    assert (status, Path("best.yaml").exists()) == (1, False)
    assert "total misses by 2.5 at most=-7.5 (1 of 2 runs): it is -5, and must be below -7.5." in printed
    assert "best.yaml was not written" in printed


def test_a_winner_leaves_room_for_other_noise():
    """On one seed the best lies right on the bound, and would break it on every other run."""
    for seed in (0, 100):
        result = tune(load("bowl.yaml", std=0.05), "height", seed=seed, workers=1)
        room = 4 - sum(result.params.values())
        assert norm.sf(room, scale=0.05) < 0.03
        assert result.after.objective < 1
        assert set(result.checked.seeds).isdisjoint(result.after.seeds)


def test_a_best_that_fails_wildly_on_other_seeds_gives_way_to_one_that_holds_and_not_to_the_start(graph):
    """Above k = 5, noise of one sign breaks the bound by far. The search's seed has the other sign."""
    cliff = graph("""
        rate: 10 Hz
        duration: 0.1 s
        params: {k: 1}
        tunable: {k: [0, 10]}
        blocks:
          noise: {type: noise, std: 1}
          f:     {type: formula, in: {n: noise}, let: {shake: "100 * max(n, 0) if $k > 5 else 0"}, y: $k + 0 * n}
        metrics:
          height: {final: f}
          shake:  {final: f.shake, below: 1}
    """)
    seed = next(seed for seed in range(9) if cliff.with_params(k=10).run(seed=seed).passed)
    result = tune(cliff, maximise="height", seed=seed, candidates=96, workers=1)
    assert result.best.objective == 10
    assert result.passed
    assert 2 < result.params["k"] <= 5


def test_a_winner_that_fails_on_other_seeds_says_so(run):
    seed = next(seed for seed in range(9) if load("bowl.yaml", std=100).run(seed=seed).passed)
    status, printed = run(f"--minimise height --set std=100 --seed {seed} --candidates 16 -o best.yaml")
    assert status == 1
    assert "but not on 16 other seeds. Search with more, by --seeds." in printed
    assert not Path("best.yaml").exists()


def test_a_param_with_no_effect_keeps_its_value(formula):
    result = tune(formula("($k - 2)^2", "{k: 1, idle: 7}", "{k: [0, 5], idle: [1, 9]}"), "value", candidates=48)
    assert (result.params["idle"], result.warnings) == (7, ["idle had no effect on any metric."])


def test_a_start_outside_its_range_cannot_win():
    result = tune(load("bowl.yaml", a=8, centre=8, most=99), "height", vary="a", candidates=16)
    assert result.params == {"a": 5}
    assert result.warnings[0].startswith("a started outside its range")


def test_the_task_and_the_test_are_left_alone(graph):
    text = """
        rate: 10 Hz
        duration: $time
        params: {k: 1, goal: 2, most: 5, time: 1 s, mass: 1}
        tunable: {k: [0.5, 2], goal: [0, 3], most: [1, 9], time: [0.5 s, 2 s], mass: [1, 2]}
        blocks: {target: {type: constant, value: $goal}, law: {type: gain, in: target, k: $k}}
        rigs: {sim: {blocks: {body: {type: gain, in: law, k: 1 / $mass}}}}
        metrics: {size: {final: body, below: $most}}
    """
    result = tune(graph(text), "size", candidates=16)
    assert result.params == {"k": 0.5}
    assert result.left_alone == [
        "goal was not varied, as it sets the source target.",
        "most was not varied, as it is part of the metric size.",
        "time was not varied, as it sets the duration or the seed.",
        "mass was not varied, as it belongs to the rig.",
    ]
    result = tune(graph(text), maximise="size", vary=["goal", "most"], candidates=16)
    assert result.warnings[0].startswith("most is part of the metric size, so the search may have eased the test")


def test_set_fixes_a_param_unless_vary_names_it(run):
    assert "b was not varied, as it has been set" in run("--minimise height --set b=1 --candidates 16 -o best.yaml")[1]
    assert saved()["b"] == 1
    run("--minimise height --set b=1 --vary b --candidates 32 -o best.yaml")
    assert saved() == {"b": pytest.approx(3, abs=0.5)}


def test_a_file_that_was_set_is_found_from_the_params_file(run, write):
    write("logs/mine.csv", (ROOT / "graphs/models/motor_log.csv").read_text())
    Path("out").mkdir()
    fit = ROOT / "graphs/motor_fit.yaml"
    assert run("--minimise misfit --set data=logs/mine.csv --candidates 1 -o out/best.yaml", fit)[0] == 0
    assert cli.main(["check", str(fit), "--params", "out/best.yaml"]) == 0


def test_a_changed_log_ends_the_search_but_a_changed_graph_file_does_not(write):
    text = BOWL.replace("blocks:", "blocks:\n      data: {type: csv_source, file: log.csv, hold: true}")
    write("log.csv", "t,x\n0,1\n1,1\n")
    write("bowl.yaml", text)
    graph = load("bowl.yaml")
    assert tune(graph, "height", candidates=32, report=lambda *_: write("bowl.yaml", "")).passed

    def change_the_log(what, done, total):
        if what.startswith("Searching") and done > 20:
            write("log.csv", "t,x\n0,22\n1,22\n")

    with pytest.raises(Fault, match=r"log\.csv changed during the search") as caught:
        tune(graph, "height", candidates=32, report=change_the_log)
    assert caught.value.result.candidates == 17


def interrupting(after):
    """A `report` that sends Ctrl-C once so many candidates have been asked for."""
    return lambda what, done, total: signal.raise_signal(signal.SIGINT) if done > after and total > 99 else None


def test_ctrl_c_keeps_and_writes_the_best_so_far(run, monkeypatch):
    monkeypatch.setattr(command.BatchProgress, "report", staticmethod(interrupting(100)))
    status, printed = run("--minimise height -o best.yaml")
    assert (status, "Stopped by SIGINT" in printed) == (130, True)
    assert load("bowl.yaml", **saved()).run().metrics["height"] < 2  # from 8.5

    def stop(what, done, total):
        if done > 100:
            raise KeyboardInterrupt

    with pytest.raises(TuneInterrupted) as caught:
        tune(load("bowl.yaml"), "height", report=stop)
    assert (caught.value.result.params, caught.value.result.passed) == (saved(), False)


def test_ctrl_c_replaces_no_file_with_values_that_break_a_bound(run, write, monkeypatch):
    monkeypatch.setattr(command.BatchProgress, "report", staticmethod(interrupting(1)))
    write("good.yaml", "{version: 1, params: {a: 1}}")
    for name in ("good.yaml", "new.yaml"):
        assert run(f"--minimise height --set most=-9 -o {name}")[0] == 130
    assert (saved("good.yaml"), set(saved("new.yaml"))) == ({"a": 1}, {"a", "b", "most"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--minimise heigth", "no metric 'heigth'. Did you mean height?"),
        ("--minimise height --vary centre", "'centre' has no range under `tunable`"),
        ("--minimise height --vary a.1", "there is no element 'a.1'"),
        ("--minimise height --vary a --over a=1,2", "a is in both --vary and --over"),
        ("--minimise height --set a=1 --over b=1,2", "no param is left to vary. a has been set."),
        ("--minimise height --over std=0,-1", "(at std=-1)"),
        ("--minimise height --candidates 0", "--candidates: expected a whole number from 1 up"),
        ("--minimise height --duration forever", "have to end"),
        ("--minimise height -o bowl.yaml", "is one of the inputs"),
        ("--minimise height --params old.yaml -o old.yaml", "is one of the inputs"),
        ("--minimise height -o model.yaml", "is not a params file"),
        ("--minimise height -o list.yaml", "is not a params file"),
        ("--minimise height -o marked.yaml", "is not a params file"),
        ("--minimise height -o nowhere/best.yaml", "cannot write"),
        ("--minimise height --report page.txt", ".html"),
    ],
)
def test_bad_input_is_refused_before_any_run(run, write, monkeypatch, options, message):
    write("old.yaml", "{version: 1, params: {a: 1}}")
    write("model.yaml", "version: 1\nmodules: {}")
    write("list.yaml", "- my notes")
    Path("marked.yaml").write_text('"my-key": 1\r\n', encoding="utf-8-sig")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, printed = run(options)
    assert (status, message in printed) == (2, True), printed
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_bad_arguments_are_refused(formula):
    bowl = load("bowl.yaml")
    for arguments in ({}, {"minimise": "height", "maximise": "total"}):
        with pytest.raises(Invalid, match="expected one metric"):
            tune(bowl, **arguments)
    for arguments in ({"minimise": 1}, {"minimise": "total", "vary": 3}):
        with pytest.raises(GraphError, match="expected the name"):
            tune(bowl, **arguments)
    with pytest.raises(Invalid, match="no tunable params"):
        tune(formula("$k", "{k: 1}", "{}"), "value")


def test_a_rig_with_devices_is_refused():
    with pytest.raises(GraphError, match="Tune on a simulated rig"):
        tune(load(ROOT / "graphs/cbi_lift.yaml", rig="can"), "peak_pitch")


def test_the_report_holds_each_case_before_and_after_with_the_failing_first(run):
    assert run("--minimise height --over most=4,-9 --candidates 16 --report page.html")[0] == 1
    data = data_of(Path("page.html"))
    assert [(case["name"], bool(case["before"]), bool(case["after"])) for case in data["cases"]] == [
        ("most=-9", True, True),
        ("most=4", True, True),
    ]


@pytest.mark.verify
def test_the_page_draws_the_responses(visit):
    graph = load(ROOT / "graphs/motor_pid.yaml")
    report_tuning(tune(graph, "settling", over={"load": ["0 V", "-2 V"]}, candidates=32), "page.html")
    page = visit(Path("page.html").resolve())
    expect(page.locator(".verdict")).to_have_text("Passed")
    page.get_by_label("The case to plot").select_option("load=-2 V")
    expect(page.locator(".scope h3")).to_have_text(["motordeg", "targetdeg", "driveV"])


@pytest.mark.verify
def test_a_users_text_stays_text(run, write, visit):
    text = "</script><b>[bold]$&"
    graph = BOWL.replace("params: {", "params: {word: plain, label: x, ")
    write("bowl.yaml", graph.replace("tunable: {", f"tunable: {{word: {{choices: [plain, '{text}']}}, "))
    status, printed = run(f"--minimise height --over label='{text}',x --candidates 16 --report page.html")
    assert (status, text in printed) == (0, True)
    page = visit(Path("page.html").resolve())
    expect(page.get_by_role("cell", name=f"plain, {text}")).to_be_visible()
    expect(page.locator("option").first).to_contain_text(text)


def test_formulas_count_as_changed_only_by_their_own_params(graph):
    text = """
        rate: 10 Hz
        duration: 1 s
        params: {k: 1, size: 1, mass: 5, weight: 1}
        tunable: {k: [0.5, 2], size: [0, 1], mass: [1, 9], weight: [0, 1]}
        blocks:
          ref:  {type: formula, y: $size * sin(t)}
          law:  {type: formula, in: [ref, body], y: $k * (ref - body)}
          cost: {type: formula, in: [ref, body, law], y: (ref - body)^2 + $weight * law^2}
        rigs: {sim: {blocks: {body: {type: ode, in: [law], state: {v: 0}, d: {v: law / $mass}}}}}
        metrics: {total: {mean: cost}}
    """
    assert tune(graph(text), "total", candidates=16).left_alone == [
        "size was not varied, as it sets the source ref.",
        "mass was not varied, as it belongs to the rig.",
        "weight was not varied, as it only weighs what is measured, in cost.",
    ]


@pytest.mark.parametrize("least", [3.4e-6, 2.5e-9])
def test_a_tiny_best_is_found_in_a_wide_range_from_zero(formula, least):
    graph = formula(f"abs($a / {least} - 1)", "{a: 0.5}", "{a: [0, 1000]}")
    assert tune(graph, "value", candidates=200, workers=1).params["a"] == pytest.approx(least, rel=0.01)


def test_it_says_when_the_runs_are_shorter_than_the_graphs_or_longer_than_a_log(graph, write):
    write("log.csv", "t,x\n0,1\n1,2\n")
    text = """
        rate: 10 Hz
        duration: 5 s
        params: {k: 1}
        tunable: {k: [0, 2]}
        blocks: {log: {type: csv_source, file: log.csv}, law: {type: gain, in: log.y.x, k: $k}}
        metrics: {size: {final: law, below: 9}}
    """
    result = tune(graph(text), "size", duration=2, candidates=16)
    assert result.warnings == [
        "The runs lasted 2 s, so a run of the graph's own 5 s may still break a bound.",
        "The runs lasted 2 s, but log holds its last row from 1 s on, which would spoil a fit.",
    ]
    result.save("best.yaml")
    assert "in runs of 2 s" in Path("best.yaml").read_text()


def test_it_closes_in_on_a_fault_from_a_start_beyond_it(formula):
    graph = formula("$a", "{a: -1}", "{a: [-10, 10]}", "guard: {type: trip, in: f, min: 9}")
    result = tune(graph, "value", workers=1)
    assert result.params["a"] == pytest.approx(9, abs=0.02)
    assert str(result.before.mean) == "run failed"
