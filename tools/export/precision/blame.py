"""Finds the block in which float32's error arises, and says what to do about it."""

from __future__ import annotations

import networkx as nx
import numpy as np

from ....runtime.netlist import Instance
from ..forms import BuiltForm, SimulatedForm
from ..interface import Export
from ..recorded import Recorded
from .measures import TOLERANCE, columns_of, errors, movement, rms
from .words import BlockWords

MOST_SAMPLES = 2000
INHERITED = 0.1  # a block's error is that of a block before it, if that one has this share of it


def stride(ticks: int) -> int:
    """How many ticks lie between two samples of the words."""
    return -(-ticks // MOST_SAMPLES) | 1


def blame(code: Export, built: BuiltForm, rows: Recorded, words: BlockWords) -> tuple[Instance, str]:
    """The block at which both forms part, given the same inputs, and the cure."""
    found = built.replay(rows.inputs)
    scales = movement(rows.outputs, code.outputs)
    shares = errors(found.outputs, rows.outputs) / scales
    # An error that has grown large has reached every block, so look no further.
    gross = np.flatnonzero((shares > 10).any(axis=1))
    inputs = rows.inputs[: gross[0] + 1 if len(gross) else len(found.outputs) + 1]
    shares = rms(shares[: len(inputs)])
    block = _coarse_input(code, inputs, scales, max(shares.max(), TOLERANCE if found.fault else 0))
    if not block:
        failed = [each for each in words.blocks if str(found.fault).startswith(f"{each.name} failed")]
        givers = [each for each, port in zip(code.internals.givers, code.outputs, strict=True) for _ in port.elements]
        last = failed[0] if failed and not len(gross) else givers[shares.argmax()]
        block = _origin(code, built, inputs, words, last)
    return block, _cure(block, words, code)


def _coarse_input(code: Export, inputs: np.ndarray, scales: np.ndarray, share: float) -> Instance | None:
    """The block of an input whose rounding alone makes much of the error."""
    simulated = SimulatedForm(code)
    exact = simulated.replay(inputs).outputs
    for block, columns in zip(code.internals.feeders, columns_of(code.inputs).values(), strict=True):
        rounded = inputs.copy()
        rounded[:, columns] = inputs[:, columns].astype(np.float32)
        if (rms(errors(simulated.replay(rounded).outputs, exact)) / scales).max() > share / 2:
            return block
    return None


def _origin(code: Export, built: BuiltForm, inputs: np.ndarray, words: BlockWords, last: Instance) -> Instance:
    """Follow an error back along the wires. In a loop, it arises in the block with a state that shows it first."""
    every = stride(len(inputs))
    found = built.replay(inputs, every=every)
    simulated = SimulatedForm(code)
    expected = simulated.replay(inputs, every=every).samples
    expected = np.vstack([expected[: len(found.samples) - 1], simulated.read()]) if found.fault else expected
    sizes, shares, onsets = {}, {}, {}
    for block in words.blocks:
        columns = words.outputs(block)
        wanted = expected[:, columns]
        error = errors(found.samples[:, columns], wanted)
        is_constant = np.ptp(wanted, axis=0) == 0
        relative = np.nan_to_num(error / np.where(is_constant, np.abs(wanted[0]), wanted.std(axis=0)))
        sizes[block] = rms(error).max(initial=0)
        shares[block] = min(rms(relative).max(initial=0), 1)
        onsets[block] = np.append((relative > shares[block] * INHERITED).any(axis=1), True).argmax()

    def has_error_of(before: Instance, block: Instance) -> bool:
        if before not in shares or before in words.sources or not shares[before]:
            return False
        is_as_large = INHERITED * sizes[block] < sizes[before] < sizes[block] / INHERITED  # as after an offset
        return is_as_large or shares[before] >= INHERITED * shares[block] > 0

    causes = nx.DiGraph()
    causes.add_node(last)
    causes.add_edges_from(
        (block, ref.block) for block in words.blocks for ref in block.refs() if has_error_of(ref.block, block)
    )
    reached = causes.subgraph({last} | nx.descendants(causes, last))
    origins = set().union(*nx.attracting_components(reached))
    in_order = (block for block in words.blocks if block in origins)
    return min(in_order, key=lambda block: (not len(words.kept(block)), shares[block] < TOLERANCE / 10, onsets[block]))


def _cure(block: Instance, words: BlockWords, code: Export) -> str:
    if block in words.sources:
        return "A float keeps 7 digits of this input. Take its offset or its whole turns away before the controller"
    if block in words.out_of_range():
        return "It has a constant outside a float's range, 1e-38 to 3e38. Scale it"
    if "P0" in block.declared.fields:
        return "A float cannot keep a covariance that spans over 7 digits. Give it a smaller P0, or more sensor_noise"
    if block.name in code.timed:
        return "It reads the time, of which a float keeps 7 digits. Use a phase that wraps"
    if len(words.kept(block)):
        ways = "run it at a lower `rate`, split a filter into sections, or keep its state near 0 and of like sizes"
        return f"A float keeps 7 digits of its state and coefficients, and loses smaller changes. So {ways}"
    return "A float keeps 7 digits, between 1e-38 and 3e38. Keep its numbers near 0, and subtract no large ones"
