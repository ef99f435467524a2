"""Every command, given the wrong file to read or to write, says so and touches nothing."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from blockrun.tools.cli.dispatch import main

RUN, IDENTIFY = "g.yaml --no-compile", "--state x --input u"
READERS = {
    **dict.fromkeys(["run", "check", "draw", "sweep", "linearize", "schema", "replay r.mcap"], ".yaml"),
    **{f"{command} --rig can": ".yaml" for command in ("directions", "release", "emulate")},
    **dict.fromkeys(["replay", "report"], ".mcap"),
    f"identify {IDENTIFY}": ".npz",
    "train -o new.yaml": ".bvh",
}
WRITERS = {
    **{f"{RUN} --{option}": suffix for option, suffix in {"log": ".npz", "plot": ".png", "report": ".html"}.items()},
    **{f"sweep g.yaml --{option}": suffix for option, suffix in {"output": ".csv", "report": ".html"}.items()},
    "draw g.yaml -o": ".svg",
    "schema g.yaml -o": ".json",
    "linearize g.yaml -o": ".yaml",
    "report r.mcap -o": ".html",
    f"identify a.csv {IDENTIFY} -o": ".yaml",
    "train a.csv -o": ".yaml",
}


@pytest.fixture
def refusal(write, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parents[1] / "formats/recording-1.mcap", "r.mcap")
    write("g.yaml", "{rate: 10, duration: 1, params: {f: a.csv}, blocks: {s: {type: csv_source, file: $f}}}")
    for name in ("a.csv", "b.csv"):
        write(name, "t,x,u\n0,1,2\n")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.iterdir()}

    def refusal(command):
        before = contents()
        assert (main(command.split()), contents()) == (2, before)
        return capsys.readouterr().err

    return refusal


@pytest.mark.parametrize(("command", "suffix"), READERS.items())
def test_a_file_that_cannot_be_read_is_named(refusal, command, suffix):
    Path(f"folder{suffix}").mkdir()
    Path(f"junk{suffix}").write_bytes(bytes(range(256)))
    for name in ("absent", "folder", "junk"):
        assert name + suffix in refusal(f"{command} {name}{suffix}")


@pytest.mark.parametrize(("command", "suffix"), WRITERS.items())
def test_a_place_that_cannot_be_written_is_found_first(refusal, command, suffix):
    Path(f"folder{suffix}").mkdir()
    Path(f"link{suffix}").symlink_to("absent/file")
    Path(f"loop{suffix}").symlink_to(f"loop{suffix}")
    for name in ("absent/file", "folder", "link", "loop"):
        assert "cannot write" in refusal(f"{command} {name}{suffix}")


@pytest.mark.parametrize(("command", "suffix"), WRITERS.items())
def test_no_output_replaces_an_input_under_another_name(refusal, command, suffix):
    Path(f"link{suffix}").symlink_to(next(word for word in command.split() if "." in word))
    assert "would be lost" in refusal(f"{command} link{suffix}")


def test_a_log_spares_a_file_that_a_later_change_reads(refusal):
    assert "one of the inputs" in refusal(f"{RUN} --at 0.5 f=b.csv --log b.csv")


def test_two_outputs_cannot_share_a_file(refusal):
    Path("out.png").symlink_to("out.csv")
    assert "the file that --log writes" in refusal(f"{RUN} --log out.csv --plot out.png")


def test_training_counts_from_the_first_row_and_refuses_times_without_their_unit(refusal, write):
    write("monitor.txt", "t,x\n1700000000000,0\n1700005000000,1\n")
    train = 'train monitor.txt --set groups={"arm":[x]} -o new.yaml'
    assert "a date in a smaller unit" in refusal(train)
    write("monitor.txt", "t,x\n1700000000,0\n1705000000,1\n")
    assert "lasts 5,000,000 s" in refusal(train)


def test_an_archive_too_large_for_memory_is_refused(refusal):
    with zipfile.ZipFile("vast.npz", "w") as archive, archive.open("t.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**17,)})
    assert "do not fit in memory" in refusal(f"identify vast.npz {IDENTIFY}")
