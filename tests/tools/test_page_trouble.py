"""What went wrong comes first in a report, and stands out in every plot of a sweep."""

import io
import re

import numpy as np
import pytest
from pages import LAG, data_of, find, focused, in_view, press, reading, scope, settle
from PIL import Image
from playwright.sync_api import expect

from blockrun.runtime import load, read_recording
from blockrun.tools import cli
from blockrun.tools.cli.figures.sweep import draw
from blockrun.tools.page import channels
from blockrun.tools.page.recording import report_recording
from blockrun.tools.page.sweep import report_sweep
from blockrun.tools.sweep import sweep

JOINTS = """
version: 1
rate: 100 Hz
duration: 4 s
blocks:
  q: {type: sine, names: [hip, knee], amplitude: [20 deg, 5 deg], frequency: [1 Hz, 0.5 Hz]}
  a: {type: sine, frequency: 1 Hz}
  g: {type: step, at: 2.5 s, after: 7}
  wide: {type: step, at: 3 s, after: [WIDE]}
log: [a, q]
metrics:
  sound: {peak: a, below: 2}
  late: {peak: g, below: 5}
  knee_peak: {peak: q.y.knee, below: 4 deg}
  one_of_many: {peak: wide, below: 1}
""".replace("WIDE", "0, " * 69 + "2")
SPIKE = """
version: 1
rate: 1 kHz
duration: 3 s
blocks:
  s: {type: step, at: 2.1235 s, until: 2.1245 s, after: 4 mm}
  r: {type: sine, amplitude: 1 mm, frequency: 1 Hz, offset: 1.2 m}
  pos: {type: sum, signs: "++", in: [s, r]}
log: [pos]
"""
LEVELS = """
version: 1
rate: 10 Hz
duration: 0.1 s
params: {level: 0, other: 0}
blocks:
  n: {type: noise, mean: $level, std: 1}
  guard: {type: trip, in: n, max: 50}
metrics:
  last: {final: n, below: 20}
  size: {peak: n}
"""


def bounds_in_view(page, place):
    """The levels of the dashed lines that lie within a plot's range."""
    return page.evaluate(
        """place => {
            const { levels, chart: { figure: { y_range: { start, end } } } } = page.scopes.scopes[place];
            return levels.filter(y => y > start && y < end);
        }""",
        place,
    )


def test_broken_bounds_come_first_with_their_lines_and_times(reported, visit, write, tmp_path):
    status, path = reported(write("joints.yaml", JOINTS), "--log", "joints.mcap")
    page = visit(path)
    assert status == 1
    expect(page.locator(".scope h3")).to_contain_text(["q.y.knee", "g", "wide.y.69", "a", "q"])
    expect(page.locator(".metric .state")).to_have_text(["broken at 2.5 s", "broken at 0.3 s", "broken at 3 s", "ok"])
    expect(page.locator(".clock")).to_have_text("0.30 s")  # 5 sin(pi t) passes 4 at 0.295 s
    settle(page)
    assert [bounds_in_view(page, place) for place in (0, 1, 4)] == [[4, -4], [5], [4, -4]]

    scope(page, "g").get_by_text("late broke at 2.5 s").click()
    expect(page.locator(".clock")).to_have_text("2.50 s")
    assert reading(page, "g") == 7
    page.locator(".metric", has_text="one_of_many").click()
    expect(page.locator(".clock")).to_have_text("3.00 s")
    assert in_view(scope(page, "wide.y.69").locator(".flagged .flag"))
    page.locator(".event").first.click()
    expect(page.locator(".scope h3").first).to_contain_text("q.y.knee")
    expect(page.locator(".clock")).to_have_text("0.30 s")

    find(page, "wide.y.40").click()  # beyond those that a plot shows at first
    expect(page.locator(".scope").first.locator(".entry").nth(40)).to_have_attribute("aria-pressed", "true")

    assert cli.main(["report", "joints.mcap"]) == 0
    told = [[(e["tick"], e["text"]) for e in data_of(each)["events"]] for each in (path, tmp_path / "joints.html")]
    assert told[0] == told[1]


