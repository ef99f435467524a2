"""Finds the signals to record, and reads a graph's `log`."""

from __future__ import annotations

from ..document import Node
from ..errors import Invalid, Problems, Reported
from ..netlist import Instance, OutputRef, Params, Scope, Source, UnresolvedSource, signal_of
from .metrics import Probe
from .wiring import follow

DEFAULT_LOG_COLUMNS = 256


class Probes:
    """Looks up the signals of the log and the metrics, and hands out the columns of a row to the log's."""

    def __init__(self, scope: Scope, problems: Problems) -> None:
        self.scope = scope
        self.problems = problems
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
                            logged.add(append_probe(self.all, node.value, self.find(node).source).label)
        return list(self.all)

    def find(self, node: Node) -> Probe:
        """Look up a source as it is written, and give it no columns."""
        source = signal = None
        with self.problems.at(node.where):
            source = follow(UnresolvedSource(self.scope, node)).source
            signal = source.signal()
        if source is None or signal is None or any(ref.block.broken for ref in source.refs()):
            raise Reported
        if not signal.size:
            raise Invalid(f"{node.value} is empty, as the input it comes from is not wired. Wire it.", node.where)
        return Probe(node.value, source, signal, slice(0))

    def _default_log(self, blocks: list[Instance]) -> None:
        """Every output, as far as a row has room: vectors before matrices, and outer blocks before inner ones."""
        refs = [OutputRef(block, port) for block in blocks for port, signal in block.signals.items() if signal.size]
        room = DEFAULT_LOG_COLUMNS
        chosen = set[OutputRef]()
        for ref in sorted(refs, key=lambda ref: (len(signal_of(ref).shape) > 1, ref.block.name.count("."))):
            if signal_of(ref).size <= room:
                room -= signal_of(ref).size
                chosen.add(ref)
        for ref in filter(chosen.__contains__, refs):
            alone = len(ref.block.signals) == 1 and ref.block.name != "t"
            append_probe(self.all, ref.block.name if alone else str(ref), ref)


def append_probe(probes: list[Probe], label: str, source: Source) -> Probe:
    """Add a probe that takes the next free columns of a row."""
    start = probes[-1].columns.stop if probes else 0
    signal = signal_of(source)
    probes.append(Probe(label, source, signal, slice(start, start + signal.size)))
    return probes[-1]
