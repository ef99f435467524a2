import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader

from blockrun.runtime import Block, Builder, GraphError, Input, Invalid, Output, load, read_recording
from blockrun.runtime.document.node import param_nodes
from blockrun.runtime.engine.simulation import Simulation
from blockrun.runtime.netlist.registry import find_block
from blockrun.runtime.record import recorder
from blockrun.runtime.record.boundary import for_replay
from blockrun.runtime.record.logs import open_logs

GRAPHS = Path(__file__).parents[2] / "graphs"
OWN_BLOCKS = """
    from pathlib import Path
    from blockrun.runtime import Block, Input, Output
    from tuning import GAIN

    class Meter(Block):
        y = Output()
        def reset(self):
            Path("opened").touch()
            self.values = iter(range(1000))
        def read(self):
            self.y = next(self.values)

    class Law(Block):
        u, y = Input(), Output()
        def output(self):
            self.y = GAIN * self.u

    class Motor(Block):
        u = Input()
        def write(self):
            Path("opened").touch()
"""
OWN_GRAPH = """
    rate: 10
    duration: 1
    blocks:
      meter: {type: own.py:Meter}
      law: {type: own.py:Law, in: meter}
      motor: {type: own.py:Motor, in: law}
    log: []
"""


@pytest.fixture
def recording(loop):
    load(loop()).run(log="run.mcap", seed=5)
    return read_recording("run.mcap")


@pytest.fixture
def own(write):
    write("robot/tuning.py", "GAIN = 2.0")
    write("robot/own.py", OWN_BLOCKS)
    load(write("robot/own.yaml", OWN_GRAPH)).run(log="run.mcap", compiled=False)
    Path("opened").unlink()
    return read_recording("run.mcap")


def test_cbi_lift_replays_exactly_with_its_files_gone(command):
    shutil.copytree(GRAPHS, "graphs")
    assert command("graphs/cbi_lift.yaml", "--log", "run.mcap", "--set", "payload_at=1s", "--at", "2s", "R=5")[0] == 0
    shutil.rmtree("graphs")
    status, report = command("replay", "run.mcap", "--json")
    assert (status, report["same"], report["tolerance"], report["ticks"], report["commands"]) == (0, True, 0, 5000, 4)
    status, text = command("replay", "run.mcap", "--set", "R=3.001")
    assert (status, "add.y.torso_add at tick 0 (t = 0 s): recorded" in text) == (1, True)


def test_the_first_difference_is_the_first(loop, command):
    load(loop("x0: 1", "x0: 0")).run(log="calm.mcap", changes={"1 s": {"k": -9}})
    drive = read_recording("calm.mcap")["drive"].ravel()
    limit = float(np.abs(drive[:100]).max())
    tick = int(np.argmax(np.abs(drive) > limit))
    status, report = command("replay", "calm.mcap", "--set", f"limit={limit!r}", "--json")
    replayed = np.sign(drive[tick]) * limit
    expected = {"signal": "drive.y", "element": "", "tick": tick, "t": tick / 100, "recorded": drive[tick]}
    assert (status, tick >= 100, report["difference"]) == (1, True, expected | {"replayed": replayed})


def test_blocks_may_be_renamed_and_added(recording, loop):
    added = "      drive: {type: saturation", "      same: {type: gain, k: 1, in: law}\n      out: {type: saturation"
    report = recording.replay(loop(*added, "in: law, min", "in: same, min", "drive", "out"))
    assert (report.same, report.commands, report.edited) == (True, 1, ["loop.yaml"])


def test_commands_count_first_and_a_cause_is_shown(recording, loop, command):
    status, text = command("replay", "run.mcap", loop("process_noise: 0.01", "process_noise: 0.02"))
    assert (status, "Edited since the recording: loop.yaml" in text) == (1, True)
    assert text.index("drive.y at tick") < text.index("may be the cause:\n  kf.x at tick")


def test_a_signal_can_differ_where_the_commands_do_not(loop, command):
    load(loop("[kf.x]", "[law]"), limit=0).run(log="run.mcap")
    status, text = command("replay", "run.mcap", "--set", "k=1")
    assert (status, "The commands agree exactly, but another signal differs:\n  law.y" in text) == (1, True)


def test_recorded_overrides_stand_over_an_edited_default_and_it_is_said(loop):
    load(loop(), k=-3).run(log="run.mcap")
    report = read_recording("run.mcap").replay(loop("k: -2", "k: -1"))
    assert (report.same, report.notes) == (True, ["The recorded run set k, which stands over the graph's own."])


