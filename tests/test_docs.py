"""Every example of the manual works. A page is followed as a reader would follow it, unless `OWN_TESTS` names it."""

import ast
import importlib
import json
import math
import re
import shutil
import textwrap
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest
import yaml
from manual import ROOT, blocks, commands, fenced, follow, save

import blockrun
from blockrun import linearize, load, sweep
from blockrun.drivers.protocols.odrive.codec import SETTINGS
from blockrun.tools import cli
from blockrun.tools.cli import options, usage

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
USER_PAGES = [page for page in PAGES if page != "docs/architecture.md"]
OWN_TESTS = {
    "docs/tutorial.md",
    "docs/cart-pole.md",
    "docs/learn-a-controller.md",
    "docs/python.md",
    "docs/writing-a-block.md",
    "docs/bring-up.md",  # drivers/test_bring_up_guide.py
    "docs/graph-format.md",  # runtime/test_graph_format.py
    "docs/g1.md",  # graphs/test_g1.py
    "docs/go1.md",  # graphs/test_go1.py
    "docs/so101.md",  # graphs/test_so101.py
    "docs/tuning.md",  # graphs/test_tuning_guide.py
    "docs/recording.md",  # record/test_recording.py
}
# A command with one of these words is only parsed, and its graph loaded.
NOT_RUN = {
    *("scan", "directions", "release", "emulate", "--emulate", "--read-only"),  # devices
    *("--live", "--view", "--realtime", "--watch", "--cluster", "forever"),  # the wall clock, or someone to attend
    *("graphs/cbi_lift.yaml", "graphs/imitation.yaml", "imitation.gif", "wave.gif"),  # slow
    *("log.npz", "a.csv", "run.mcap"),  # the reader's own data
}

# What the pages leave to their reader: files, and the graph around some blocks.
DRIVES = """VERSION ""
BO_ 128 Sync: 0 Host
BO_ 513 Rpdo1: 6 Host
 SG_ controlword : 0|16@1+ (1,0) [0|0] "" Drive
 SG_ target : 16|32@1- (1,0) [0|0] "" Drive
BO_ 385 Tpdo1: 8 Drive
 SG_ operating : 2|1@1+ (1,0) [0|0] "" Host
 SG_ fault : 3|1@1+ (1,0) [0|0] "" Host
 SG_ position : 16|32@1- (1,0) [0|0] "" Host
 SG_ torque : 48|16@1- (1,0) [0|0] "" Host
""" + "".join(
    f"""BO_ {16 + n} Command{n}: 3 Host
 SG_ current : 0|16@1- (0.001,0) [-30|30] "A" Drive
 SG_ enable : 16|1@1+ (1,0) [0|1] "" Drive
BO_ {32 + n} Status{n}: 6 Drive
 SG_ angle : 0|16@1- (0.01,0) [-180|180] "deg" Host
 SG_ speed : 16|16@1- (0.1,0) [-3000|3000] "rpm" Host
 SG_ state : 32|8@1+ (1,0) [0|255] "" Host
 SG_ error : 40|8@1+ (1,0) [0|255] "" Host
"""
    for n in (1, 2)
)
INERTIA = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
LINK = '<link name="{}"><inertial><mass value="1"/>' + INERTIA + "</inertial></link>"
LIMIT = '<limit lower="-2" upper="2" effort="50" velocity="3"/>'
JOINT = '<joint name="to_{1}" type="revolute"><parent link="{0}"/><child link="{1}"/>' + LIMIT + "</joint>"
ARM = [*map(LINK.format, ("base", "upper", "tool")), JOINT.format("base", "upper"), JOINT.format("upper", "tool")]
SIX_JOINTS = [*map(LINK.format, range(7)), *(JOINT.format(link, link + 1) for link in range(6))]
ENDPOINTS = {name: {"id": number} for number, name in enumerate(SETTINGS, 200)}
FILES = {
    "drives.dbc": DRIVES + "".join(f'VAL_ {32 + n} state 0 "Off" 1 "Running";\n' for n in (1, 2)),
    "arm.urdf": f'<robot name="arm">{"".join(ARM)}</robot>',
    "so101.urdf": f'<robot name="so101">{"".join(SIX_JOINTS)}</robot>',
    "flat_endpoints.json": json.dumps({"fw_version": "0.6.10", "hw_version": "4.4.58", "endpoints": ENDPOINTS}),
    "motor_pid.params.yaml": "{version: 1, params: {kp: 35}}",
    "maps.yaml": (ROOT / "graphs/maps/arms.yaml").read_text(encoding="utf-8"),
}
LIMITS = "min: -1, max: 1, max_speed: 2, max_effort: 3"
AROUND = """
rate: 500 Hz
params:
  models: models/pendulum.yaml
  limits: &limits {%s, kp: 20, kd: 0.5}
blocks:
  goal: {type: constant, value: [0, 0]}
  bend: {type: constant, value: [0]}
  controller: {type: constant, value: [0, 0]}
  sensors: {type: constant, value: [0, 0]}
  command: {type: constant, value: [0]}
  leader: {type: constant, value: [0, 0, 0, 0], names: [pan, lift, flex, roll]}
  follower: {type: servos, in: [leader, leader, leader], joints: [pan, lift, flex, roll], <<: *limits}
rigs:
  shown:
    blocks:
""".replace("%s", LIMITS)
DRIVE = "arm:\n  type: dbc_servos\n  in: command\n  port: socketcan:can0\n  dbc: drives.dbc\n  joints: [a]\n"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "graphs", tmp_path / "graphs")
    monkeypatch.chdir(tmp_path)


