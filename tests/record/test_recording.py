import json
import random
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from mcap_ros2.decoder import DecoderFactory

from blockrun.runtime import Invalid, load, read_recording
from blockrun.runtime.record import recorder
from blockrun.runtime.record.logs import open_logs

SIGNALS = """
    rate: 300
    duration: 2
    params: {std: 1}
    blocks:
      One: {type: noise, std: $std, unit: rad/s}
      one: {type: noise}
      tick: {type: noise}
      2nd-pair: {type: noise, std: [1e-300, 1e300], names: [small, large]}
      grid: {type: ramp, slope: [[1, 2, 3], [4, 5, 6]]}
      wide: {type: noise, std: WIDE}
      unlogged: {type: noise}
    log: [2nd-pair, grid.y.1, One, one, tick, wide]
    metrics: {peak: {peak: one}}
""".replace("WIDE", str([1] * 70))


@pytest.fixture
def ran(graph):
    return graph(SIGNALS, std="2 rad/s").run(log="run.mcap", seed=7, changes={"1 s": {"std": np.float64(3)}})


def test_a_recording_is_indexed_like_the_result(ran):
    recording = read_recording("run.mcap")
    assert list(recording) == list(ran)
    for name in ["t", *ran, "2nd-pair.y.large", "grid.y.1.2", "One.y"]:
        np.testing.assert_array_equal(recording[name], ran[name], strict=True)
    assert (recording.whole, recording.ticks, recording.seed, recording.timing) == (True, 600, 7, {})
    assert (recording.overrides, recording.units["One"]) == ({"std": "2 rad/s"}, "rad/s")
    assert [(event.t, event.kind, event.params) for event in recording.events] == [
        (1, "change", {"std": 3}),
        (2, "end", {}),
    ]


@pytest.mark.parametrize(
    ("name", "message"), [("unlogged", "was not recorded"), ("grid", "only a part"), ("2nd-pair.y.larg", "mean large")]
)
def test_a_name_that_was_not_recorded_says_so(ran, name, message):
    with pytest.raises(KeyError, match=message):
        read_recording("run.mcap")[name]


def test_an_independent_decoder_reads_it_through_the_index(ran):
    with open("run.mcap", "rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        rows = list(reader.iter_decoded_messages("/signals", starting_at=10**9))
        events = [message.decoded_message for message in reader.iter_decoded_messages("/events")]
        assert reader.get_summary().statistics.message_count == 602
        assert [attachment.name for attachment in reader.iter_attachments()] == ["graph.yaml", "blockrun.json"]
    assert [row.message.log_time for row in rows] == np.rint(ran.t[300:] * 1e9).tolist()
    last = rows[-1].decoded_message
    assert (last.tick, last.one, last.signal_2nd_pair_y_large) == (599, ran["One"][-1], ran["2nd-pair.y.large"][-1])
    assert list(last.wide) == ran["wide"][-1].tolist()
    assert [(event.tick, event.kind) for event in events] == [(300, "change"), (600, "end")]
    assert json.loads(events[0].facts)["params"]["std"]["value"] == 3


def test_an_element_that_is_logged_measured_and_read_is_one_field(loop):
    edits = (
        "dropout: $dropout}",
        "names: [roll]}",
        "log: [kf.x]",
        "log: [gyro.y.roll]\n    metrics: {m: {peak: gyro.y}}",
    )
    result = load(loop(*edits)).run(log="run.mcap", compiled=False)
    with open("run.mcap", "rb") as file:
        definition = make_reader(file).get_summary().schemas[1].data.decode()
    assert definition.count("gyro_y_roll") == 1
    recording = read_recording("run.mcap")
    np.testing.assert_array_equal(recording["gyro"][:, 0], result["gyro.y.roll"])
    assert recording.replay().same


def test_it_reads_the_same_after_another_tool_has_written_it_anew(ran):
    with open("run.mcap", "rb") as old, open("new.mcap", "wb") as new:
        reader, writer = make_reader(old), Writer(new, compression=CompressionType.LZ4)
        writer.start()
        channels = {topic: writer.register_channel(topic, "cdr", 0) for topic in ("/events", "/other", "/signals")}
        for _, channel, message in reader.iter_messages():
            writer.add_message(channels[channel.topic], message.log_time, message.data, message.log_time)
        for each in reader.iter_attachments():
            writer.add_attachment(0, 0, each.name, each.media_type, each.data)
        writer.finish()
    recording = read_recording("new.mcap")
    np.testing.assert_array_equal(recording["wide"], ran["wide"])
    assert recording.replay().same


@pytest.mark.parametrize("harm", ["cut", "flip"])
def test_a_harmed_file_gives_true_rows_or_a_clear_error(loop, harm):
    load(loop()).run(log="run.mcap", changes={0.01 * tick: {"k": -tick / 100} for tick in (50, 100, 200)})
    whole, data, chance, counts = read_recording("run.mcap"), Path("run.mcap").read_bytes(), random.Random(1), set()
    for at in [*range(80), *(chance.randrange(len(data)) for _ in range(400))]:
        rest = bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :] if harm == "flip" else b""
        Path("harmed.mcap").write_bytes(data[:at] + rest)
        try:
            recording = read_recording("harmed.mcap")
        except Invalid as error:
            assert "harmed.mcap" in str(error)  # noqa: PT017
            counts.add("refused")
            continue
        np.testing.assert_array_equal(recording.rows, whole.rows[recording.tick])
        assert not recording.whole or (recording.ticks, recording.events) == (300, whole.events)
        counts.add(recording.ticks)
    assert {"refused", 0, 300} <= counts


