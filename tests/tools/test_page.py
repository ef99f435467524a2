"""The reports, as a user meets them: written by the commands, and opened in headless Chromium."""

import errno
import io
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from pages import LAG, click_wire, data_of, find, reading, scope, settle, slide_to
from PIL import Image
from playwright.sync_api import expect

from blockrun.runtime import Builder, Fault, GraphError, Invalid, load, read_recording
from blockrun.tools import cli
from blockrun.tools.diagram import sheets
from blockrun.tools.page import RunReport, channels, html_file, report

GRAPHS = Path(__file__).parents[2] / "graphs"
MARKUP = "</script><img src=x onerror=alert(1)><!-- $$x$$ &amp; $code"


def test_the_lift_report_answers_to_the_mouse(reported, visit):
    status, path = reported(GRAPHS / "cbi_lift.yaml", "--duration", "0.2", "--set", "payload_at=0.1")
    page = visit(path)
    assert status == 0
    expect(page.locator(".verdict")).to_have_text("Passed")
    expect(page.locator(".metric").first).to_contain_text("must be below 1 deg")
    data = data_of(path)
    assert [signal["label"] for signal in data["signals"] if signal.get("stacked")] == ["weights"]
    carried = [data["signals"][place] for sheet in data["sheets"] for _, place in sheet["wires"]]
    assert all(len(signal["elements"]) == signal["size"] for signal in carried)

    click_wire(page, "payload.y")  # which is not in the log
    expect(scope(page, "payload").locator("h3")).to_have_text("payloadkg")
    seen = []
    for tick in (25, 90):
        slide_to(page, tick)
        page.evaluate("new Promise(requestAnimationFrame)")
        seen.append((reading(page, "payload"), page.locator(".pose").evaluate("canvas => canvas.toDataURL()")))
    assert [mass for mass, _ in seen] == [0, 2.9]
    assert seen[0][1] != seen[1][1]
    expect(page.locator(".clock")).to_have_text("0.180 s")

    page.locator("#block-estimators").click()
    expect(page.locator(".trail button")).to_have_text(["cbi_lift", "estimators"])
    page.locator('[data-name="estimators.loaded"]').click()
    expect(page.locator(".equations")).to_contain_text("x[k|k] = x[k|k-1] + K e[k]")
    expect(page.locator(".inspector .matrix").first.locator("td")).to_have_count(16)
    page.locator(".trail button").first.click()
    expect(page.locator("#block-servo")).to_be_visible()
    page.go_back()
    expect(page.locator(".inspector h3")).to_have_text("estimators.loaded")
    page.get_by_label("Close", exact=True).click()
    for _ in range(3):
        page.go_back()
    expect(page.locator(".trail button")).to_have_text(["cbi_lift"])
    page.go_forward()
    expect(page.locator(".trail button")).to_have_text(["cbi_lift", "estimators"])

    for text, first in [
        ("kalman", "estimators.emptykalman"),
        ("torso_add", "add.torso_addplot"),
        ("add.y.ankle_add", "add.y.ankle_addplot"),
        ("PEAK pitch", "peak_pitchmetric"),
        ("lqrs", "lqrs"),
    ]:
        expect(find(page, text).first).to_contain_text(first)

    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    tops = [page.locator(part).first.bounding_box()["y"] for part in ("header", ".metric", ".diagram", ".scope")]
    assert tops == sorted(tops)
    assert page.get_by_label("Time", exact=True).bounding_box()["width"] > 300


@pytest.mark.parametrize(("log", "plots"), [("both", [2]), ("held", [1, 1]), ("both, both.y.a", [1, 2])])
def test_a_metrics_element_is_not_plotted_again_beside_its_logged_vector(reported, write, log, plots):
    graph = LAG.replace("log: [held]", f"  both: {{type: mux, in: [ref, held], names: [a, b]}}\nlog: [{log}]")
    data = data_of(reported(write("lag.yaml", graph.replace("peak: held", "peak: both.y.a")))[1])
    assert [data["signals"][place]["size"] for place in data["shown"]] == plots


