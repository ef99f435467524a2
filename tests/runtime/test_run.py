import signal

import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Fault, GraphError, Interrupted, Output
from blockrun.runtime.execute import result
from blockrun.runtime.execute.loop import run_to_end
from blockrun.runtime.record.tables import NpzLog

SIGNALS = """
    rate: 300
    duration: 100
    blocks:
      one: {type: noise}
      pair: {type: noise, std: [1e-300, 1e300], names: [small, large]}
      grid: {type: ramp, slope: [[1, 2, 3], [4, 5, 6]]}
      unlogged: {type: noise}
    log: [pair, grid.y, one]
"""


class PressesCtrlC(Block):
    y = Output()

    def output(self):
        self.y = self.tick
        if self.tick == 700:
            signal.raise_signal(signal.SIGINT)


def interrupted_graph():
    builder = Builder(rate=100)
    builder.add("count", PressesCtrlC)
    builder.metric("last", final="count")
    return builder.build()


def test_ctrl_c_finishes_the_tick_and_keeps_the_log():
    with pytest.raises(Interrupted) as caught:
        interrupted_graph().run(1000)
    np.testing.assert_array_equal(caught.value.result["count"], np.arange(701))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_is_the_normal_end_of_forever():
    ended = interrupted_graph().run("forever")
    np.testing.assert_array_equal(ended["count"], np.arange(701))
    assert ended.metrics == {"last": 700}


def test_a_result_answers_to_any_name_for_what_was_logged(graph):
    ran = graph(SIGNALS).run(1)
    assert (list(ran), ran["one"].shape, ran["pair"].shape) == (["pair", "grid.y", "one"], (300,), (300, 2))
    np.testing.assert_array_equal(ran["t"], np.arange(300) / 300)
    np.testing.assert_array_equal(ran["pair.y.large"], ran["pair.y"][:, 1])
    np.testing.assert_allclose(ran["grid.y.1"], np.outer(ran.t, [4, 5, 6]))
    with pytest.raises(KeyError, match="unlogged was not logged"):
        ran["unlogged"]


def test_a_log_too_large_for_memory_goes_to_disk(graph, monkeypatch):
    expected = graph(SIGNALS).run()
    monkeypatch.setattr(result, "MOST_BYTES_IN_MEMORY", 1000)
    spilled = graph(SIGNALS).run()
    assert isinstance(spilled["grid"], np.memmap)
    np.testing.assert_array_equal(spilled["grid"], expected["grid"])


def write_log(loaded, path):
    return loaded.run(log=path)


def test_csv_has_a_column_per_element_at_full_precision(graph, tmp_path):
    ran = write_log(graph(SIGNALS), tmp_path / "log.csv")
    header = (tmp_path / "log.csv").read_text().partition("\n")[0].split(",")
    assert header == [
        "t",
        "pair.y.small",
        "pair.y.large",
        *(f"grid.y.{i}.{j}" for i in (0, 1) for j in (0, 1, 2)),
        "one",
    ]
    table = np.loadtxt(tmp_path / "log.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(table, np.column_stack([ran[name] for name in header]))


@pytest.mark.parametrize("piece", [900, 1001, 10**6])
def test_npz_has_an_array_per_signal(graph, tmp_path, monkeypatch, piece):
    monkeypatch.setattr(NpzLog, "PIECE_VALUES", piece)
    ran = write_log(graph(SIGNALS), tmp_path / "log.npz")
    with np.load(tmp_path / "log.npz") as saved:
        assert list(saved) == ["t", "columns", "units", "pair", "grid.y", "one"]
        assert saved["columns"][:3].tolist() == ["pair.y.small", "pair.y.large", "grid.y.0.0"]
        for name in ["t", *ran]:
            np.testing.assert_array_equal(saved[name], ran[name], strict=True)


def test_a_metric_does_not_depend_on_how_the_run_is_cut_into_stretches(graph, monkeypatch):
    loaded = graph(SIGNALS + "    metrics: {mean: {mean: one}}")
    expected = loaded.run().metrics
    monkeypatch.setattr("blockrun.runtime.execute.loop.STRETCH", 0)
    assert loaded.run().metrics == expected


def test_a_full_disk_is_a_fault(graph):
    class Full:
        def write(self, tick, rows):
            raise OSError(28, "No space left on device")

    outcome = run_to_end(graph(SIGNALS).start(), 10**9, [Full()], [])
    assert isinstance(outcome.fault, Fault)
    assert "No space left" in str(outcome.fault)


def test_mistakes_in_code_are_reported_together_at_the_callers_lines():
    builder = Builder(rate=10)
    builder.add("a", "gain", "nowhere", k=1)
    builder.add("b", "sine", frequence=1)
    with pytest.raises(GraphError) as caught:
        builder.build()
    first, second = caught.value.problems
    assert (first.where.file, second.where.line - first.where.line) == (__file__, 1)
    with pytest.raises(GraphError, match="already among the blocks"):
        builder.add("a", "noise")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [({}, "no duration"), ({"duration": -1}, "duration"), ({"duration": 1, "seed": 0.5}, "seed")],
)
def test_a_run_needs_a_duration_and_a_whole_seed(arguments, expected):
    with pytest.raises(GraphError, match=expected):
        interrupted_graph().run(**arguments)


def test_a_builders_calls_of_log_add_up():
    builder = Builder(rate=1, duration=1)
    for name in "ab":
        builder.log(builder.add(name, "noise"))
    assert list(builder.build().run(compiled=False)) == ["a", "b"]