def test_the_tutorial_shows_what_its_reader_will_see(capsys):
    follow("docs/tutorial.md")
    assert all(Path(name).stat().st_size for name in ("motor.svg", "motor.png", "motor.csv", "motor.html"))
    assert cli.main(["motor.yaml", "--set", "kp=40", "--set", "kd=0.5"]) == 0
    graph = Path("motor.yaml")
    graph.write_text(graph.read_text().replace("max: 12 V", "max: 12 A"))
    assert cli.main(["check", "motor.yaml"]) == 2
    printed = {line.strip() for line in "".join(capsys.readouterr()).splitlines()}
    shown = {line.strip() for line in "".join(fenced("docs/tutorial.md", "text")).splitlines()}
    assert shown - printed == set()


def test_the_cart_pole_does_what_its_page_says():
    follow("docs/cart-pole.md")
    assert all(Path(name).stat().st_size for name in ("balance.html", "margins.png", "sweep.html"))
    growth = math.log(max(abs(np.linalg.eigvals(modules("model.yaml")["nominal"]["A"])))) * 200
    assert growth == pytest.approx(math.sqrt(9.81 * 1.2 / 0.5))

    graph = load("balance.yaml")
    result = graph.run()
    assert (result.metrics["settling"], result.in_python) == (pytest.approx(1.9, abs=0.05), {})
    phases = [linearize(graph, loop=at).margins[at].phase.value for at in ("motor@body", "lqr")]
    assert np.degrees(phases) == pytest.approx([30.5, 54.3], abs=0.05)
    swept = sweep(graph, {"R": [0.1, 1], "length": [0.2, 0.4, 0.6, 0.8, 1]}, workers=1)
    assert (~swept.broken[..., 0]).tolist() == [[0, 1, 1, 0, 0], [0, 1, 1, 0, 0]]
    assert np.argwhere(swept.count("margin") == 0).tolist() == [[0, 0], [0, 4]]
    assert [name for name, broke in swept.broke.items() if broke[1, 3, 0]] == ["margin"]
    assert math.degrees(swept.mean("margin")[1, 3]) == pytest.approx(14.7, abs=0.05)
    assert np.argwhere(swept.mean("tilt") > math.pi / 2).tolist() == [[0, 4]]


