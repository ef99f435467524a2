"""`Template`, a plan that knows where each number of its overrides went, and so can take others in their place."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..authoring import Latency
from ..document import Node, Parts, Points, pin, read_each_number, tracked_in
from ..errors import Invalid, Problems
from ..formula import Worksheet, decide
from ..netlist import ENTRY_KEYS, Device, Endpoint, Instance, Params, Scope, nested_entries
from .metrics import Metric
from .plan import PlanRecipe
from .probes import Probes
from .read_metrics import read_metrics
from .sections import Sections
from .starts import start_ports
from .tunables import Tunable
from .varied_block import VariedBlock, WorkedSheet, can_follow

# A number under any other key of a graph, such as `rate`, is pinned.
_FOLLOWED_KEYS = ("params", "blocks", "rigs", "metrics", "description")


class Template:
    """A `plan` that was made with the numbers of its overrides tracked. Raises `GraphError`.

    Making it has done every check that depends only on their form: on units, shapes, and all that is no number.
    A number is followed into the parameters of `blocks`, and into `metrics`. Where else it goes, it is pinned.
    """

    def __init__(self, recipe: PlanRecipe) -> None:
        self.sheet = Worksheet()
        self.parts = {name: Parts.of(recipe.overrides[name]) for name in sorted(recipe.overrides)}
        self._overrides = recipe.overrides  # a form may hold the `id` of one
        tracked = {name: parts.tracked_on(self.sheet, name) for name, parts in self.parts.items()}
        self.plan = plan = recipe.make(tracked)
        self.delays_count = any(_has_latency(block) or start_ports(block) for block in plan.blocks)
        self.blocks: list[VariedBlock] = []
        self.metrics: dict[int, Node] = {}
        with np.errstate(all="ignore"):
            self._follow_blocks()
            self._follow_sections(Sections(plan.document, plan.rig, Problems()))

    @cached_property
    def size(self) -> int:
        """About how many words the objects of one point take."""
        blocks = [each.block for each in self.blocks] + [system.block for system in self.plan.systems]
        values = [value for block in blocks for lane in block.objects for value in vars(lane).values()]
        return 1 + sum(value.size + 16 if isinstance(value, np.ndarray) else 8 for value in values)

    def work(self, points: Points) -> tuple[WorkedSheet, np.ndarray]:
        """The worksheet for some points of this form, and for each whether the template holds there."""
        columns, holds = self.sheet.redo(points.numbers)
        return WorkedSheet(points, columns), holds

    def metric(self, index: int, worked: WorkedSheet, point: int) -> Metric | None:
        """One of `metrics` at a point, or None if it has a mistake there."""
        node = worked.renumbering(point).of(self.metrics[index])
        section = Node({self.plan.metrics[index].name: node}, node.where)
        found = read_metrics([section], Params({}), Probes(self.plan.scope, Problems()))
        return found[0] if found else None

    def tunables(self, worked: WorkedSheet) -> dict[str, Tunable]:
        """The plan's `tunable` at a single point."""
        renumbering = worked.renumbering(0)
        return {name: each._replace(value=renumbering.of(each.value)) for name, each in self.plan.tunable.items()}

    def _follow_blocks(self) -> None:
        plan = self.plan
        for scope in (entry for entry in nested_entries(plan.scope) if isinstance(entry, Scope)):
            for key in scope.keys.keys() & ENTRY_KEYS:
                pin(scope.keys[key])
        hidden = set(plan.in_order).difference(plan.blocks)
        shadowed = {(block.name, block.declared) for block in hidden}
        has_latency = any(map(_has_latency, plan.blocks))
        for block in plan.blocks:
            declared = block.declared
            # Devices are checked together. A latency may be traced by sending numbers through a block that routes.
            is_fixed = issubclass(declared.cls, Device | Endpoint) or (declared.cls.moves_samples and has_latency)
            is_fixed |= (block.name, declared) in shadowed
            nodes: dict[str, Node] = {}
            for key, node in block.keys.items():
                if is_fixed or not can_follow(declared.settings.get(key)):
                    pin(node)
                elif _is_tracked(node):
                    nodes[key] = node
            if nodes:
                self.blocks.append(VariedBlock(block, nodes, plan.rate, self.delays_count))

    def _follow_sections(self, sections: Sections) -> None:
        plan = self.plan
        params = sections.context(plan.overrides).params
        for key in sections.of_graph | sections.of_rig:
            if key not in _FOLLOWED_KEYS:
                for node in sections.both(key):
                    pin(params.resolve(node))
        for name in plan.tunable.keys() - plan.overrides:
            _keep_within(plan.tunable[name])
        written = {name: node for section in sections.both("metrics") for name, node in section.mapping().items()}
        for index, metric in enumerate(plan.metrics):
            node = params.resolve(written[metric.name])
            if metric.loop:
                for key in node.value.keys() - {"above", "below"}:
                    pin(node.value[key])
            if _is_tracked(node):
                self.metrics[index] = node


def _keep_within(tunable: Tunable) -> None:
    """Let the template hold only while a tunable param that follows from others stays in its range."""

    def is_within(number: float) -> bool:
        try:
            tunable.check(Node(float(number), tunable.value.where))
        except Invalid:
            return False
        return True

    if tunable.choices:
        pin(tunable.value)
    elif _is_tracked(tunable.value):
        for number in read_each_number(tunable.value, frequency=tunable.unit.endswith("Hz")).numbers:
            decide(is_within, number)


def _is_tracked(node: Node) -> bool:
    return next(tracked_in(node), None) is not None


def _has_latency(block: Instance) -> bool:
    return any(field.port in block.wires for field in block.declared.of_kind(Latency).values())
