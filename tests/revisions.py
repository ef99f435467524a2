"""Holds a plan that is revised for other params against the one that is made for them from the document."""

import math
from dataclasses import replace

import numpy as np

from blockrun.runtime import GraphError
from blockrun.runtime.document import Node, param_nodes, read_numbers, read_quantity
from blockrun.runtime.engine import Retuner, Structure
from blockrun.runtime.errors import Invalid, Problems
from blockrun.runtime.plan import revised_plan
from blockrun.runtime.plan.sections import Sections

ODD = [0, 0.0, -0.0, -1.5, 1, 2, 1e300, 1e-300, math.inf, math.nan, "2 kg", "3 Hz", "unset", "word", True, [1, 2], None]


def defaults(plan):
    """The params whose defaults are numbers, or lists or mappings of them."""
    values = Sections(plan.document, plan.rig, Problems()).context({}).params.values
    return {name: node for name, node in values.items() if is_numbers(node)}


def is_numbers(node):
    try:
        return all(read_numbers(item) for item in (node.value.values() if isinstance(node.value, dict) else [node]))
    except Invalid:
        return False


def near(node, rng, bare, odd):
    """A value like a default, or with the chance `odd` for each number, one that may be at fault."""
    if isinstance(node.value, dict):
        return {key: near(item, rng, bare, odd) for key, item in node.value.items()}
    if isinstance(node.value, list):
        return [near(item, rng, bare, odd / len(node.value)) for item in node.value]
    number, _, unit = read_quantity(node)
    if rng.random() < odd:
        return ODD[rng.integers(len(ODD))]
    factor = rng.choice([1, rng.uniform(0.5, 1.5), rng.uniform(0.5, 1.5), rng.uniform(-1, 3)])
    return float(number * factor) if bare or not unit else f"{number * factor} {unit}"


def outcome(make, *arguments):
    try:
        return make(*arguments)
    except GraphError as error:
        return str(error)


def plain(value):
    """A node's value, or a parameter's, as something to compare exactly."""
    if isinstance(value, Node):
        items = value.value
        return [*map(plain, items)] if isinstance(items, list) else (repr(items), getattr(items, "dimension", None))
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else str(value)


def described(plan):
    """What a plan holds beside its blocks' objects."""
    blocks = [
        (block.name, block.signals, [(plain(data), units) for data, units in block.values.values()])
        for block in plan.blocks
    ]
    metrics = [[*map(plain, vars(replace(metric, probes=())).values())] for metric in plan.metrics]
    tunable = [(name, plain(each.value), each[2:]) for name, each in plan.tunable.items()]
    return blocks, metrics, tunable, plan.overrides, plan.ticks, plan.seed, plan.files


def assert_leads_to_its_own_blocks(plan):
    own = set(plan.in_order)
    sources = [probe.source for probe in (*plan.probes, *(each for metric in plan.metrics for each in metric.probes))]
    assert {ref.block for block in own for ref in block.refs()} <= own
    assert {ref.block for source in sources for ref in source.refs()} <= own
    assert {*plan.blocks, *plan.rig_blocks, *(block for system in plan.systems for block in system.members)} <= own
    assert {entry for entry in plan.scope.entries.values() if hasattr(entry, "objects")} <= own


def assert_revises_exactly(plan, columns):
    """Holds every way to each point against a new plan. Returns which points fit the plan's structure."""
    structure = Structure(plan)
    image = structure.layout.image()
    retuner = Retuner(structure)
    addresses, words, fits = retuner.variations(columns)
    for row, nodes in enumerate(zip(*columns.values(), strict=True)):
        params = dict(zip(columns, nodes, strict=True))
        wanted = outcome(plan.with_params, params)
        revised = outcome(revised_plan, plan, params)
        change = retuner.change_to(plan.overrides | params)
        if isinstance(wanted, str):
            assert (revised, change, fits[row]) == (wanted, None, False), params
            continue
        made = outcome(Structure, wanted)
        if isinstance(made, str):  # it outgrows the memory
            continue
        bits = made.layout.image().tobytes()
        assert described(revised) == described(wanted), params
        assert_leads_to_its_own_blocks(revised)
        assert made.change_to(revised, params).image.tobytes() == bits, params
        if (change or fits[row]) and structure.keeps_open(wanted):
            structure.change_to(wanted, params)
            assert (wanted.ticks, wanted.seed) == (plan.ticks, plan.seed), params
        if change:
            assert change.image.tobytes() == bits, params
            assert described(change.plan)[1:] == described(wanted)[1:], params
        if fits[row]:
            varied = image.copy()
            varied[addresses] = words[row]
            assert varied.tobytes() == bits, params
    assert structure.layout.image().tobytes() == image.tobytes()
    return fits


def assert_revises_at_random(plan, seed, rounds, points):
    rng = np.random.default_rng(seed)
    known = defaults(plan)
    for _ in range(rounds if known else 0):
        names = rng.choice(list(known), min(len(known), rng.integers(1, 4)), replace=False).tolist()
        bare = rng.random() < 0.5
        values = {name: [near(known[name], rng, bare, 0.25 / len(names)) for _ in range(points)] for name in names}
        earlier = outcome(plan.with_params, param_nodes({names[0]: near(known[names[0]], rng, bare, 0.5)}))
        start = plan if isinstance(earlier, str) or rng.random() < 0.5 else earlier
        assert_revises_exactly(start, {name: node.value for name, node in param_nodes(values).items()})