def test_files_that_are_no_recordings_are_named_for_what_they_are(command, write, monkeypatch, loop):
    with open("ros.mcap", "wb") as file:
        writer = Writer(file)
        writer.start()
        writer.finish()
    monkeypatch.setattr(recorder, "FORMAT", 2)
    load(loop()).run(log="newer.mcap")
    for name, message in {
        "absent.mcap": "cannot read absent.mcap",
        "loop.yaml": "is not an MCAP file",
        "ros.mcap": "was not written by blockrun",
        "newer.mcap": "Upgrade blockrun",
    }.items():
        status, text = command("replay", name)
        assert (status, message in text) == (2, True), text


@pytest.mark.parametrize("paced", [False, True])
def test_a_recording_is_never_overwritten_and_a_refused_run_destroys_nothing(loop, write, paced):
    plan, earlier = load(loop()).plan, [write("old.csv", "earlier"), write("old.npz", "earlier")]
    taken, before = write("old.mcap", "earlier"), set(Path().iterdir())
    with pytest.raises(Invalid, match="never overwritten"):  # noqa: SIM117
        with open_logs([Path("new.csv"), *earlier, taken], plan, 0, paced=paced) as logs:
            logs.ready()
    with open_logs([*earlier, Path("new.csv"), Path("new.mcap")], plan, 0, paced=paced) as logs:
        logs.ready()
        logs.discard()
    assert set(Path().iterdir()) == before
    assert [path.read_text() for path in [*earlier, taken]] == ["earlier"] * 3


def test_it_holds_no_path_of_this_machine_and_no_code(tmp_path, command):
    shutil.copytree(Path(__file__).parents[2] / "graphs", "graphs")
    for name in ("spring", "cbi_lift"):
        assert (
            command(tmp_path / f"graphs/{name}.yaml", "--duration", "10ms", "--log", tmp_path / f"{name}.mcap")[0] < 2
        )
        data = Path(f"{name}.mcap").read_bytes()
        assert (tmp_path.name.encode() in data, b"class Spring" in data) == (False, False)


def test_a_data_file_that_changed_after_loading_is_not_recorded_as_if_it_had_not(graph, write):
    write("data.csv", "a\n1\n")
    loaded = graph("{rate: 1, duration: 1, blocks: {data: {type: csv_source, file: data.csv}}}")
    write("data.csv", "a\n22\n")
    with pytest.raises(Invalid, match="has changed since the graph was loaded"):
        loaded.run(log="run.mcap")
    assert not Path("run.mcap").exists()


@pytest.mark.parametrize(("sensor", "dt"), [("dropout: 0.3", 0.01), ("rate: 50 Hz", 0.02)])
def test_identify_leaves_out_samples_that_were_not_fresh(graph, command, sensor, dt):
    graph(f"""
        rate: 100 Hz
        duration: 30 s
        blocks:
          shake: {{type: smooth_noise, std: 1, cutoff: 5 Hz, unit: N}}
          plant: {{type: state_space, in: shake, A: -10, B: 10, continuous: true}}
          gauge: {{type: sensor, in: plant, noise: 1e-6, {sensor}}}
          x: {{type: gain, in: gauge, k: 1}}
        log: [x, shake]
    """).run(log="run.mcap")
    assert command("identify", "run.mcap", "--state", "x", "--input", "shake", "-o", "model.yaml")[0] == 0
    model = yaml.safe_load(Path("model.yaml").read_text())
    (module,) = model["modules"].values()
    pole = np.exp(-10 * dt)
    np.testing.assert_allclose(np.ravel([module["A"], module["B"]]).astype(float), [pole, 1 - pole], rtol=1e-2)
    status, text = command("identify", "run.mcap", "--state", "y", "--input", "shake")
    assert (status, "y was not recorded" in text) == (2, True)


def test_the_examples_in_the_manual_run(command):
    root = Path(__file__).parents[2]
    shutil.copytree(root / "graphs", "graphs")
    page = (root / "docs/recording.md").read_text(encoding="utf-8")
    shell, playing, python = re.findall(r"^```\w+\n(.*?)^```", page, re.M | re.S)
    assert [command(*shlex.split(line, comments=True)[1:])[0] for line in shell.splitlines()] == [0, 0, 0]
    exec(python, {})
    Path("play.yaml").write_text(playing, encoding="utf-8")
    assert command("play.yaml", "--duration", "1")[0] == 0
