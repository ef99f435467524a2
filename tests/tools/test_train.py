"""Saving what was learned, and `blockrun train`."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from blockrun.runtime import Fault, GraphError, load
from blockrun.runtime.learned import save_learned
from blockrun.tools.cli.dispatch import main

LESSON = """
    rate: 10 Hz
    duration: 2 s
    params: {maps: unset, label: wave, until: 9}
    blocks:
      f:     {type: constant, value: [4, 2]}
      label: {type: constant, value: 1, names: [$label]}
      som:   {type: som_primitive, in: {frequency: f, amplitude: f, label: label}, size: 2, capacity: 4, pace: 99,
              file: $maps}
      time:  {type: ramp, slope: 1}
      trip:  {type: trip, in: time, max: $until}
    metrics:
      known: {final: som.verdict.0}
"""


@pytest.fixture(autouse=True)
def lesson(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write("lesson.yaml", LESSON)


def run(*arguments):
    return main(["lesson.yaml", "--no-compile", *arguments])


def counts(path, subject="0+1"):
    movements = yaml.safe_load(Path(path).read_text())["learned"][subject]["movements"]
    return {label: len(rows) for label, rows in movements.items() if rows}


def test_training_adds_up_from_file_to_file(capsys):
    assert run("--save", "a.yaml") == 0
    assert "Wrote a.yaml" in capsys.readouterr().out
    load("lesson.yaml", maps="a.yaml", label="1e3").run(save="b.yaml", compiled=False)
    assert run("--set", "maps=b.yaml", "--save", "c.yaml") == 0
    assert (counts("a.yaml"), counts("c.yaml")) == ({"wave": 1}, {"wave": 2, "1e3": 1})


@pytest.mark.parametrize(
    ("name", "words"),
    [("a.yaml", "exists"), ("lesson.yaml", "exists"), ("no/a.yaml", "cannot write"), ("a.npz", "End it with .yaml")],
)
def test_a_bad_place_is_refused_before_the_run(name, words, capsys, tmp_path):
    run("--save", "a.yaml")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run("--set", "maps=a.yaml", "--log", "log.csv", "--save", name) == 2
    assert words in capsys.readouterr().err
    with pytest.raises(GraphError, match=words):
        load("lesson.yaml").run(save=name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_there_must_be_one_learner_for_each_entry(write, capsys):
    write("lesson.yaml", "{rate: 1, duration: 1, blocks: {f: {type: constant, value: 1}}}")
    assert run("--save", "a.yaml") == 2
    write("lesson.yaml", LESSON.replace("      time: ", "      twin:  {type: som_primitive, in: [f, f]}\n      time: "))
    assert run("--save", "a.yaml") == 2
    nothing, twice = capsys.readouterr().err.splitlines()
    assert "anything to save" in nothing
    assert "som and twin both learn 0+1" in twice


def test_a_fault_does_not_lose_the_training():
    with pytest.raises(Fault):
        load("lesson.yaml", until=1.5).run(save="a.yaml", compiled=False)
    assert counts("a.yaml") == {"wave": 1}


def test_a_file_that_appears_during_the_run_is_kept(write):
    with load("lesson.yaml").start(compiled=False) as simulation:
        simulation.advance(20)
        other = write("a.yaml", "another run's")
        with pytest.warns(UserWarning, match="is in a-2.yaml"):
            save_learned(simulation, "a.yaml")
    assert (other.read_text(), counts("a-2.yaml")) == ("another run's", {"wave": 1})


def test_each_run_of_a_sweep_starts_from_the_file_and_leaves_it_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    run("--save", "a.yaml")
    before = Path("a.yaml").read_bytes()
    sweep = "sweep lesson.yaml --over maps=unset,a.yaml --seeds 2 --duration 0.3 --workers 1 -o runs.csv"
    assert main(sweep.split()) == 0
    assert np.genfromtxt("runs.csv", delimiter=",", names=True)["known"].tolist() == [-1, -1, 1, 1]
    assert Path("a.yaml").read_bytes() == before


def recording(name, seconds, *frequencies):
    t = np.arange(0, seconds, 0.02)
    angles = 0.4 * np.sin(2 * np.pi * np.outer(t, frequencies))
    np.savetxt(name, np.column_stack([t, angles]), delimiter=",", header="t,pan,lift", comments="")


def test_recordings_are_learned_under_their_labels(capsys):
    recording("first.csv", 6, 2, 1)
    recording("circle.csv", 4, 1, 1)
    recording("short.csv", 1, 1, 1)
    groups = ["--set", "groups={arm: [pan, lift]}"]
    assert main(["train", "eight=first.csv", "circle.csv", "eight=short.csv", *groups, "-o", "a.yaml"]) == 0
    assert [line.partition("learned ")[2][:7] for line in capsys.readouterr().out.splitlines()[:3]] == [
        "1 movem",
        "1 movem",
        "NOTHING",
    ]
    assert main(["train", "eight=short.csv", "circle.csv", *groups, "--set", "maps=a.yaml", "-o", "b.yaml"]) == 0
    assert counts("b.yaml", "pan+lift") == {"eight": 1, "circle": 2}
    entry = yaml.safe_load(Path("b.yaml").read_text())["learned"]["pan+lift"]
    for rhythm in ([2, 1], [1, 1]):
        assert np.abs(np.array(entry["units"])[:, :2] - rhythm / np.linalg.norm(rhythm)).max(axis=1).min() < 1e-3

    for arguments, words in [
        (["a=short.csv", "b=short.csv", *groups], "nothing was saved"),
        (["circle.csv"], "--set 'groups="),
    ]:
        assert main(["train", *arguments, "-o", "c.yaml"]) == 2
        assert words in capsys.readouterr().err
    assert not Path("c.yaml").exists()


def test_a_failure_to_save_does_not_lose_the_result(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("blockrun.runtime.learned.write_new", full)
    with pytest.raises(Fault, match=r"could not be saved to a\.yaml: No space") as caught:
        load("lesson.yaml").run(save="a.yaml", compiled=False)
    assert caught.value.result.ticks > 0


def test_a_doubtful_time_column_is_refused_with_the_option_that_settles_it(tmp_path, capsys):
    (tmp_path / "wave.csv").write_text("Zeit,pan,lift\n0,1,1\n1,0,0\n")
    arguments = [str(tmp_path / "wave.csv"), "--set", "groups={arm: [pan, lift]}", "-o", str(tmp_path / "maps.yaml")]
    assert main(["train", *arguments]) == 2
    assert """--set 'time="Zeit"'""" in capsys.readouterr().err
