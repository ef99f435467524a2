"""Each format is parsed back, and what it draws is compared with the wires that the engine runs."""

import io
import itertools
import random
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.image
import pygraphviz
import pytest
from rich.console import Console

from blockrun.runtime import load
from blockrun.runtime.errors import Invalid
from blockrun.runtime.graph import Builder
from blockrun.tools.diagram import FORMATS, layout, paint, render, text_view
from blockrun.tools.diagram.from_plan import build

ROOT = Path(__file__).parents[2]
SVG = "{http://www.w3.org/2000/svg}"
ODD = 'a "b" <i>&amp; \\N %%{init}%% `c` 日本語'
ODD_NAMES = ["end", "graph", "node", "a-b", "a--b", "größe", "角度", "_x_"]

FILES = {
    "lag.yaml": """
inputs: [u]
outputs: {y: held, error: err}
blocks:
  err: {type: sum, signs: "+-", in: [u, held]}
  move: {type: gain, k: 0.1, in: err}
  held: {type: integrator, in: move}
""",
    "two.yaml": """
inputs: [u, thru]
outputs: {y: second, same: thru, u: first.error}
blocks:
  first: {type: lag.yaml, in: u}
  second: {type: lag.yaml, in: first, rate: 50 Hz}
""",
    "nested.yaml": """
rate: 100 Hz
blocks:
  a: {type: sine, frequency: 1}
  b: {type: constant, value: [1, 2, 3]}
  filt: {type: two.yaml, in: {u: [a, b.y.0], thru: b}}
  bank: {type: gain, each: {k: {lo: 1, mid: 2, hi: 3}}, split: {u: filt.same}}
  own: {type: gain, k: 2, each: {in: [a, bank.hi]}}
  lags: {type: lag.yaml, each: {rate: [100, 50]}, in: [[a, filt.u.0]]}
  out: {type: mux, in: [filt, filt.first.move, bank, own.1, lags.1.move.y.0]}
  errors: {type: gain, k: 1, in: lags.err}
""",
    "servo.yaml": """
rate: 1000 Hz
blocks:
  guard: {type: trip, in: arm.x.w, max: 10}
  encoder: {type: sensor, in: arm.x.q, rate: 250 Hz}
  arm: {type: state_space, in: motor, A: [[1, 0.001], [0, 1]], B: [[0], [0.001]], state: {q: rad, w: rad/s}}
  motor: {type: actuator, in: pid, max: 2 N m, latency: 2 ms}
  pid: {type: pid, in: [target, encoder, motor], kp: 12}
  target: {type: step, at: 0.1 s}
""",
    "a&b #1.yaml": "inputs: [end]\noutputs: {node: end}\n",
    "odd.yaml": f"rate: 1\ndescription: '{ODD}'\nblocks:\n  subgraph: {{type: 'a&b #1.yaml', in: end}}\n"
    + "".join(f"  {name}: {{type: delay, in: {source}}}\n" for source, name in itertools.pairwise(["_x_", *ODD_NAMES])),
}


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    found = {name: load(folder / f"{name}.yaml").plan for name in ("nested", "servo", "odd")}
    return found | {"lift": load(ROOT / "graphs/cbi_lift_published.yaml").plan}


def chain(stages):
    graph = Builder(rate=100)
    last = graph.add("ref", "step", at=0)
    for i in range(stages):
        graph.add(f"err{i}", "sum", [last, f"held{i}"], signs="+-")
        graph.add(f"move{i}", "gain", f"err{i}", k=0.1)
        last = graph.add(f"held{i}", "delay", f"move{i}")
    graph.add("both", "mux", ["ref", last])
    return graph.build().plan


def tangle(seed):
    draw, graph = random.Random(seed), Builder(rate=100)
    names = [graph.add(f"d{i}", "delay", f"s{draw.randrange(10)}") for i in range(4)]
    for i in range(10):
        names.append(graph.add(f"s{i}", "sum", draw.choices(names, k=draw.randint(1, 3))))
    return graph.build().plan


def engine_wires(plan):
    return {
        (str(ref), block.name)
        for block in plan.blocks
        for port in block.unresolved
        for wire in block.wires[port]
        for ref in wire.source.refs()
    }


