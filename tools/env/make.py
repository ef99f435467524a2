"""`env` checks its arguments, and makes the environment."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...runtime import Graph, Invalid, load
from ...runtime.document import check_argument
from ...runtime.graph import check_graph
from ...runtime.system import optional

if TYPE_CHECKING:
    from .graph_env import GraphEnv


def env(
    graph: Graph | str | os.PathLike[str],
    action: str | Sequence[str],
    observation: str | Sequence[str],
    reward: str,
    *,
    terminated: str | None = None,
    low: Any = -1.0,
    high: Any = 1.0,
    ticks: int = 1,
    duration: Any = None,
) -> GraphEnv:
    """Make a Gymnasium environment from a graph or its file. It needs the extra `gymnasium`.

    Parameters
    ----------
    action, observation
        An `input` block, and a signal; or lists of them, whose elements are joined end to end.
    reward, terminated
        Signals of one number. An episode is terminated when `terminated` is not 0.
    low, high
        The bounds to which an action is clipped, in SI: a number, or one for each element.
    ticks
        For how many ticks a step holds its action.
    duration
        When an episode is truncated, in place of the graph's own.
    """
    optional("gymnasium", "blockrun.env", "gymnasium>=1")
    from .graph_env import GraphEnv

    graph = load(graph) if isinstance(graph, str | os.PathLike) else graph
    check_graph(graph)
    graph.plan.refuse_devices("An environment cannot reset a real robot. Step it with `start`.")
    check_argument("reward", reward, str, "a signal's name")
    check_argument("terminated", terminated, str | None, "a signal's name")
    check_argument("ticks", ticks, int, "a whole number")
    if ticks < 1:
        raise Invalid(f"ticks is {ticks}, but a step runs at least one tick. Raise it.")
    last = math.inf if duration is None and graph.plan.ticks is None else graph.ticks(duration)
    actions = _names("action", action)
    observations = _names("observation", observation)
    return GraphEnv(graph, actions, observations, reward, terminated, (low, high), ticks, last)


def _names(argument: str, given: Any) -> list[str]:
    names: list[Any] = list(given) if isinstance(given, list | tuple) and given else [given]
    for name in names:
        check_argument(argument, name, str, "a signal's name, or a list of them")
    return names
