import numpy as np
import pytest

from blockrun.runtime import GraphError, load
from blockrun.runtime.csv.table import CsvFile
from blockrun.runtime.files.inputs import REPLAYING, set_context
from blockrun.runtime.replay import read_recording


@pytest.fixture
def graph(tmp_path):
    def make(text, options="", more="", rate=100, duration=1):
        (tmp_path / "data.csv").write_text(text)
        (tmp_path / "graph.yaml").write_text(
            f"version: 1\nrate: {rate}\nduration: {duration}\nblocks:\n"
            f"  src: {{type: csv_source, file: data.csv, {options}}}\n  {more}\n"
        )
        return load(tmp_path / "graph.yaml")

    return make


def test_a_clock_that_was_already_running(graph):
    text = "time,x\n1700000000,0\n1700000001,4\n"
    with pytest.raises(GraphError, match="from_first_row"):
        graph(text)
    assert graph(text, "from_first_row: true", rate=4).run(compiled=False)["src"].ravel().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_it_interpolates_and_holds_its_ends(graph, seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.choice(rng.uniform(0.1, 0.9, 50), rng.integers(1, 50)))  # uneven, and some repeat
    values = rng.normal(size=(len(times), 2))
    made = graph("a,t,b\n" + "".join(f"{a},{t},{b}\n" for t, (a, b) in zip(times, values, strict=True)))
    expected = np.column_stack([np.interp(np.arange(100) / 100, times, column) for column in values.T])
    np.testing.assert_allclose(made.run()["src"], expected, atol=1e-12)
    np.testing.assert_allclose(made.run(compiled=False)["src"], expected, atol=1e-12)


def test_another_length_compiles_nothing(graph):
    with graph("t,a,b\n0,1,2\n").start() as simulation:
        assert simulation.in_python == {}
    compiled = []
    graph("t,a,b\n0,1,2\n1,3,4\n2,5,6\n").start(report=lambda *step: compiled.append(step)).close()
    assert not compiled


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("period", [1, 5])
def test_without_times_it_gives_a_row_each_run(graph, period, compiled):
    made = graph("a,b\n" + "".join(f"{i},0\n" for i in range(15)), f"rate: {100 / period}, time: none")
    assert made.run(compiled=compiled)["src"][:, 0].tolist() == [min(k // period, 14) for k in range(100)]


def test_a_repeated_time_is_a_jump_on_that_very_tick(graph):
    result = graph("t (ms),a\n0,0\n9,0\n9,1\n", rate=1000, duration=0.012).run(compiled=False)
    assert result["src"].ravel().tolist() == [0] * 9 + [1] * 3


@pytest.mark.parametrize(
    ("options", "played"),
    [("time: Zeit", [0, 2, 4, 5]), ("time: Zeit (ms)", [0, 6, 6, 6]), ("time: none, columns: [a]", [0, 4, 6, 6])],
)
def test_the_time_column_may_be_named(graph, options, played):
    result = graph("Zeit,a\n0,0\n0.5,4\n1,6\n", options, rate=4).run(compiled=False)
    assert result["src"].ravel().tolist() == played


@pytest.mark.parametrize("seed", range(5))
def test_each_column_is_played_at_its_own_times(graph, seed):
    rng = np.random.default_rng(seed)
    times, values, topics = np.sort(rng.uniform(0, 1, 700)), rng.normal(size=700), rng.integers(3, size=700)
    topics[:300] %= 2  # one starts late
    rows = zip(times, values, topics, strict=True)
    text = "__time,/a/x,/b/x,/c/x\n" + "".join(f"{t},{',' * i}{x}{',' * (2 - i)}\n" for t, x, i in rows)
    expected = [np.interp(np.arange(100) / 100, times[topics == i], values[topics == i]) for i in range(3)]
    np.testing.assert_allclose(graph(text).run(compiled=False)["src"].T, expected, atol=1e-12)


def test_a_jump_stays_one_among_the_rows_of_other_columns(graph):
    result = graph("t,a,b\n0,0,\n0.5,,7\n0.5,0,\n0.5,1,\n", rate=4).run(compiled=False)
    assert result["src"].tolist() == [[0, 7], [0, 7], [1, 7], [1, 7]]


@pytest.mark.parametrize(
    ("time", "options", "played"),
    [
        ("Time [s]", "", [0, 0, 1, 0]),
        ("Time [s]", "hold: false", [0, 0.5, 1, 0]),
        ("t", "", [0, 0.5, 1, 0]),
        ("t", "hold: true", [0, 0, 1, 0]),
    ],
)
def test_a_logic_analysers_levels_are_held(graph, time, options, played):
    result = graph(f"{time},Channel 0\n0,0\n0.5,1\n0.75,0\n", options, rate=4).run(compiled=False)
    assert result["src"].ravel().tolist() == played


def test_chosen_columns_carry_their_names_and_units(graph):
    text, columns = "t,angle (deg),note,kf.x.gyro\n0,180,hello,2\n", "columns: [kf.x.gyro, angle]"
    result = graph(text, columns, "twice: {type: gain, k: 2, in: src.y.angle}").run(compiled=False)
    assert result["src"][0] == pytest.approx([2, np.pi])
    assert result["twice"][0] == pytest.approx(2 * np.pi)
    with pytest.raises(GraphError, match="rad"):
        graph(text, columns, "limit: {type: saturation, min: 0 m, max: 1 m, in: src.y.angle}")


def test_each_load_reads_the_rows_once_and_afresh(graph, monkeypatch):
    reads, read = [], CsvFile.read
    monkeypatch.setattr(CsvFile, "read", lambda *arguments: reads.append(1) or read(*arguments))
    first, second = graph("a\n1\n"), graph("a\n2\n")
    assert [made.run(compiled=False)["src"].max() for made in (first, second)] == [1, 2]
    assert len(reads) == 2


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,angle\n0,1\n", "columns: [angel]", r"graph\.yaml:5:\d+: src: .*Did you mean angle\?"),
        ("t\n0\n", "", r"graph\.yaml:5:\d+: src: .*only a time column"),
        ("t,a\n0,1\n,2\n", "", r"data\.csv:3:1: src: .*empty cell"),
        ("Zeit,a\n0,1\n1,0\n", "columns: [a]", r"data\.csv:1:1: src: .*`time: Zeit`.*`time: none`"),
        ("Zeit,a\n0,1\n", "time: Ziet", r"graph\.yaml:5:4\d: src: .*Did you mean Zeit\?"),
    ],
)
def test_a_mistake_is_shown_where_it_was_made(graph, text, options, message):
    with pytest.raises(GraphError, match=message):
        graph(text, options)