@pytest.mark.parametrize(("most", "text"), [(65_536, "1.2047"), (256, r"1\.200\d+ … 1\.2047")])
def test_the_pointer_finds_a_spike_and_reads_it(reported, visit, write, monkeypatch, most, text):
    monkeypatch.setattr(channels, "MOST_PER_CHANNEL", most)
    page = visit(reported(write("spike.yaml", SPIKE))[1])
    expect(page.locator("#block-s")).to_contain_text("until = 2.1245 s")
    settle(page)
    glass = scope(page, "pos").locator(".glass")
    glass.hover(position={"x": glass.bounding_box()["width"] * 2.124 / 3 + 2, "y": 30})
    expect(page.locator(".reading")).to_have_text(re.compile(f"^{text}$"))  # 1.204 + 0.001 sin(2 pi 0.124)


def test_the_page_and_the_terminal_tell_a_value_from_its_bound(reported, visit, write, capsys):
    graph = "{rate: 10, duration: 1, blocks: {x: {type: constant, value: 1.00002 deg}}, metrics: {top: METRIC}}"
    page = visit(reported(write("near.yaml", graph.replace("METRIC", "{peak: x, below: 1 deg}")))[1])
    assert "1.00002 deg  must be below 1 deg" in capsys.readouterr().out
    expect(page.locator(".metric")).to_have_text("top1.00002 degmust be below 1 degbroken at 0 s")
    expect(page.locator(".reading")).to_have_text("1.00002")


def test_a_trip_leads_to_its_block_and_its_signal(reported, visit, write):
    write("limits.yaml", "{inputs: [q], blocks: {guard: {type: trip, in: q, max: 1 rad}}}")
    graph = """
        rate: 100 Hz
        duration: 4 s
        blocks:
          other: {type: sine, frequency: 1 Hz}
          q: {type: ramp, slope: [0.1 rad/s, 0.4 rad/s], names: [hip, knee]}
          safety: {type: limits.yaml, in: q}
        log: [other]
        """
    page = visit(reported(write("trip.yaml", graph))[1])
    expect(page.locator(".alarm")).to_contain_text("q.y.knee is 1.004 rad, above its max of 1 rad")
    expect(page.locator(".scope h3")).to_have_text(["q.y.kneerad", "other"])
    expect(page.locator(".faulty")).to_have_attribute("data-name", "safety")
    page.get_by_text("Show safety.guard").click()
    expect(page.locator(".faulty")).to_have_attribute("data-name", "safety.guard")
    expect(page.locator(".inspector h3")).to_have_text("safety.guard")


@pytest.fixture
def levels(write, monkeypatch):
    """At level 19.5 the mean is within the bound, but not every run. At 100 every run trips."""
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    return load(write("levels.yaml", LEVELS))


