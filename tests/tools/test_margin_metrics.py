"""The metrics `phase_margin` and `gain_margin`, wherever metrics are shown."""

import math
import signal
import sys

import control
import numpy as np
import pytest
from live_runs import starting
from pages import data_of

from blockrun import GraphError, linearize, load, read_recording, report_recording
from blockrun.runtime.document import param_nodes
from blockrun.runtime.plan import MarginFinder, with_margins
from blockrun.tools.cli.dispatch import main
from blockrun.tools.linearize.metrics import LoopMargins
from blockrun.tools.sweep import sweep

LOOP = """
    rate: 100 Hz
    duration: 0.2 s
    params: {k: 20, limit: 10}
    tunable: {k: [0, 1000]}
    blocks:
      error: {type: sum, signs: "+-", in: [goal, plant]}
      goal:  {type: step, at: 1 s, after: 5}
      u:     {type: gain, in: error, k: $k}
      drive: {type: saturation, in: u, min: -$limit, max: $limit}
      plant: {type: transfer_function, in: drive, num: 1, den: [0.1, 1, 0], continuous: true}
    metrics:
      phase: {phase_margin: u, above: 30 deg}
      gain:  {gain_margin: u@drive, above: 6 dB}
"""
PLANT = control.c2d(control.tf(1, [0.1, 1, 0]), 0.01)


def expected(loop):
    """The least of python-control's margins, whether up or down, and lag or lead."""
    gains, phases, *_ = control.stability_margins(
        control.frd(loop, np.geomspace(0.01, 0.999 * np.pi / loop.dt, 3000)), True
    )
    found = {"phase": min(abs(np.radians(phases))), "gain": min(abs(20 * np.log10(gains)))}
    return pytest.approx(found, rel=1e-4)


def measured(graph):
    return {metric.name: metric.margin.value for metric in with_margins(graph.plan).metrics}


@pytest.mark.parametrize(("k", "passed"), [(20, True), (60, False)])
def test_a_run_has_the_margins_of_python_control(graph, k, passed):
    result = graph(LOOP, k=k).run(compiled=False)
    assert (result.metrics, result.passed) == (expected(k * PLANT), passed)


@pytest.mark.parametrize("k", [1.3, 30])
def test_the_gain_margin_of_an_unstable_plant_is_the_nearer_of_down_and_up(graph, k):
    found = measured(graph(LOOP.replace("[0.1, 1, 0]", "[0.01, 1, -1]"), k=k))
    plant = control.c2d(control.tf(1, [0.01, 1, -1]), 0.01)
    up = control.stability_margins(control.frd(k * plant, np.geomspace(1, 310, 2000)))[0]
    assert found["gain"] == pytest.approx(20 * math.log10(min(k, up)), rel=1e-4)


@pytest.mark.parametrize("bound", ["above: 0 %s", "below: 100 %s"])
@pytest.mark.parametrize("k", [-1, 250, 5000])
def test_an_unstable_loop_breaks_every_bound(graph, k, bound):
    text = LOOP.replace("above: 30 deg", bound % "deg").replace("above: 6 dB", bound % "dB")
    for metric in with_margins(graph(text.replace("[0, 1000]", "[-9, 9000]"), k=k).plan).metrics:
        assert not metric.holds(metric.margin.value)


def test_no_margin_is_taken_from_a_file_that_the_run_has_not_read(graph, write):
    inner = "{inputs: [u], outputs: {y: k}, blocks: {k: {type: gain, in: u, k: %d}}}"
    write("inner.yaml", inner % 20)
    loaded = graph(LOOP.replace("{type: gain, in: error, k: $k}", "{type: inner.yaml, in: error}"))
    write("inner.yaml", inner % 1)
    for use in (loaded.run, lambda: linearize(loaded, loop="u")):
        with pytest.raises(GraphError, match=r"inner\.yaml has changed"):
            use()


def test_a_margin_with_no_limit_passes(graph):
    result = graph(LOOP.replace("[0.1, 1, 0]", "[1, 1]"), k=0.5).run(compiled=False)
    assert (result.metrics["phase"], result.passed) == (math.inf, True)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("k: $k", "k: 0", "nothing comes back to u"),
        ("phase_margin: u", "phase_margin: goal", "goal comes from a source"),
        ("k: 20", "k: 900", "unstable"),
    ],
)
def test_the_terminal_says_why_there_is_no_margin(write, capsys, old, new, says):
    assert main(["run", str(write("loop.yaml", LOOP.replace(old, new))), "--no-compile"]) == 1
    assert says in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("options", ["time: 2 s", "hold: {goal: 5}"])
def test_the_operating_point_can_be_chosen(graph, options):
    scheduled = LOOP.replace("gain, in: error, k: $k", "product, in: [error, goal]").replace(
        "above", f"{options}, above"
    )
    assert measured(graph(scheduled)) == expected(5 * PLANT)


