"""The values of the metrics `phase_margin` and `gain_margin`. The runtime reaches them through an entry point."""

from __future__ import annotations

import math

from ...runtime import GraphError
from ...runtime.document import Node
from ...runtime.plan import MARGINS, UNSTABLE, Loop, Margin, PlanRecipe
from .analysis import Analysis
from .arguments import analyse, as_graph_errors
from .margins import Margins


class LoopMargins:
    """Both margins of one loop of a graph, for any params. They are the least over the elements of its signal."""

    def __init__(self, recipe: PlanRecipe, loop: Loop, compiled: bool) -> None:
        self._recipe = recipe
        self._loop = loop
        self._compiled = compiled
        self._analysis: Analysis | None = None

    def margins(self, overrides: dict[str, Node]) -> dict[str, Margin]:
        """The margins by kind."""
        loop = self._loop
        try:
            with as_graph_errors(self._recipe.document):
                analysis = self._analysis_at(overrides)
                found = analysis.margins_only()
        except GraphError as error:
            # The advice that follows the first sentence names the arguments of `linearize`.
            return _missing(loop, error.problems[0].message.split(". ")[0].rstrip("."))
        margins = _least(loop, found, analysis.unlooped)
        return {kind: margin._replace(mode=analysis.mode) for kind, margin in margins.items()}

    def _analysis_at(self, overrides: dict[str, Node]) -> Analysis:
        """The last analysis with new numbers, if they keep its structure, or else a new one."""
        analysis = self._analysis
        self._analysis = None
        if not (analysis and analysis.retune(overrides)):
            loop = self._loop
            named = {"input": (), "open": loop.open, "output": (), "state": (), "loop": loop.signal}
            analysis = analyse(self._recipe.make(overrides), named, dict(loop.hold), loop.time, self._compiled)
        self._analysis = analysis
        return analysis


def _least(loop: Loop, found: dict[str, Margins], unlooped: list[str]) -> dict[str, Margin]:
    if not all(each.stable for each in found.values()):
        return dict.fromkeys(MARGINS, UNSTABLE)
    if unlooped:
        return _missing(loop, f"nothing comes back to {unlooped[0]}, as in an open loop or one at a limit")
    return {
        "phase_margin": Margin(min(map(_phase, found.values()))),
        "gain_margin": Margin(min(map(_decibels, found.values()))),
    }


def _missing(loop: Loop, reason: str) -> dict[str, Margin]:
    cure = "`blockrun linearize GRAPH --loop SIGNAL` says more."
    return dict.fromkeys(MARGINS, Margin(None, f"No margins at {loop.signal}: {reason}. {cure}"))


def _phase(margins: Margins) -> float:
    return abs(margins.phase.value) if margins.phase else math.inf


def _decibels(margins: Margins) -> float:
    """The least change of gain, up or down, that the loop does not stand."""
    limits = filter(None, (margins.gain_up, margins.gain_down))
    return min((abs(20 * math.log10(limit.value)) for limit in limits), default=math.inf)
