import json

import pytest
from numpy.testing import assert_array_equal

from blockrun.runtime import Simulation
from blockrun.runtime.engine.schedule import Schedule
from blockrun.runtime.engine.timed import TimedSchedule
from blockrun.tools.cli.dispatch import main

GRAPH = """
    rate: 100
    duration: 0.05
    blocks:
      noise: {type: noise}
      quick: {type: 'mine.py:Napper', in: noise, nap: 0}
      slow:  {type: 'mine.py:Napper', in: noise, nap: 0.002}
      both:  {type: sum, in: [quick, slow]}
    log: [both]
"""


@pytest.fixture
def path(write):
    write(
        "mine.py",
        """
        import time
        from blockrun.runtime import Block, Input, Output, Param

        class Napper(Block):
            u, y, nap = Input(), Output(), Param()

            def output(self):
                if self.nap:
                    time.sleep(self.nap)
                self.y = self.u + self.nap
        """,
    )
    return str(write("graph.yaml", GRAPH))


@pytest.mark.parametrize("flags", [[], ["--no-compile"]])
def test_the_time_goes_to_the_block_that_spends_it_even_beside_one_of_its_kind(path, flags, capsys):
    assert main([path, "--profile", "--json", *flags]) == 0
    profile = json.loads(capsys.readouterr().out)["profile"]
    blocks, engine = profile["blocks"], profile["engine"]
    assert (profile["ticks"], next(iter(blocks)), set(blocks)) == (5, "slow", {"noise", "quick", "slow", "both"})
    assert blocks["slow"] > blocks["quick"] >= 0
    assert set(engine) == {"random draws", "finite check", "log", "clock"}
    assert sum(blocks.values()) + sum(engine.values()) == pytest.approx(profile["seconds_per_tick"])


def test_the_table_follows_the_summary_and_says_what_ran_in_python(path, capsys):
    assert main([path, "--profile"]) == 0
    summary, table = capsys.readouterr().out.split("A tick takes")
    assert "5 ticks" in summary
    assert table.splitlines()[1].split()[:4] == ["slow", "mine.py:Napper,", "in", "Python"]


def test_stamps_change_no_value(path, graph):
    plan = graph(GRAPH).plan
    shared = [index for index, lanes in enumerate(Schedule(plan).lanes) if len(lanes) > 1]
    logs = []
    for schedule in (Schedule(plan), TimedSchedule(plan, shared)):
        with Simulation(plan, 0, True, lambda *_: None, schedule) as simulation:
            simulation.advance(5)
            logs.append(simulation.tape.recorded(0).copy())
    assert shared
    assert_array_equal(*logs)