def test_a_vector_has_the_least_margins_of_its_elements(graph):
    text = LOOP.replace("k: $k", "k: [5, 20]").replace(
        "transfer_function, in: drive, num: 1, den: [0.1, 1, 0]",
        "state_space, in: drive, A: [[0,1,0,0], [0,-10,0,0], [0,0,0,1], [0,0,0,-10]],"
        " B: [[0,0], [10,0], [0,0], [0,10]], C: [[1,0,0,0], [0,0,1,0]]",
    )
    assert measured(graph(text)) == expected(20 * PLANT)


def test_a_rig_with_devices_has_the_margins_of_sim(write):
    text = """
        rate: 100 Hz
        blocks:
          u: {type: gain, in: joint.position, k: -20}
        rigs:
          sim:
            blocks:
              joint: {type: joint.yaml, in: u}
          robot:
            blocks:
              joint: {type: feetech, in: u, port: no-such-port, ids: [1], joints: [a], min: 1, max: 2, max_speed: 1,
                      max_effort: 1, stop: hold}
        metrics: {phase: {phase_margin: u}, gain: {gain_margin: u}}
    """
    joint = """
        inputs: [u]
        outputs: {position: plant}
        blocks:
          plant: {type: transfer_function, in: u, num: 1, den: [0.1, 1, 0], continuous: true}
    """
    write("joint.yaml", joint)
    assert measured(load(write("robot.yaml", text), rig="robot")) == expected(20 * PLANT)


def test_a_finder_that_is_kept_gives_what_a_new_one_would(graph):
    """The params give a plant with other states, a loop at its limit, and a sensor's steps that play no part."""
    text = LOOP.replace("limit: 10", "limit: 10, den: [0.1, 1, 0], lsb: 0.1").replace(
        "den: [0.1, 1, 0], c", "den: $den, c"
    )
    text = text.replace("[goal, plant]}", "[goal, seen]}\n      seen:  {type: sensor, in: plant, resolution: $lsb}")
    plan = graph(text).plan
    kept = MarginFinder(plan, compiled=False)
    points = [{"k": 5}, {"k": 0}, {"k": 900}, {"lsb": 0.5}, {"den": [1, 1]}, {"den": [2, 1]}, {"limit": 0}, {"k": 7}]
    for point in map(param_nodes, points):
        found = kept.margins(plan.metrics, point)
        assert found == MarginFinder(plan, compiled=False).margins(plan.metrics, point)
    assert {name: margin.value for name, margin in found.items()} == expected(7 * PLANT)


def test_a_sweep_analyses_each_point_once(graph, monkeypatch):
    analysed = []
    margins = LoopMargins.margins
    monkeypatch.setattr(LoopMargins, "margins", lambda *given: analysed.append(given) or margins(*given))
    result = sweep(graph(LOOP), {"k": [5, 20, 500]}, seeds=3, workers=1)
    assert len(analysed) == 3 * 2
    for point, k in enumerate([5, 20]):
        for seed in range(3):
            assert {name: result[name][point, seed] for name in result} == expected(k * PLANT)
    assert result.broken.any(axis=1).tolist() == [False, False, True]


def test_a_sweep_says_why_a_margin_has_no_value(write, capsys):
    assert main(["sweep", str(write("loop.yaml", LOOP)), "--over", "k=0,20,500", "--workers", "1"]) == 1
    printed = capsys.readouterr().out
    rows = {words[0]: words[1:3] for words in map(str.split, printed.splitlines()) if words}
    assert (rows["0"], rows["500"]) == (["none", "none"], ["unstable", "unstable"])
    assert "phase has no value at k=0" in printed
    assert "comes back to u" in printed


def test_a_change_of_params_revises_the_margins_and_a_recording_keeps_them(graph, tmp_path):
    result = graph(LOOP).run(compiled=False, changes={0.1: {"k": 60}}, log=tmp_path / "run.mcap")
    assert result.metrics == expected(60 * PLANT)
    recording = read_recording(tmp_path / "run.mcap")
    assert recording.replay().same
    report_recording(recording, tmp_path / "run.html")
    phase, gain = data_of(tmp_path / "run.html")["metrics"]
    assert {"phase": phase["value"], "gain": gain["value"]} == result.metrics
    assert (phase["broken_at"], phase["lines"]) == (0.1, [])


start = pytest.fixture(starting)


@pytest.mark.verify
@pytest.mark.skipif(sys.platform != "linux", reason="the processes are found through /proc")
def test_the_live_page_has_the_margins_of_the_present_params(start, write):
    run = start(write("loop.yaml", LOOP.replace("after: 5", "after: 0")), "--no-compile")

    def scores():
        return dict(zip(("phase", "gain"), run.feed()["scores"], strict=True))

    assert run.change("k", "900") is None
    assert [(score["text"], score["holds"]) for score in scores().values()] == [("unstable", False)] * 2
    for k in (5, 20):
        assert run.change("k", str(k)) is None
        assert {name: score["value"] for name, score in scores().items()} == expected(k * PLANT)
    run.process.send_signal(signal.SIGINT)
    run.see_end()
    assert run.end()["metrics"] == expected(20 * PLANT)