def test_a_recording_replays_though_its_file_would_be_refused_in_a_new_run(graph, tmp_path):
    text = "angle_deg,b\n0,5\n1,4\n"
    with set_context(REPLAYING, True):  # as version 0.1.0 loaded it
        made = graph(text, more="twice: {type: gain, k: 2, in: src}")
    made.run(compiled=False, log=tmp_path / "run.mcap")
    assert read_recording(tmp_path / "run.mcap").replay().same
    with pytest.raises(GraphError, match="angle_deg"):
        graph(text)


def test_a_missing_file_is_shown_in_the_graph(graph, tmp_path):
    graph("a\n1\n")
    (tmp_path / "data.csv").unlink()
    with pytest.raises(GraphError, match=r"graph\.yaml:5:\d+: src: cannot read .*data\.csv"):
        load(tmp_path / "graph.yaml")


@pytest.mark.parametrize(
    ("header", "time"),
    [
        ("t", lambda k: f"100.{k:03}"),
        ("t", lambda k: f"1700000000.{k:03}"),
        ("t (ms)", lambda k: 1_700_000_000_123 + k),
        ("t (ns)", lambda k: 1_700_000_000_123_456_789 + k * 10**6),
        ("t", lambda k: f"2024-03-01 12:00:00.{k:03}"),
        ("t", lambda k: f"23:59:59.{k + 900}" if k < 100 else f"00:00:00.{k - 100:03}"),
    ],
    ids=["late", "epoch", "epoch ms", "epoch ns", "dates", "midnight"],
)
def test_a_held_row_plays_on_its_very_tick_whenever_the_clock_started(graph, header, time):
    text = f"{header},x\n" + "".join(f"{time(k)},{k}\n" for k in range(300))
    played = graph(text, "hold: true, from_first_row: true", rate=1000).run(0.3, compiled=False)["src"]
    assert played.ravel().tolist() == list(range(300))
