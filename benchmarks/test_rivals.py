"""The comparison's own logic, with scripts that stand in for the runners."""

import json
import sys

import pytest
import report
import rivals


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """compare(time, error) runs a rival against a blockrun that takes 1 us, and gives the page and the misses."""

    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    page = write("page.md", "before\n<!-- rivals -->\nold\n<!-- end -->\nafter\n")
    missed = []
    for module, name, value in [(rivals, "PAGE", page), (rivals, "ROUNDS", 1), (rivals, "missed", missed)]:
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(report, "missed", missed)

    def compare(time, error):
        runners = {}
        for name, (us, wrong) in {rivals.OURS: (1, 0), rivals.BY_HAND: (1.5, 0), "other": (time, error)}.items():
            result = {"peer": name, "version": "9", "workload": "bank", "us_per_tick": us, "rel_err": wrong, "shift": 0}
            runners[name] = rivals.Runner(str(write(f"{name}.py", f"print({json.dumps(result)!r})")))
        monkeypatch.setattr(rivals, "RUNNERS", runners)
        rivals.compare(dict.fromkeys(runners, sys.executable))
        return page.read_text(encoding="utf-8"), missed

    return compare


@pytest.mark.parametrize(("time", "expected"), [(2.5, []), (1.25, ["bank: a tick"])])
def test_the_table_is_written_whether_or_not_the_target_is_met(compare, time, expected):
    page, missed = compare(time, 1e-14)
    lines = page.splitlines()
    assert (lines[0], lines[-1], "old" in lines, missed) == ("before", "after", False, expected)
    assert f"| other 9 |  |  |  | {time:.2f} |  |  |" in lines


@pytest.mark.parametrize("error", [1e-6, None])
def test_a_rival_that_does_not_agree_leaves_the_page_alone(compare, error):
    page, missed = compare(2.5, error)
    assert "old" in page.splitlines()
    assert missed == ["other, bank: error against the reference"]