def test_broken_and_failed_points_stand_out_on_the_page(levels, visit, tmp_path):
    result = sweep(levels, {"level": [0, 19.5, 100]}, seeds=12, workers=1)
    broken = int(result.broken[1].sum())
    assert (result.mean("last")[1] < 20, broken > 0) == (True, True)
    report_sweep(levels, result, tmp_path / "out.html")
    page = visit(tmp_path / "out.html")
    settle(page)
    for glass, ring in zip(page.locator(".glass").all(), [(0xD0, 0x34, 0x2C), (0x9A, 0x67, 0x00)], strict=True):
        picture = np.array(Image.open(io.BytesIO(glass.screenshot())).convert("RGB"), int)
        for colour, level in [(ring, 19.5), ((0x1B, 0x1F, 0x24), 100)]:
            columns = (np.abs(picture - colour).max(axis=2) < 45).sum(axis=0) > 2  # more than a dashed line has
            at = (np.median(np.flatnonzero(columns)) / picture.shape[1]) * 112 - 6
            assert at == pytest.approx(level, abs=3)

    glass = page.locator(".glass").first
    glass.click(position={"x": glass.bounding_box()["width"] - 20, "y": 10})
    expect(page.locator(".point").first).to_have_text("level = 100: no value · 12 of 12 failed")
    expect(page.locator(".runs h3")).to_have_text("Runs at level = 100")
    expect(page.locator("tbody .state")).to_have_text(["failed"] * 12)
    assert in_view(page.locator("tbody tr").first)

    page.keyboard.press("ArrowLeft")
    expect(page.locator(".point").first).to_contain_text(f"{broken} of 12 broke it")
    page.keyboard.press("Enter")
    expect(page.locator("tbody .state.bad")).to_have_count(broken)
    heading = page.locator("th button", has_text="status")
    press(page, heading)
    expect(page.locator("tbody .state").first).to_have_text("broken")
    assert focused(heading)
    press(page, page.get_by_text("All points"), way="Shift+Tab")
    expect(page.locator("tbody tr")).to_have_count(36)


def test_they_stand_out_in_the_figure_and_beyond_the_lines_that_are_drawn(levels, visit, tmp_path):
    result = sweep(levels, {"other": [1, 2], "level": [*range(-220, 0, 10), 30, 100]}, seeds=5, workers=1)
    last, size, _ = draw(result, "levels").axes
    for axes, ring in [(last, "a run broke\nthis bound"), (size, "a run broke\nanother bound")]:
        marks = {line.get_label(): line for line in axes.lines}
        np.testing.assert_allclose(marks[ring].get_xydata(), [[1, 30], [2, 30]], atol=2)
        failed = marks["a run failed"]
        assert failed.get_xdata().tolist() == [1, 2]
        assert all(axes.bbox.contains(*at) for at in failed.get_transform().transform(failed.get_xydata()))

    report_sweep(levels, result, tmp_path / "out.html")
    page = visit(tmp_path / "out.html")
    page.locator(".glass").first.click(position={"x": 20, "y": 5})
    expect(page.locator(".runs h3")).to_have_text("Runs at other = 1, level = 100")
    page.get_by_text("All points").click()
    page.get_by_text("More", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(240)


def test_a_recording_that_is_not_whole_is_no_pass(reported, visit, write, tmp_path):
    assert reported(write("lag.yaml", LAG), "--log", "lag.mcap")[0] == 0
    recording = read_recording("lag.mcap")
    recording.whole = False
    report_recording(recording, "part.html")
    page = visit(tmp_path / "part.html")
    expect(page.locator(".verdict")).to_have_text("Incomplete")
    expect(page.locator(".metric .state")).to_have_text("so far")


def test_a_settling_band_moves_with_its_goal_in_the_reports_of_a_run_and_of_its_recording(
    reported, visit, write, tmp_path
):
    text = """
        rate: 10 Hz
        duration: 2 s
        params: {goal: 1}
        blocks:
          x: {type: step, at: 1.5 s, before: 1, after: 3}
        metrics:
          settle: {settling_time: x, target: $goal, within: 0.25, below: 1.8 s}
    """
    status, path = reported(write("goal.yaml", text), "--at", "1", "goal=3", "--log", "goal.mcap")
    assert status == 0
    report_recording(read_recording(tmp_path / "goal.mcap"), tmp_path / "recorded.html")
    for page in map(visit, (path, tmp_path / "recorded.html")):
        expect(page.locator(".metric")).to_contain_text("1.5 s")
        lines = page.evaluate("page.scopes.scopes[0].limits(1, 0).map(({ xs, y }) => [...xs, y])")
        assert lines == [[0, 1, 0.75], [0, 1, 1.25], [1, 1.9, 2.75], [1, 1.9, 3.25]]