def test_a_controller_is_learned_from_a_loggers_file():
    follow("docs/learn-a-controller.md")
    assert Path("log.csv").read_text().startswith(fenced("docs/learn-a-controller.md", "text")[0])
    growths = [
        math.log(max(abs(np.linalg.eigvals(each["A"])))) * 500 for each in modules("my_graphs/mine.yaml").values()
    ]
    assert growths == pytest.approx([2, 2], abs=0.2)


def modules(name):
    return yaml.safe_load(Path(name).read_text(encoding="utf-8"))["modules"]


def test_the_python_page_runs():
    examples = fenced("docs/python.md", "python")
    assert all("assert" in example for example in examples)
    for example in examples:
        exec(example, {})


def test_the_blocks_shown_are_real(graph, write):
    spring, linear, pendulum = fenced("docs/writing-a-block.md", "python")
    assert spring == (ROOT / "graphs/my_blocks.py").read_text()
    write("linear.py", linear)
    text = "{rate: 1, blocks: {u: {type: step, at: 0}, x: {type: 'linear.py:Linear', in: u, A: 0.5, B: 1}}}"
    result = graph(text).run(4)
    assert (result["x"].ravel().tolist(), result.in_python) == ([0, 1, 1.5, 1.75], {})
    write("swing.py", pendulum)
    text = "{rate: 100, blocks: {u: {type: step, at: 0}, p: {type: 'swing.py:Pendulum', in: u, mass: 100, length: 1}}}"
    result = graph(text).run(2)
    assert (result["p.x.angle"].max(), result.in_python) == (pytest.approx(2 / 981, rel=1e-3), {})


def test_the_readmes_graph_passes(graph):
    assert graph(fenced("README.md", "yaml")[0]).run().passed


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", read(page))


def lacks_robots(text):
    """Whether a graph names robots that are not installed. They come with the extra `verify`."""
    return "package://example-robot-data" in text and not any(distributions(name="example-robot-data"))


def try_command(words, status):
    match words:
        case ["blockrun", *arguments] if NOT_RUN.isdisjoint(arguments):
            assert cli.main(arguments) == status, words
        case ["blockrun", *arguments]:
            given = usage.parse(arguments)
            if "rig" in given and not lacks_robots(read(given.graph) if (ROOT / given.graph).is_file() else ""):
                graph = options.graph(given)
                varied = [each.partition("=")[0] for each in getattr(given, "over", [])]
                assert set(varied) <= set(graph.plan.document.mapping()["params"].mapping() if varied else ()), words
        case ["make", target]:
            assert f"\n{target}:" in read("Makefile")
        case [".venv/bin/python" | "python", script, *_]:
            assert (ROOT / script).is_file()
        case _:
            assert words[0] in ("pip", "dask"), f"cannot type {words}"


def try_yaml(text):
    """A graph is run for a few ticks. Blocks, or a DBC drive's keys, are loaded with a graph around them."""
    if lacks_robots(text):
        return
    if re.search(r"(?m)^rate:", text):
        Path("shown.yaml").write_text(text, encoding="utf-8")
        graph = load("shown.yaml")
        if not graph.plan.devices:
            graph.run(5 / graph.plan.rate, compiled=False)
    elif re.search(r"(?m)^\w", text):
        if "type:" not in text:
            text = DRIVE + textwrap.indent(text + LIMITS.replace(", ", "\n"), "  ")
        Path("shown.yaml").write_text(AROUND + textwrap.indent(text, " " * 6), encoding="utf-8")
        load("shown.yaml", rig="shown")


