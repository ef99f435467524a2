"""Finds the signals to record, and reads a graph's `log`."""

from __future__ import annotations

from ..errors import Invalid, Problems, Reported
from ..file.node import Node
from ..file.params import Params
from ..instance import Feed, Instance, Scope, Source, Tap, known
from ..metrics import Probe
from .wiring import follow

DEFAULT_LOG_COLUMNS = 256


class Probes:
    """Hands out the columns of a row: the log's first, then the metrics'."""

    def __init__(self, scope: Scope, problems: Problems) -> None:
        self.scope, self.problems = scope, problems
        self.all: list[Probe] = []

    def log(self, lists: list[Node], params: Params, blocks: list[Instance]) -> list[Probe]:
        """The signals in the graph's list and then the rig's, or the default ones if neither has a list."""
        if all(names.value is None for names in lists):
            self._default_log(blocks)
        logged: set[str] = set()
        for names in lists:
            with self.problems.at(names.where, "log"):
                for node in params.resolve(names).listed():
                    with self.problems.at(node.where, "log"):
                        if node.value == "t" and "t" in self.scope.entries:
                            raise Invalid("the name t is kept for time. Log this block as t.PORT.")
                        if not isinstance(node.value, str) or (node.value != "t" and node.value not in logged):
                            logged.add(self.add(node).label)
        return list(self.all)

    def add(self, node: Node) -> Probe:
        source = signal = None
        with self.problems.at(node.where):
            source = follow(Feed(self.scope, node)).source
            signal = source.signal()
        if source is None or signal is None or any(tap.block.broken for tap in source.taps()):
            raise Reported
        if not signal.size:
            raise Invalid(f"{node.value} is empty, as the input it comes from is not wired. Wire it.", node.where)
        return self._place(node.value, source)

    def _default_log(self, blocks: list[Instance]) -> None:
        """Every output, as far as a row has room: vectors before matrices, and outer blocks before inner ones."""
        taps = [Tap(block, port) for block in blocks for port, signal in block.signals.items() if signal.size]
        room, chosen = DEFAULT_LOG_COLUMNS, set[Tap]()
        for tap in sorted(taps, key=lambda tap: (len(known(tap).shape) > 1, tap.block.name.count("."))):
            if known(tap).size <= room:
                room -= known(tap).size
                chosen.add(tap)
        for tap in filter(chosen.__contains__, taps):
            alone = len(tap.block.signals) == 1 and tap.block.name != "t"
            self._place(tap.block.name if alone else str(tap), tap)

    def _place(self, label: str, source: Source) -> Probe:
        start = self.all[-1].columns.stop if self.all else 0
        self.all.append(Probe(label, source, known(source), slice(start, start + known(source).size)))
        return self.all[-1]