def through_ports(edges, is_port):
    """The pairs of blocks that the edges join, by way of any number of subgraph ports."""
    sources = defaultdict(set)
    for source, target in edges:
        sources[target].add(source)

    def origins(end):
        return {origin for source in sources[end] for origin in (origins(source) if is_port(source) else [source])}

    return {(origin, end) for end in list(sources) if not is_port(end) for origin in origins(end)}


def groups(plan, kind, expand=False):
    root = ElementTree.fromstring(render(plan, ".svg", expand))
    return [group for group in root.iter(f"{SVG}g") if kind in group.get("class").split()]


def texts(group):
    return [text.text for text in group.iter(f"{SVG}text")]


def points(shape):
    return [tuple(map(float, point.split(","))) for point in shape.get("points").split()]


def bounds(group):
    """Of the front sheet of a stack, which is the last of the widest polygons."""
    boxes = [(*min(points(shape)), *max(points(shape))) for shape in group.iter(f"{SVG}polygon")]
    return max(reversed(boxes), key=lambda box: round(box[2] - box[0]))


def shown(plan, expand=False):
    console = Console(file=io.StringIO(), width=80)
    console.print(text_view(plan, expand))
    return [" ".join(line.split()) for line in console.file.getvalue().splitlines()]


@pytest.mark.parametrize("name", ["lift", "nested", "servo", "odd"])
def test_expanded_dot_has_the_engines_wires(plans, name):
    graph = pygraphviz.AGraph(string=render(plans[name], ".dot", expand=True).decode())
    edges = []
    for edge in graph.edges():
        source, target = edge
        if "/" not in source:
            cell = edge.attr["tailport"].split(":")[0]
            source += "." + re.search(f'port="{cell}"[^>]*>([^<]*)<', graph.get_node(source).attr["label"])[1]
        edges.append((str(source), str(target)))
    assert through_ports(edges, lambda end: "/" in end) == engine_wires(plans[name])


def test_dot_shows_feedback_as_tags(plans):
    graph = pygraphviz.AGraph(string=render(plans["lift"], ".gv").decode())
    tags = {(edge[0].attr["label"], str(edge[1])) for edge in graph.edges() if edge[0].attr["class"] == "tag"}
    assert tags == {("robot.x", "sensors"), ("joints.applied", "module"), ("estimate.y", "module")}


@pytest.mark.parametrize("name", ["lift", "nested", "servo"])
def test_expanded_mermaid_has_the_engines_wires(plans, name):
    names, around, edges = {}, [], []
    for line in render(plans[name], ".mmd", expand=True).decode().splitlines():
        if found := re.match(r' *subgraph n\d+\["([\w-]+)', line):
            around.append(found[1])
        elif line.strip() == "end":
            around.pop()
        elif found := re.match(r' *(n\d+)\["([\w-]+)', line):
            names[found[1]] = ".".join([*around, found[2]])
        elif found := re.fullmatch(r' *(n\d+) -\.?->(?:\|".*"\|)? (n\d+)', line):
            edges.append(found.groups())
    drawn = {(names[a], names[b]) for a, b in through_ports(edges, lambda end: end not in names)}
    assert drawn == {(ref.rpartition(".")[0], block) for ref, block in engine_wires(plans[name])}


@pytest.mark.parametrize("name", ["lift", "nested", "servo", "odd"])
def test_expanded_svg_names_every_block_and_wire(plans, name):
    plan = plans[name]
    blocks, wires = groups(plan, "block", True), groups(plan, "wire", True)
    assert {block.get("id") for block in blocks} == {f"block-{block.name}" for block in plan.blocks}
    assert len({wire.get("id") for wire in wires}) == len(wires)
    drawn = {(ref, wire.get("data-target")) for wire in wires for ref in wire.get("data-taps").split()}
    names = {block.name for block in plan.blocks}
    assert {(ref, target) for ref, target in drawn if target in names} == engine_wires(plan)