def test_a_run_that_records_no_signal_has_nothing_to_compare(graph):
    graph("{rate: 1, duration: 3, blocks: {y: {type: noise}}, log: []}").run(log="run.mcap")
    assert read_recording("run.mcap").t.tolist() == [0, 1, 2]
    with pytest.raises(Invalid, match="no command or signal that was recorded"):
        read_recording("run.mcap").replay()


def test_the_rig_is_fed_and_not_run(recording, loop):
    assert recording.replay(loop("x0: 1", "x0: 5", "noise: 0.1,", "noise: 3,"), dropout=0.9).same


def test_tolerance_is_given_or_follows_from_the_build(recording, monkeypatch, command):
    assert not recording.replay(k=-2 - 1e-12).same
    assert command("replay", "run.mcap", "--set", "k=-2.0001", "--tolerance", "1e-3")[0] == 0
    for bad in ("-1", "wide", ".nan"):
        assert command("replay", "run.mcap", f"--tolerance={bad}")[0] == 2
    recording.build["processor"] = "another"
    report = recording.replay(k=-2 - 1e-12)
    assert (report.same, report.tolerance, "another build (processor" in report.notes[0]) == (True, 1e-9, True)
    assert not recording.replay(k=-2.00001).same


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (("k: $k, in: kf.x", "k: $k, in: spare"), "loop.yaml:6:32: law reads spare.y, which was not recorded"),
        (("100 Hz", "50 Hz"), "the graph runs at 50 Hz, and the recording at 100"),
        (("plant", "body"), "gives none of the recorded commands (plant.u)"),
        (("gain", "gian"), "Did you mean gain?"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused(recording, loop, command, edits, message):
    status, text = command("replay", "run.mcap", loop(*edits))
    assert (status, message in text) == (2, True), text


def test_a_mistake_names_the_recorded_file_and_not_its_copy(recording, command):
    status, text = command("replay", "run.mcap", "--set", "k=[[1], [2]]")
    assert (status, text.startswith("loop.yaml:")) == (2, True), text


def test_a_fault_in_the_edited_controller_is_a_difference(recording, command):
    status, text = command("replay", "run.mcap", "--set", "k=1e308", "--set", "limit=1e308")
    assert (status, "stopped where the recorded run went on: loop.yaml:" in text) == (1, True), text


def test_inputs_are_fed_and_a_file_that_a_change_reads_is_recorded(graph, write):
    write("model.yaml", "{dt: 1, state: [x], modules: {one: {A: 1}}}")
    blocks = "{knob: {type: input}, out: {type: gain, k: $m.one.A, in: knob}}"
    text = f"{{rate: 10, params: {{m: model.yaml}}, blocks: {blocks}, log: [out]}}"
    plan = graph(text).plan.adapted(for_replay)
    with open_logs([Path("run.mcap")], plan, 0, paced=False) as logs, Simulation(plan, 0, True, print) as simulation:
        for tick in range(10):
            if tick == 5:
                write("model.yaml", "{dt: 1, state: [x], modules: {one: {A: 3}}}")
                params = param_nodes({"m": "model.yaml"})
                simulation.set(**params)
                logs.event(tick, "change", params=params, plan=simulation.plan)
            simulation["knob"] = tick**2
            simulation.step()
            logs.write(tick, simulation.tape.recorded(tick))
    recording = read_recording("run.mcap")
    Path("model.yaml").unlink()
    assert (recording["out"].ravel()[[4, 5]].tolist(), recording.replay().same) == ([16, 75], True)
    assert recording.replay(m={"one": {"A": [[2]]}}).difference == ("out.y", "", 1, 0.1, 1, 2)


def test_only_recorded_files_are_used_even_where_paths_are_absolute(write, tmp_path):
    write("far/data.csv", "a\n1\n2\n3\n")
    inner = "{d: {type: csv_source, file: data.csv}, g: {type: sum, signs: ++, in: [u, d]}}"
    part = write("far/part.yaml", f"{{inputs: [u], outputs: {{y: g}}, blocks: {inner}}}")
    write("near/data.csv", "a\n10\n20\n")
    blocks = f"{{d: {{type: csv_source, file: $file}}, p: {{type: '{part}', in: d}}}}"
    path = write("near/graph.yaml", f"{{rate: 1, duration: 3, params: {{file: none}}, blocks: {blocks}}}")
    load(path, file="near/data.csv").run(log="run.mcap")
    write("far/data.csv", "a\n7\n")
    write("near/data.csv", "a\n7\n")
    recording = read_recording("run.mcap")
    assert recording.replay().same
    report = recording.replay(path)
    assert (report.edited, report.difference.signal) == (["data.csv"], "p.d.y")


def test_a_large_data_file_is_found_by_its_hash(graph, write, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_ATTACHED", 3)
    write("data.csv", "a\n1\n2\n")
    graph("{rate: 1, duration: 2, blocks: {data: {type: csv_source, file: data.csv}}}").run(log="run.mcap")
    assert read_recording("run.mcap").replay().same
    write("data.csv", "a\n1\n3\n")
    with pytest.raises(GraphError, match=r"data\.csv is not as it was recorded"):
        read_recording("run.mcap").replay()


def test_blocks_that_read_or_write_are_never_run_or_opened(own, monkeypatch, tmp_path):
    monkeypatch.chdir("robot")
    report = read_recording("../run.mcap").replay()
    assert (report.same, report.commands, own["law"][-1], list(tmp_path.rglob("opened"))) == (True, 1, 18, [])


@pytest.mark.parametrize("name", ["own.py", "tuning.py"])
def test_a_users_code_is_imported_only_if_it_is_as_recorded(own, name):
    with Path("robot", name).open("a") as file:
        file.write("\nGAIN = 3.0\nopen('imported', 'w').close()\n")
    with pytest.raises(GraphError, match=f"{name} is not as it was recorded.*name a graph"):
        own.replay()
    assert not Path("imported").exists()
    report = own.replay("robot/own.yaml")
    assert (report.edited, report.command) == ([name], ("law.y", "", 1, 0.1, 2, 3))


def test_a_users_code_is_looked_for_beside_the_recording(own):
    Path("robot").rename("moved")
    with pytest.raises(GraphError, match=r"own\.py cannot be found"):
        own.replay()
    assert read_recording(shutil.move("run.mcap", "moved")).replay().same


class Double(Block):
    u, y = Input(), Output()

    def output(self):
        self.y = 2 * self.u


def built(kind, **params):
    builder = Builder(rate=10, duration=1, params={"top": np.array([np.inf, 0.5])})
    builder.add("noise", "noise", std=np.ones(2))
    builder.add("kept", "saturation", "noise", min=-np.inf, max="$top")
    builder.add("out", kind, "kept", **params)
    return builder.build()


def test_a_built_graph_replays_from_the_recording():
    built(find_block("gain"), k=2).run(log="run.mcap", seed=4, changes={0.5: {"top": np.zeros(2)}})
    assert read_recording("run.mcap").replay().same


def test_a_built_graph_with_a_class_of_its_own_must_be_built_again():
    built(Double).run(log="run.mcap", compiled=False)
    recording = read_recording("run.mcap")
    with pytest.raises(GraphError, match=r"the class Double.*recording\.replay\(graph\)"):
        recording.replay()
    assert recording.replay(built(Double)).same
    assert not recording.replay(built("gain", k=3)).same


def test_replay_stops_at_dropped_rows_and_says_so(recording, loop, command):
    plan = load(loop()).plan.adapted(for_replay)
    for name, kept in (("gap.mcap", [(0, 100), (150, 300)]), ("late.mcap", [(1, 300)])):
        with open_logs([Path(name)], plan, 5, paced=False) as logs:
            for start, stop in kept:
                logs.write(start, recording.rows[start:stop])
    status, text = command("replay", "gap.mcap")
    assert (status, text.startswith("Replayed 100 ticks"), "all agree" in text) == (3, True, False)
    assert command("replay", "gap.mcap", "--json")[1]["same"] is False
    assert command("replay", "gap.mcap", "--set", "k=1")[0] == 1
    assert "It lacks 50 rows, the first at tick 100.\nThe controller's state is unknown after a gap" in text
    with pytest.raises(Invalid, match="no row for tick 0"):
        read_recording("late.mcap").replay()


def test_a_replay_of_a_file_cut_short_is_no_pass(recording, command):
    whole = Path("run.mcap").read_bytes()
    last_rows = make_reader(BytesIO(whole)).get_summary().chunk_indexes[-2]
    Path("cut.mcap").write_bytes(whole[: last_rows.chunk_start_offset + last_rows.chunk_length + 100])
    report = read_recording("cut.mcap").replay()
    assert (report.difference, report.whole, report.same) == (None, False, False)
    assert command("replay", "cut.mcap")[0] == 3


def test_a_replay_that_leaves_out_a_command_is_no_pass(loop, command):
    load(loop("spare: {type: noise}", "spare: {type: gain, k: 1, in: law}")).run(log="two.mcap", compiled=False)
    status, report = command("replay", "two.mcap", loop(), "--json")
    assert (status, report["difference"], report["missing"]) == (1, None, ["spare.u"])


def test_a_row_number_in_place_of_a_name_is_explained(loop):
    load(loop()).run(0.1, compiled=False, log="rows.mcap")
    with pytest.raises(KeyError, match=r"recording\[NAME\]\[0\]"):
        read_recording("rows.mcap")[0]
