import numpy as np
import pytest

from blockrun.runtime import Block, Builder, Fresh, GraphError, Input, Output


class Sampled(Block):
    """Passes u on, marked as fresh where `new` is 1."""

    u, new, y = Input(), Input(), Output()
    fresh = Fresh("y")

    def output(self):
        self.y, self.fresh = self.u, self.new


class Bench:
    """One block named `it` on a 100 Hz graph, with each wired input given a row per tick.

    A list of arrays under a port's name stands for several sources. `fresh` gives a port's flags, in the same way.
    `on` gives the block a `while`.
    """

    dt = 0.01

    def __init__(self, kind, inputs=None, /, *, fresh=None, on=None, graph_params=None, **params):
        self.builder, self.rows, wires = Builder(rate=1 / self.dt, params=graph_params or {}), {}, {}
        for port, rows in (inputs or {}).items():
            if isinstance(rows, list) and isinstance(rows[0], np.ndarray):
                wires[port] = [self._source(f"{port}_{i}", each) for i, each in enumerate(rows)]
            else:
                wires[port] = self._source(port, rows)
        for port, flags in (fresh or {}).items():
            wires[port] = self.builder.add(f"{port}_sampled", Sampled, [port, self._source(f"{port}_new", flags)])
        if on is not None:
            params["while_"] = self._source("while_on", on)
        self.builder.add("it", kind, wires, **params)
        self.graph = self.builder.build()
        self.block = next(block for block in self.graph.plan.blocks if block.name == "it")

    def _source(self, name, rows):
        self.rows[name] = np.array(rows, dtype=float)
        return self.builder.add(name, "input", initial=np.zeros_like(self.rows[name][0]).tolist())

    def play(self, simulation, ticks=None):
        """Step through the rows, and return each output with a row per tick."""
        outputs = {port: [] for port in self.block.declared.outputs}
        for k in range(ticks or min(map(len, self.rows.values()))):
            for name, rows in self.rows.items():
                simulation[name] = rows[k]
            simulation.step()
            for port, rows in outputs.items():
                rows.append(simulation[f"it.{port}"])
        return {port: np.array(rows) for port, rows in outputs.items()}


@pytest.fixture
def bench():
    return Bench


@pytest.fixture
def drive():
    """drive(type, inputs, **params) gives the outputs of a block on a `Bench`.

    Compiling takes most of a test's time and test_every_block.py shows that both ways agree, so it is done on request.
    """

    def drive(kind, inputs=None, /, *, ticks=None, compiled=False, seed=0, **params):
        bench = Bench(kind, inputs, **params)
        with bench.graph.start(compiled=compiled, seed=seed) as simulation:
            assert simulation.in_python == {}
            return bench.play(simulation, ticks)

    return drive


@pytest.fixture
def refusal():
    """refusal(type, inputs, **params) gives the message of the one problem with that use of a block."""

    def refusal(kind, inputs=None, /, **params):
        with pytest.raises(GraphError) as caught:
            Bench(kind, inputs, **params)
        (problem,) = caught.value.problems
        return problem.message

    return refusal