@pytest.mark.parametrize("page", [page for page in PAGES if page not in OWN_TESTS and blocks(page)])
def test_the_examples_work(page, write):
    for name, text in FILES.items():
        write(name, text)
    for folder in ("models", "subgraphs"):
        shutil.copytree(f"graphs/{folder}", folder)
    for language, text in blocks(page):
        if re.match(r"# [\w/]+\.\w+\n", text):
            save(text)
        if language == "sh":
            for words, status in commands(text):
                try_command(words, status)
        elif language == "yaml":
            try_yaml(text)
        elif language == "python":
            exec(text, {"__name__": "example"})


def public_names():
    """Those that a type checker sees."""
    stub = ast.parse(read("__init__.pyi"))
    return {name.asname for node in stub.body if isinstance(node, ast.ImportFrom) for name in node.names}


@pytest.mark.parametrize("page", USER_PAGES)
def test_a_page_uses_only_the_front_door(page):
    text = read(page)
    assert re.findall(r"(?:from|import) blockrun\.\S+", text) == []
    others = {"blocks", "schema", "json", "conf"}  # the entry-point group, and the ends of files' names
    assert set(re.findall(r"\bblockrun\.(\w+)", text)) - others <= public_names()
    assert re.findall(r"\bblockrun\.(?:drivers|blocks)\.\w+", text) == []


def test_the_python_page_lists_the_whole_interface():
    table = read("docs/python.md").partition("## The whole interface")[2]
    methods = {"run", "start", "replay", "blockrun"}
    assert set(re.findall(r"`(\w+)`", table)) - methods == {*public_names(), "__version__"}
    assert set(blockrun.__all__) <= {*public_names(), "__version__"}


RELEASED_IMPORTS = {
    "runtime": "Block Builder Fault GraphError Input Invalid Names Ode Output Param State load read_recording",
    "runtime.foreign": "array_at call",
    "runtime.learned": "save_learned",
    "runtime.linalg": "add_matvec matvec",
    "drivers.blocks": "Sensors Servos",
    "drivers.driver": "BRAKE HOLD POSITION RELEASE STAY Driver Drives Stop",
    "drivers.emulators.firmware": "Drive Every Firmware Reply",
    "drivers.links": "Frame",
    "tools.identify": "Model identify",
    "tools.linearize": "linearize save_models",
    "tools.page": "report",
    "tools.page.recording": "report_recording",
    "tools.page.sweep": "report_sweep",
    "tools.sweep": "SweepInterrupted sweep",
    "tools.train": "train",
}


@pytest.mark.parametrize("module", RELEASED_IMPORTS)
def test_what_the_released_manual_imported_is_still_there(module):
    home = importlib.import_module(f"blockrun.{module}")
    assert [name for name in RELEASED_IMPORTS[module].split() if not hasattr(home, name)] == []


@pytest.mark.parametrize("page", [page for page in PAGES if page != "docs/blocks.md"])
def test_every_example_names_a_known_language(page):
    """Any other would go untried. The fences of the generated reference hold equations."""
    assert len(re.findall(r"(?m)^ *```", read(page))) == 2 * len(blocks(page))
    assert {language for language, _ in blocks(page)} <= {"sh", "yaml", "python", "text", "diff"}


@pytest.mark.parametrize("name", usage.COMMANDS)
def test_every_option_is_listed(name, capsys):
    with pytest.raises(SystemExit):
        cli.main([name, "--help"])
    synopsis = capsys.readouterr().out.partition("\n\n")[0]
    page = read("docs/command-line.md")
    (row,) = re.findall(rf"(?m)^\| `blockrun \[?{name}\b.*", page)
    if name == "run":
        row = "".join(re.findall(r"(?m)^\| `-[^|]*", page))
    real, listed = (set(re.findall(r"(?<=[ \[(`])--?[a-z][a-z-]*", text)) for text in (synopsis, row))
    assert listed <= real
    assert real - listed - {"-h"} <= ({"--set", "--params", "--rig"} if "--params" in real else set())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]+\.\w+)?(?:#([\w-]+))?\)", prose(page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