def test_plots_share_their_cursor_and_zoom_and_the_diagram_pans(reported, visit, write):
    page = visit(reported(write("lag.yaml", LAG), "--at", "1.5", "alpha=0.2")[1])
    expect(page.locator(".event")).to_have_text("change1.5 salpha = 0.2")
    click_wire(page, "err.y")
    glass = scope(page, "held").locator(".glass")
    expect(glass).to_be_visible()
    page.wait_for_function("() => page.scopes.scopes.every(scope => scope.chart.view)")
    box = glass.bounding_box()

    def move(t):
        page.mouse.move(box["x"] + box["width"] * t / 1.99, box["y"] + 20)

    move(0.6)
    assert reading(page, "err") == pytest.approx(0.9**10, rel=1e-3)
    assert reading(page, "held") == pytest.approx(1 - 0.9**10, rel=1e-3)
    page.get_by_label("Show angles in degrees or radians").click()
    expect(scope(page, "err").locator(".reading")).to_have_text(f"{np.degrees(0.9**10):.4g}")
    move(0.4)
    page.mouse.down()
    move(0.8)
    page.mouse.up()
    page.evaluate("new Promise(requestAnimationFrame)")
    ranges = page.evaluate(
        "page.scopes.scopes.map(({chart}) => [chart.figure.x_range.start, chart.figure.x_range.end])"
    )
    np.testing.assert_allclose(ranges, [[0.4, 0.8]] * 2, atol=0.01)
    page.get_by_role("button", name="Overlay held").click()
    expect(page.locator(".scope .entry")).to_have_text([re.compile("^err"), re.compile("^held")])

    block = page.locator("#block-move")
    block.hover()
    before = block.bounding_box()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 50, before["y"] + before["height"] / 2)
    page.mouse.up()
    assert block.bounding_box()["x"] == pytest.approx(before["x"] + 50, abs=1)
    expect(page.locator(".inspector")).to_be_hidden()
    page.get_by_label("Zoom in").click()
    block.hover()
    assert block.bounding_box()["width"] == pytest.approx(1.5 * before["width"], rel=0.02)


def test_users_text_stays_text_and_a_fault_names_no_folder(reported, visit, write, tmp_path):
    write(
        "my blocks/odd.py",
        f"""
        from blockrun.runtime import Block, Output, Text

        class Odd(Block):
            {MARKUP + chr(10) * 2 + MARKUP!r}
            y = Output(doc={MARKUP!r})
            word = Text(default="")

            def output(self):
                if self.t > 0.25:
                    raise ValueError({MARKUP!r} + __file__)
                self.y = self.t
        """,
    )
    word = json.dumps(MARKUP)
    graph = f"""
        version: 1
        description: {word}
        rate: 10 Hz
        duration: 1 s
        params: {{word: {word}}}
        blocks:
          odd: {{type: "my blocks/odd.py:Odd", word: $word}}
        """
    status, path = reported(write("<img src=x>.yaml" if os.name == "posix" else "graph.yaml", graph))
    page = visit(path)
    assert status == 3
    assert tmp_path.name not in path.read_text("utf-8")
    page.locator("#block-odd").click()
    for place in ("header p", ".alarm", ".event", ".equations", ".inspector dd", '[aria-label="Params"]'):
        expect(page.locator(place).first).to_contain_text(MARKUP)
    expect(page.locator(".verdict")).to_have_text("Fault")
    assert page.locator("img").count() == 0
    assert reading(page, "odd") == 0.2


