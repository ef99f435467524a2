"""Holds cases that run side by side in vector lanes to what each gives alone."""

import numpy as np

from blockrun.runtime import Fault
from blockrun.runtime.engine.cells import Role
from blockrun.runtime.engine.memory import HEADER, lane_count
from blockrun.runtime.engine.simd import SimdRunner


def real_constants(simulation):
    layout = simulation.structure.layout
    return words_of(layout, lambda cell: cell.role is Role.CONSTANT and not (cell.integer or cell.variable_length))


def words_of(layout, chosen):
    cells = ((block, layout.cells[block][name], start) for (block, name), start in layout.addresses.items())
    spans = (range(start, start + cell.size * lane_count(block)) for block, cell, start in cells if chosen(cell))
    return np.array([word for span in spans for word in span], np.intp)


def compare(simulation, addresses, words, ticks, seeds=None):
    """Run the cases together and alone, and give which of them finished."""
    layout = simulation.structure.layout
    headers = words_of(layout, lambda cell: cell.variable_length)
    scratch = words_of(layout, lambda cell: cell.role is Role.SCRATCH)
    links = [link + word for link in simulation.structure.schedule.links.values() for word in range(3)]
    keep = np.setdiff1d(np.arange(HEADER, layout.tape), [*headers, *scratch, *links])
    runner = SimdRunner.of(simulation.structure, addresses, seeds_differ=seeds is not None)
    seeds = np.full(len(words), 5) if seeds is None else seeds
    results = runner.run(np.array(words, float), seeds, ticks, keep)
    for case, seed in enumerate(seeds.tolist()):
        simulation.reset(seed)
        simulation.memory[addresses] = words[case]
        try:
            while simulation.tick < ticks:
                simulation.advance(ticks - simulation.tick)
        except Fault:
            assert not results.finished[case]
        else:
            assert results.finished[case]
            np.testing.assert_array_equal(results.words[case], simulation.memory[keep])
    return results.finished
