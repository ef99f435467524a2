"""A value of the wrong Python type is named, at the line that passed it."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from blockrun.runtime import Builder, GraphError, Invalid, load, read_recording
from blockrun.runtime.learned import save_learned
from blockrun.tools.cli import main
from blockrun.tools.identify import identify
from blockrun.tools.linearize import linearize, save_models
from blockrun.tools.page import report, report_recording, report_sweep
from blockrun.tools.sweep import sweep

TEXT = "{rate: 10, duration: 1, params: {k: 1}, blocks: {n: {type: noise, std: $k}, x: {type: input}}}"
MISTAKES = {
    "path": lambda graph: load(3),
    "rig": lambda graph: load("graph.yaml", rig=3),
    "changes": lambda graph: graph.run(changes=[(0.5, {"k": 2})]),
    "log": lambda graph: graph.run(log=True),
    "save": lambda graph: graph.run(save=True),
    "inject": lambda graph: graph.run(inject=[3]),
    "yes": lambda graph: graph.run(yes="no"),
    "compiled": lambda graph: graph.start(compiled="false"),
    "seed": lambda graph: graph.start(compiled=False).reset(1.5),
    "snapshot": lambda graph: graph.start(compiled=False).restore(None),
    "name": lambda graph: Builder(10).add(3, "noise"),
    "graph": lambda graph: sweep(Path("graph.yaml"), {"k": [1]}),
    "over": lambda graph: sweep(graph, ["k"]),
    "measure": lambda graph: sweep(graph, measure="n"),
    "hold": lambda graph: linearize(graph, hold="x=1"),
    "loop": lambda graph: linearize(graph, loop=3),
    "equilibrium": lambda graph: linearize(graph, equilibrium="no"),
    "modules": lambda graph: save_models("m.yaml", graph),
    "dt": lambda graph: identify([0], [0], "5 kg"),
    "report": lambda graph: report(graph, "r.html", log="r.csv"),
    "recording": lambda graph: report_recording("r.mcap", "r.html"),
    "result": lambda graph: report_sweep(graph, "r.html", None),
    "simulation": lambda graph: save_learned(graph, "maps.yaml"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_wrong_type_is_refused_by_name(graph, name):
    with pytest.raises(GraphError, match=rf"test_arguments.py:\d+: {name}: expected .*, found "):
        MISTAKES[name](graph(TEXT))


def test_other_wrong_types(graph):
    with pytest.raises(GraphError, match="expected a file's name"):
        read_recording(None)
    with pytest.raises(Invalid, match=r"x takes numbers of the shape \(\), found \[1, 2\]"):
        graph(TEXT).start(compiled=False)["x"] = [1, 2]


def test_only_a_graph_serves_as_one(graph):
    result = graph(TEXT).run(compiled=False)
    for tool, *others in [(linearize,), (report, "r.html"), (report_sweep, graph(TEXT), "r.html")]:
        with pytest.raises(GraphError, match="graph: expected what `load`"):
            tool(result, *others)


def test_saving_says_why_it_cannot(graph, tmp_path):
    with pytest.raises(GraphError, match="no block of this graph has anything to save"):
        save_learned(graph(TEXT).start(compiled=False), tmp_path / "maps.yaml")
    lag = graph("{rate: 10, blocks: {x: {type: input}, y: {type: low_pass, in: x, cutoff: 1 Hz}}}")
    plant = linearize(lag, input="x", output="y")
    with pytest.raises(Invalid, match="cannot write"):
        save_models(tmp_path / "missing/m.yaml", {"a": plant})
    with pytest.raises(GraphError, match=r"modules\['a'\]: expected what `linearize` returns"):
        save_models(tmp_path / "m.yaml", {"a": plant.A})


def test_a_seed_is_its_number_whatever_its_type(graph):
    loaded = graph(TEXT)
    first = loaded.run(seed=1, compiled=False)["n"][0]
    with loaded.start(compiled=False) as simulation:
        for seed in (1, 1.0, np.int32(1), np.float64(1)):
            simulation.reset(seed)
            simulation.step()
            assert simulation["n"] == first


def test_identify_takes_times_with_units_and_one_text_as_one_name(tmp_path):
    u, noise = np.random.default_rng(0).standard_normal((2, 2000))
    x = lfilter([0, 0, 0.1], [1, -0.9], u) + 0.001 * noise
    model = identify(x, u, "2 ms", window="20 ms", latency="2 ms", state="speed", input="torque", names="empty")
    plain = identify(x, u, 0.002, window=0.02, latency=0.002, state=["speed"], input=["torque"], names=["empty"])
    assert model.text() == plain.text()
    with pytest.raises(Invalid, match="gait is called known"):
        identify(x, u, 0.002, known="gait")
    with pytest.raises(Invalid, match="cannot write"):
        model.save(tmp_path / "missing/m.yaml")


@pytest.mark.parametrize("option", ["--seeds", "--workers"])
def test_the_command_line_names_a_count_by_its_option(option, capsys):
    assert main(["sweep", "graph.yaml", option, "0"]) == 2
    assert f"{option}: expected a whole number" in capsys.readouterr().err