def test_a_spike_survives_thinning_and_the_store_takes_more(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(channels, "MOST_PER_CHANNEL", 64)
    builder = Builder(rate=1000, duration=2)
    builder.add("spike", "step", at=1.234, until=1.235, after=-7)
    report(builder.build(), tmp_path / "out.html", compiled=False)
    page = visit(tmp_path / "out.html")
    expect(page.locator(".remark")).to_have_text("min and max per 64 ticks")
    slide_to(page, 1234)
    expect(page.locator(".reading")).to_have_text("−7 … 0")
    assert page.evaluate("page.scopes.scopes[0].chart.figure.y_range.start") < -7

    page.evaluate("page.store.append({channels: [0], tick: 2048, low: Float32Array.of(1, 20, 3)})")
    page.wait_for_function("() => page.scopes.scopes[0].chart.figure.y_range.end > 20")
    slide_to(page, 2050)
    expect(page.locator(".reading")).to_have_text("3")

    page.evaluate("""page.store.appendPoses({name: "box", rows: 1, columns: 13, tick: 0, span: 1,
        values: Float32Array.of(0, 0, 1, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0)})""")
    page.evaluate("new Promise(requestAnimationFrame)")
    picture = Image.open(io.BytesIO(page.locator(".pose").screenshot())).convert("RGB")
    red, _, blue = picture.getpixel((picture.width // 2, picture.height // 2))
    assert blue > red + 20


def test_two_humanoids_stand_apart(reported, visit):
    page = visit(reported(GRAPHS / "imitation_mocap.yaml", "--duration", "2", "--no-compile")[1])
    picture = np.array(Image.open(io.BytesIO(page.locator(".pose").screenshot())).convert("RGB"), int)
    red, green, blue = picture.transpose(2, 0, 1)
    first, second = (
        np.nonzero(strong > np.maximum(red, weak) + 25)[1] for strong, weak in [(blue, green), (green, blue)]
    )
    assert np.median(second) - np.median(first) > picture.shape[1] / 3

    def seen():
        settle(page)
        return page.locator(".pose").evaluate("canvas => canvas.toDataURL()")

    views = [seen()]
    page.locator(".pose").drag_to(page.locator(".pose"), target_position={"x": 40, "y": 100})
    views.append(seen())
    page.keyboard.press("ArrowDown")
    assert len({*views, seen()}) == 3


def test_what_had_no_room_is_said(reported, visit, write, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_WIRES", 2)
    graph = LAG.replace("blocks:", "blocks:\n  wide: {type: constant, value: " + str([0] * 1300) + "}")
    page = visit(reported(write("lag.yaml", graph), "--duration", "0.02")[1])
    expect(page.locator(".listing")).to_contain_text("no room to draw these 6 blocks")
    find(page, "wid")
    page.get_by_role("button", name=re.compile("wide.?plot")).click()
    expect(page.get_by_role("status").filter(has_text="wide")).to_contain_text("was not kept")


def test_a_sweep_shows_its_metrics_and_runs(reported, visit, write):
    graph = write("lag.yaml", LAG.replace("{alpha: 0.1}", "{alpha: 0.1, word: a}"))
    words = f"word=plain,{json.dumps('$$x$$<b>')}"
    status, path = reported("sweep", graph, "--over", "alpha=0.1,0.5,1.5", "--over", words, "--workers", "1")
    page = visit(path)
    assert status == 1
    expect(page.locator(".verdict")).to_have_text("2 runs broke a bound")
    expect(page.locator(".legend")).to_contain_text("word = $$x$$<b>")
    for _ in range(2):
        page.locator("th button", has_text="top").click()
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(["1.5", "plain", "0", "1.5", "broken"])
    page.locator(".glass").click(position={"x": 5, "y": 140})
    expect(page.locator("tbody tr td:first-child")).to_have_text(["0.1", "0.1"])  # both words, at one place
    page.get_by_label("The param along the x axis").press("ArrowDown")
    expect(page.locator(".legend .entry")).to_have_count(3)
    page.locator("#block-move").click()
    expect(page.locator(".inspector dd")).to_have_text("0.1")


def test_a_report_may_fetch_nothing_and_carries_the_licence(reported, write):
    text = reported(write("lag.yaml", LAG))[1].read_text("utf-8")
    policy = re.search(r'Content-Security-Policy" content="(.*?)"', text)[1]
    sources = {
        source for rule in policy.split("; ") for source in rule.split()[1:] if not source.startswith("'sha256-")
    }
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'unsafe-inline'", "data:"}
    assert "Bokeh Contributors" in text


def test_a_bad_place_is_found_before_the_run(write, tmp_path, capsys):
    graph = write("lag.yaml", LAG)
    for command in ("run", "sweep"):
        for name, cure in (("out.txt", "End it with .html"), ("no/out.html", "Choose another place")):
            assert cli.main([command, str(graph), "--report", str(tmp_path / name)]) == 2
            assert re.match(f"--report: .*{cure}", capsys.readouterr().err)
    with pytest.raises(Invalid, match=r"End it with \.html"):
        report(load(graph), tmp_path / "out.txt")


@pytest.mark.parametrize("flag", ["yes", "emulate", "realtime"])
def test_from_python_a_word_is_not_taken_for_a_flag(graph, tmp_path, flag):
    with pytest.raises(GraphError, match=f"{flag}: expected True or False"):
        report(graph(LAG), tmp_path / "out.html", compiled=False, **{flag: "no"})


def test_from_python_a_fault_is_raised_after_its_report(graph, tmp_path):
    with pytest.raises(Fault, match="became"):
        report(graph(LAG, alpha=1e200), tmp_path / "out.html", compiled=False)
    assert [event["kind"] for event in data_of(tmp_path / "out.html")["events"]] == ["fault"]


def test_a_full_disk_does_not_hide_the_runs_own_fault(reported, write, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(html_file, "atomic_write", full)
    assert reported(write("lag.yaml", LAG), "--set", "alpha=1e200")[0] == 3
    printed = capsys.readouterr()
    assert re.search("became.*\ncannot write out.html: No space left", printed.err)
    assert "Wrote" not in printed.out


def test_a_real_time_run_watches_fewer_wires(graph):
    plan = graph(LAG.replace("blocks:", "blocks:\n  wide: {type: constant, value: " + str([0] * 300) + "}")).plan
    assert [len(RunReport(plan, realtime).channels.kept) for realtime in (False, True)] == [305, 5]


def test_a_recording_gives_the_report_of_its_run(reported, visit, tmp_path):
    lift = GRAPHS / "cbi_lift.yaml"
    direct = data_of(reported(lift, "--duration", "0.02", "--at", "0.01", "R=4", "--log", "lift.mcap")[1])
    assert cli.main(["report", "lift.mcap"]) == 0
    recorded = data_of(tmp_path / "lift.html")
    for key in ("metrics", "events", "sheets", "blocks", "actors", "ticks"):
        assert recorded[key] == direct[key], key
    pitch = np.degrees(read_recording("lift.mcap")["robot.pitch"][-1].item())
    assert reading(visit(tmp_path / "lift.html"), "robot.pitch") == pytest.approx(pitch, rel=1e-3)


def test_a_real_time_recording_without_its_code_still_has_plots(reported, visit, write, tmp_path, capsys):
    code = write("mine.py", "from blockrun.blocks.signals.sources import Ramp\nclass Mine(Ramp): ...")
    metrics = "metrics: {top: {peak: x, below: 0.12}}"
    write("g.yaml", "{rate: 20 Hz, duration: 0.25 s, blocks: {x: {type: 'mine.py:Mine', slope: 1}}, " + metrics + "}")
    assert reported("g.yaml", "--realtime", "--log", "g.mcap")[0] == 1
    assert data_of(tmp_path / "out.html")["metrics"][0]["broken_at"] == 0.15
    assert data_of(tmp_path / "out.html")["timing"]["lateness"][-1][1] > 0
    code.unlink()
    assert cli.main(["report", "g.mcap", "-o", "g.html"]) == 0
    page = visit(tmp_path / "g.html")
    expect(page.locator(".notice").first).to_contain_text("mine.py cannot be found")
    assert reading(page, "x") == 0.2
    page.get_by_text("Plot each tick").click()
    expect(scope(page, "tick timing").locator(".entry")).to_contain_text(["lateness", "read", "compute", "write"])

    assert cli.main(["report", "g.yaml"]) == 2
    assert "not an MCAP file" in capsys.readouterr().err
