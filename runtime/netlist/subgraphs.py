"""Subgraph files: read once each, and measured before they are expanded."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..document import Node, check_name, named_path, read_file, report_unknown_keys, top_level
from ..errors import Invalid, Problems, Reported
from ..signal import Labels
from .instance import Scope, Spec

# The keys of a subgraph's use that are not its params.
ENTRY_KEYS = ("type", "in", "rate", "while", "each", "only", "split")


class Subgraph(NamedTuple):
    """The content of a subgraph file."""

    path: Path
    inputs: Labels
    optional: Labels
    outputs: dict[str, Node]
    params: Node
    blocks: Node

    def given(self, scope: Scope, spec: Spec, problems: Problems) -> dict[str, Node | None]:
        """The params that one use of the subgraph sets, with None for those that are missing or at fault."""
        declared = self.params.mapping()
        missing = [key for key, default in declared.items() if default.value is None and key not in spec.keys]
        subject = f"{scope.name} ({scope.type_name})"
        params = {key: item for key, item in spec.keys.items() if key not in ENTRY_KEYS}
        for key in report_unknown_keys(params, declared, missing, f"{subject} has no param", problems):
            if key not in spec.unresolved:
                problems.add(scope.where, f"{subject} needs the param {key}. Add it.")
        return dict.fromkeys(missing + spec.unresolved) | params


class Subgraphs:
    """The subgraph files of one graph, each read once."""

    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        self._read: dict[tuple[str, Path], Subgraph | None] = {}  # None where the file is at fault
        self._least: dict[Path, int] = {}

    def named_by(self, node: Node) -> Subgraph:
        key = node.value, node.where.folder
        if key not in self._read:
            self._read[key] = None
            with self.problems.at(node.where):
                self._read[key] = self._open(named_path(node))
        if (subgraph := self._read[key]) is None:
            raise Reported
        return subgraph

    def least_blocks(self, blocks: Node, depth: int = 0) -> int:
        """How many entries `blocks` expands to at the least, whatever the params are."""
        if not isinstance(blocks.value, dict):
            return 0
        total = 0
        for entry in blocks.value.values():
            total += 1
            kind = entry.value.get("type") if isinstance(entry.value, dict) else None
            if kind and kind.names_yaml() and not kind.may_refer and depth < limits.SUBGRAPH_DEPTH:
                with suppress(Reported):
                    total += self.least_inside(self.named_by(kind), depth + 1)
        return total

    def least_inside(self, subgraph: Subgraph, depth: int = 0) -> int:
        if subgraph.path not in self._least:
            self._least[subgraph.path] = 0  # for a file that includes itself, which is reported when it is expanded
            self._least[subgraph.path] = self.least_blocks(subgraph.blocks, depth)
        return self._least[subgraph.path]

    def _open(self, path: Path) -> Subgraph:
        document = read_file(path, self.problems)
        top = top_level(document, "a subgraph", self.problems)
        inputs, optional, outputs, params, blocks = (
            top.get(key, Node(None, document.where)) for key in ("inputs", "optional", "outputs", "params", "blocks")
        )
        for key in ENTRY_KEYS:
            if key in params.mapping():
                message = f"a param cannot be named {key}, as every use of a subgraph has that key. Rename it."
                raise Invalid(message, params.value[key].start)
        ports = {check_name(key, item.start): item for key, item in outputs.mapping("{PORT: SOURCE}").items()}
        every = Node([*inputs.listed(), *optional.listed()], inputs.where).names() if optional.value else inputs.names()
        return Subgraph(path.resolve(), every, optional.names(), ports, params, blocks)