@pytest.mark.parametrize("name", ["lift", "nested", "servo", "odd", "folded", *range(12)])
def test_wires_join_their_blocks_and_touch_nothing_else(plans, name):
    plan = tangle(name) if isinstance(name, int) else chain(16) if name == "folded" else plans[name]
    boxes = {node.get("data-name"): bounds(node) for node in groups(plan, "node")}
    for a, b in itertools.combinations(boxes.values(), 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]

    steps, tips = set(), []
    for wire in groups(plan, "wire"):
        lines = [points(line) for line in wire.iter(f"{SVG}polyline")]
        source, target = (boxes[wire.get(end).split(".")[0]] for end in ("data-source", "data-target"))
        tips.append(points(wire.findall(f"{SVG}polygon")[-1])[0])
        for (x, y), side, box in ((lines[0][0], 2, source), (tips[-1], 0, target)):
            assert x == pytest.approx(box[side], abs=0.11)
            assert box[1] < y < box[3]
        steps |= {(lines[0][0], *min(step), *max(step)) for line in lines for step in itertools.pairwise(line)}
    assert len(set(tips)) == len(tips)

    for _, x0, y0, x1, y1 in steps:
        assert x0 == x1 or y0 == y1
        assert not any(x0 < box[2] - 1 and x1 > box[0] + 1 and y0 < box[3] and y1 > box[1] for box in boxes.values())
    for (one, *a), (other, *b) in itertools.combinations(steps, 2):
        shared = [min(a[axis + 2], b[axis + 2]) - max(a[axis], b[axis]) for axis in (0, 1)]
        assert one == other or min(shared) < -1 or max(shared) <= 0, "two signals run along one line"


def test_the_lift_reads_from_sensors_to_robot(plans):
    nodes = {node.get("data-name"): node for node in groups(plans["lift"], "node")}
    lefts = [bounds(nodes[name])[0] for name in ("sensors", "module", "weights", "command", "joints", "robot")]
    assert lefts == sorted(set(lefts))
    assert {"module ×2", "empty, loaded", "innovation", "[2×6]", "rad, rad/s"} <= set(texts(nodes["module"]))
    assert {(wire.get("data-source"), wire.get("data-target")) for wire in groups(plans["lift"], "feedback")} == {
        ("robot.x", "sensors"),
        ("joints.applied", "module"),
        ("estimate.y", "module"),
    }


def test_a_reference_inside_a_subgraph_gets_a_port(plans):
    nodes = {node.get("data-name"): texts(node) for node in groups(plans["nested"], "node")}
    assert "first.move.y" in nodes["filt"]
    assert {"1.move.y", "err.y"} <= set(nodes["lags"])
    assert {"(split)", "hi.y"} <= set(nodes["bank"])


def test_split_gives_each_copy_its_row(plans):
    sources = {wire.get("data-target"): wire.get("data-source") for wire in groups(plans["nested"], "wire", True)}
    assert [sources[f"bank.{copy}"] for copy in ("lo", "mid", "hi")] == ["bank.u.0", "bank.u.1", "bank.u.2"]


def test_a_pick_from_a_repeat_is_written_on_the_wire():
    graph = Builder(rate=1)
    graph.add("levels", "constant", each={"value": {"low": 1, "high": 2}})
    graph.add("top", "gain", "levels.y.high", k=1)
    plan = graph.build().plan
    (wire,) = groups(plan, "wire")
    assert (wire.get("data-source"), wire.get("data-taps")) == ("levels.y.high", "levels.high.y")
    assert ".high" in texts(groups(plan, "block")[0])


def test_a_long_chain_is_folded_and_its_long_wire_tagged():
    plan = chain(16)
    assert float(ElementTree.fromstring(render(plan, ".svg")).get("viewBox").split()[2]) < 1600
    assert Counter(text for tag in groups(plan, "tag") for text in texts(tag)) == {"ref.y": 2}


def test_text_follows_the_signal_whatever_the_order_in_the_file(plans):
    lines = shown(plans["servo"])
    heads = [line.split()[0] for line in lines[2:] if "<-" not in line and "->" not in line]
    assert heads == ["target", "pid", "motor", "arm", "encoder", "guard"]
    assert {"encoder sensor 250 Hz", "u <- arm.x.q rad", "x -> [2] rad, rad/s"} <= set(lines)
    assert [line for line in lines if "feedback" in line] == [
        "measured <- encoder.y rad feedback",
        "applied <- motor.applied N m feedback",
    ]


