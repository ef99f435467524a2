import re
from pathlib import Path

import pytest

from blockrun.runtime import limits, load
from blockrun.runtime.units import parse_unit

PAGE = (Path(__file__).parents[2] / "docs/graph-format.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"^```yaml\n# (\S+)\n(.*?)^```", PAGE, re.M | re.S))


def section(title):
    return PAGE.partition(f"## {title}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize(
    ("name", "rig"), [*((name, None) for name in FILES if "/" not in name), ("cart.yaml", "loaded")]
)
def test_the_examples_meet_their_bounds(write, name, rig):
    assert len(FILES) == PAGE.count("```yaml")
    paths = {file: write(file, text) for file, text in FILES.items()}
    result = load(paths[name], rig=rig).run(compiled=False)
    assert result.metrics
    assert result.passed


def test_the_units_listed_are_known():
    table = "".join(line for line in section("Units").splitlines() if line.startswith("|"))
    assert min(parse_unit(unit)[0] for unit in re.findall(r"`(.+?)`", table)) > 0


def test_every_limit_is_listed():
    spelt = {"FILE_BYTES": f"{limits.FILE_BYTES // 10**6} MB", "TICKS": f"2^{limits.TICKS.bit_length() - 1}"}
    own_page = ("ROBOT_", "MESH_")
    names = [name for name in vars(limits) if name.isupper() and not name.startswith(own_page)]
    wanted = [spelt.get(name, f"{getattr(limits, name):,.0f}") for name in names]
    assert [limit for limit in wanted if f" {limit}" not in section("Limits")] == []