def test_text_opens_subgraphs_only_when_expanded(plans):
    inner = {"move gain k = 0.1 50 Hz", "+ <- u [2]", "− <- held.y [2] feedback", "first.move.y <- first.move.y [2]"}
    assert inner <= set(shown(plans["nested"], expand=True))
    assert inner.isdisjoint(shown(plans["nested"]))


def test_users_text_stays_text(plans):
    plan = plans["odd"]
    expected = {*ODD_NAMES, "subgraph", "a&b #1"}
    picture = ElementTree.fromstring(render(plan, ".svg"))
    assert picture.find(f"{SVG}desc").text == ODD
    assert expected <= set(texts(picture))
    by_graphviz = pygraphviz.AGraph(string=render(plan, ".dot").decode()).draw(format="svg", prog="dot")
    assert expected <= set(texts(ElementTree.fromstring(by_graphviz)))
    assert ODD in shown(plan)

    mermaid = render(plan, ".mmd").decode()
    labels = [re.search("%% (.*)", mermaid)[1], *"<br>".join(re.findall('"(.*)"', mermaid)).split("<br>")]
    assert not any(re.search(r'["<>&%`#]', re.sub(r"#\d+;", "", label)) for label in labels)
    assert expected | {ODD} <= {re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels}
    assert render(plan, ".png").startswith(b"\x89PNG")


def test_png_is_the_svg_at_300_dpi(plans):
    image = matplotlib.image.imread(io.BytesIO(render(plans["servo"], ".png")))
    for wire in groups(plans["servo"], "wire"):
        (x0, y0), (x1, y1) = points(wire.find(f"{SVG}polyline"))[:2]
        assert image[int((y0 + y1) / 2 * 300 / 72), int((x0 + x1) / 2 * 300 / 72), 0] < 0.5


def test_pdf_embeds_a_truetype_font(plans):
    pdf = render(plans["servo"], ".pdf")
    assert pdf.startswith(b"%PDF")
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_another_process_writes_the_same_bytes(plans, tmp_path):
    program = """
import sys
from pathlib import Path
from blockrun.runtime import load
from blockrun.tools.diagram.from_plan import build
from blockrun.tools.diagram import FORMATS, render, text_view
plan = load(sys.argv[1]).plan
text_view(plan), render(plan, ".dot"), render(plan, ".mmd")
assert "pygraphviz" not in sys.modules and "matplotlib" not in sys.modules
for suffix in FORMATS:
    Path(sys.argv[2], "lift" + suffix).write_bytes(render(plan, suffix, True))
"""
    subprocess.run([sys.executable, "-c", program, ROOT / "graphs/cbi_lift_published.yaml", tmp_path], check=True)
    for suffix in FORMATS:
        assert (tmp_path / f"lift{suffix}").read_bytes() == render(plans["lift"], suffix, True), suffix


def test_refusals_say_what_to_do(plans, monkeypatch):
    with pytest.raises(Invalid, match=r"Did you mean \.svg"):
        render(plans["lift"], ".svgz")
    monkeypatch.setattr(paint, "MOST_PIXELS", 1000)
    with pytest.raises(Invalid, match=r"1,000 in all.*\.svg or \.pdf"):
        render(plans["lift"], ".png")
    monkeypatch.setattr(layout, "MOST_BOXES", 10)
    with pytest.raises(Invalid, match=r"at most 10 .*text view"):
        render(plans["lift"], ".svg")
    monkeypatch.setattr(layout, "MOST_WIRES", 12)
    with pytest.raises(Invalid, match=r"wires, but at most 12 .*subgraphs"):
        render(plans["lift"], ".svg")


def test_a_plant_that_is_a_subgraph_comes_last_too():
    names = [node.name for node in build(load(ROOT / "graphs/cbi_lift.yaml").plan, False).sheet.nodes]
    assert names.index("sensors") < names.index("estimators") < names.index("servo") < names.index("robot")
